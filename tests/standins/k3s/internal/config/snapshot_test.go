package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSnapshotFlagsAgainstTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(file, []byte("etcd-s3: true\netcd-snapshot-compress: true\netcd-snapshot-dir: /a\ntoken: t\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]Snapshots{
		"": {Name: "on-demand", Dir: "/a", Compress: true, S3: true},
		"--name n --etcd-snapshot-dir /b --etcd-s3=false --etcd-snapshot-compress=false": {Name: "n", Dir: "/b"},
	} {
		got, err := LoadSnapshotCommand(strings.Fields("-c " + file + " " + args))
		if err != nil || got.Snapshots != want || got.Token != "" {
			t.Errorf("%q: got %+v, %v", args, got, err)
		}
	}
	for _, alias := range []string{"--s3=false", "--snapshot-compress=false", "--dir=/b"} {
		if _, err := LoadSnapshotCommand([]string{"-c", file, alias}); err == nil || !strings.Contains(err.Error(), "two forms") {
			t.Errorf("%s: got %v", alias, err)
		}
	}
}
