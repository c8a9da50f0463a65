package kubeconfig

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/secret"
)

const theirs = `apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: "https://work.example.net", certificate-authority: certs/ca.pem}}]
users: [{name: me, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: login, interactiveMode: Never}}}]
contexts: [{name: work, context: {cluster: work, user: me, namespace: team}}]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func entry(name string, key secret.Text) Entry {
	return must(Read(k3s.Kubeconfig("prod", netip.MustParseAddr("192.0.2.10"), pki.Admin{CA: "ca", Certificate: "certificate", Key: key}), name))
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func merged(t *testing.T, m Merge, e Entry) *api.Config {
	t.Helper()
	path, _, err := m.Apply(e)
	if err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the mode is %o", mode)
	}
	return must(clientcmd.LoadFromFile(path))
}

func TestOtherContextsStayAsTheyAre(t *testing.T) {
	path := file(t, theirs)
	config := merged(t, Merge{File: path}, entry("", "key"))
	if config.CurrentContext != "work" || config.Clusters["work"].CertificateAuthority != "certs/ca.pem" || config.AuthInfos["me"].Exec.Command != "login" ||
		config.Contexts["work"].Namespace != "team" || config.Clusters["prod"].Server != "https://192.0.2.10:6443" {
		t.Errorf("got %s", must(os.ReadFile(path)))
	}

	config.Contexts["prod"].Namespace = "mine"
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		t.Fatal(err)
	}
	config = merged(t, Merge{File: path, Use: true}, entry("", "renewed"))
	if config.CurrentContext != "prod" || config.Contexts["prod"].Namespace != "mine" || string(config.AuthInfos["prod-admin"].ClientKeyData) != "renewed" {
		t.Errorf("after a renewal: %s", must(os.ReadFile(path)))
	}
}

func TestAnotherClusterKeepsItsName(t *testing.T) {
	for _, content := range []string{
		"clusters: [{name: prod, cluster: {server: 'https://other.example.net', insecure-skip-tls-verify: true}}]",
		"contexts: [{name: prod, context: {cluster: work}}]",
		"users: [{name: prod-admin, user: {token: t}}]",
	} {
		path := file(t, content)
		if _, _, err := (Merge{File: path}).Apply(entry("", "key")); err == nil || !strings.Contains(err.Error(), "--name") || string(must(os.ReadFile(path))) != content {
			t.Errorf("%s: got %v", content, err)
		}
		if config := merged(t, Merge{File: path}, entry("home", "key")); config.Contexts["home"].AuthInfo != "home-admin" {
			t.Errorf("under another name: %v", config.Contexts)
		}
		config := merged(t, Merge{File: path, Replace: true}, entry("", "key"))
		if config.Clusters["prod"].InsecureSkipTLSVerify || config.AuthInfos["prod-admin"].Token != "" || config.Contexts["prod"].Cluster != "prod" {
			t.Errorf("replaced: %s", must(os.ReadFile(path)))
		}
	}
}

func TestAnEntryStaysInItsFileOfSeveral(t *testing.T) {
	first, second := file(t, theirs), filepath.Join(t.TempDir(), "new", "config")
	if config := merged(t, Merge{File: second}, entry("", "key")); config.CurrentContext != "prod" {
		t.Errorf("a new file's context is %q", config.CurrentContext)
	}
	t.Setenv("KUBECONFIG", first+":"+second)
	config := merged(t, Merge{}, entry("", "renewed"))
	if string(config.AuthInfos["prod-admin"].ClientKeyData) != "renewed" || len(config.Contexts) != 1 || string(must(os.ReadFile(first))) != theirs {
		t.Errorf("got %s\nand %s", must(os.ReadFile(first)), must(os.ReadFile(second)))
	}
}
