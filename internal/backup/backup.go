// Package backup reads and writes snapshot files: an etcd snapshot with the cluster's tokens and CAs,
// as a tar archive encrypted with age. `age -d FILE | tar x` opens one without k3svm.
package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"filippo.io/age"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// The variables with which `k3svm restore` hands a file to the provider.
const (
	FileEnv       = "K3SVM_RESTORE_FILE"
	PassphraseEnv = "K3SVM_SNAPSHOT_PASSPHRASE"
)

const (
	format       = 1
	contentsName = "contents.json"
	snapshotName = "etcd-snapshot"
)

// Contents is all that a restore needs beside the snapshot itself.
type Contents struct {
	Format     int          `json:"format"`
	Cluster    string       `json:"cluster"`
	Taken      time.Time    `json:"taken"`
	K3sVersion plan.Version `json:"k3sVersion"`
	Identity   pki.Cluster  `json:"identity"`
}

// Write encrypts the contents and the snapshot.
func Write(to io.Writer, passphrase secret.Text, contents Contents, snapshot []byte) error {
	recipient, err := age.NewScryptRecipient(string(passphrase))
	if err != nil {
		return err
	}
	// etcd ends a snapshot with the SHA-256 of all before it. k3s looks only once the servers are stopped.
	data, sum := snapshot[:max(0, len(snapshot)-sha256.Size)], snapshot[max(0, len(snapshot)-sha256.Size):]
	if actual := sha256.Sum256(data); !bytes.Equal(actual[:], sum) {
		return errors.New("this is not a whole etcd snapshot. If it is a .zip, unpack it first")
	}
	contents.Format = format
	described, err := json.MarshalIndent(contents, "", "  ")
	if err != nil {
		return err
	}
	encrypted, err := age.Encrypt(to, recipient)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(encrypted)
	add := func(name string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: contents.Taken}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	return errors.Join(add(contentsName, described), add(snapshotName, snapshot), archive.Close(), encrypted.Close())
}

// Read decrypts a whole file, so that a damaged one is refused before any of it is used.
func Read(path string, passphrase secret.Text) (Contents, []byte, error) {
	contents, snapshot, err := read(path, passphrase)
	if _, wrongPassphrase := errors.AsType[*age.NoIdentityMatchError](err); wrongPassphrase {
		return contents, nil, fmt.Errorf("%s doesn't open with this passphrase", path)
	} else if err != nil {
		return contents, nil, fmt.Errorf("%s is not a whole file from `k3svm snapshot`: %w", path, err)
	}
	if contents.Format != format {
		return contents, nil, fmt.Errorf("%s has format %d, which takes a later k3svm", path, contents.Format)
	}
	return contents, snapshot, nil
}

func read(path string, passphrase secret.Text) (contents Contents, snapshot []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return contents, nil, err
	}
	defer file.Close()
	identity, err := age.NewScryptIdentity(string(passphrase))
	if err != nil {
		return contents, nil, err
	}
	decrypted, err := age.Decrypt(file, identity)
	if err != nil {
		return contents, nil, err
	}
	archive := tar.NewReader(decrypted)
	next := func() ([]byte, error) {
		if _, err := archive.Next(); err != nil {
			return nil, err
		}
		return io.ReadAll(archive)
	}
	described, err := next()
	if err != nil {
		return contents, nil, err
	}
	if snapshot, err = next(); err != nil {
		return contents, nil, err
	}
	err = json.Unmarshal(described, &contents)
	return contents, snapshot, err
}
