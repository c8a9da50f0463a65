package backup_test

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/pki"
)

func TestAFileOpensOnlyWholeAndWithItsPassphrase(t *testing.T) {
	contents := backup.Contents{Format: 1, Cluster: "prod", Taken: time.Unix(1e9, 0).UTC(), K3sVersion: "v1.36.5+k3s1", Identity: pki.NewCluster(time.Now())}
	snapshot := bytes.Repeat([]byte("etcd"), 50_000)
	if err := backup.Write(io.Discard, "right", contents, snapshot); err == nil {
		t.Error("a snapshot without its checksum was taken")
	}
	sum := sha256.Sum256(snapshot)
	snapshot = append(snapshot, sum[:]...)
	var file bytes.Buffer
	path := filepath.Join(t.TempDir(), "prod.age")
	if err := backup.Write(&file, "right", contents, snapshot); err != nil || os.WriteFile(path, file.Bytes(), 0o600) != nil {
		t.Fatal(err)
	}
	if read, data, err := backup.Read(path, "right"); err != nil || !reflect.DeepEqual(read, contents) || !bytes.Equal(data, snapshot) {
		t.Errorf("it reads back otherwise: %v", err)
	}
	if _, _, err := backup.Read(path, "wrong"); err == nil || !strings.Contains(err.Error(), "doesn't open with this passphrase") {
		t.Errorf("got %v", err)
	}
	_ = os.Truncate(path, int64(file.Len()-100))
	if _, _, err := backup.Read(path, "right"); err == nil || !strings.Contains(err.Error(), "not a whole file") {
		t.Errorf("got %v", err)
	}
}
