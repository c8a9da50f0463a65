package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/stackfile"
)

func execute(args ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(args)
	err := root.Execute()
	return out.String(), err
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckListsTheMachines(t *testing.T) {
	table, err := execute("check", "../../Pulumi.proxmox.yaml")
	if want := "k3s-dev-3  k3s-dev  server  proxmox     192.168.1.52  8     24GiB   64GiB    etcd=16GiB,longhorn=128GiB\n"; err != nil || !strings.HasSuffix(table, want) {
		t.Errorf("got %v:\n%s", err, table)
	}
	printed, err := execute("check", "--json", "../../Pulumi.dev.yaml")
	want := `{"machines":[{"name":"k3s-dev-1","cluster":"k3s-dev","role":"server","hypervisor":"local","address":"10.73.0.11","cpus":4,"memoryMiB":6144,"osDiskGiB":20},`
	if err != nil || !strings.HasPrefix(strings.Join(strings.Fields(printed), ""), want) {
		t.Errorf("got %v:\n%s", err, printed)
	}
}

func TestCheckNamesWhatIsWrongWithTheFile(t *testing.T) {
	for content, want := range map[string]string{
		"config:\n\tsite:protect: false\n":                   "spaces and no tabs",
		"config:\n  site:protect: no\n  site:protect: yes\n": "already defined",
		"config:\n  site:protect:\u00a0false\n":              "line 2 has a non-breaking space",
		"site:clusters: {}\n":                                "config:",
		strings.Repeat("#", stackfile.MaxSize+1):             "larger than the limit of 2 MiB",
	} {
		if printed, err := execute("check", write(t, content)); err == nil || printed != "" || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
