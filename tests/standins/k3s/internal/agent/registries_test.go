package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func registriesOf(t *testing.T, text string) (registries, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "registries.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readRegistries(path)
}

func TestRegistriesThatK3sRefuses(t *testing.T) {
	for _, text := range []string{"mirrors: [", "mirrors: {a.test: {endpoint: one}}", "configs: {a.test: {tls: {insecure_skip_verify: maybe}}}"} {
		if _, err := registriesOf(t, text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestRegistriesReachContainerd(t *testing.T) {
	r, err := registriesOf(t, `
unknown: ignored
mirrors: {a.test: {endpoint: ["https://b.test:5000"]}}
configs: {"b.test:5000": {auth: {username: me, password: "a\"\n"}, tls: {ca_file: /absent.pem}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if logins := string(r.logins()); !strings.Contains(logins, `password = "a\"\n"`) {
		t.Errorf("the logins are %s", logins)
	}
	folder := t.TempDir()
	if err := r.writeHosts(folder); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a.test": `[host."https://b.test:5000"]`, "b.test:5000": "[host]"} {
		text, err := os.ReadFile(filepath.Join(folder, name, "hosts.toml"))
		if err != nil || !strings.Contains(string(text), want) || !strings.Contains(string(text), `ca = ["/absent.pem"]`) {
			t.Errorf("%s has %s, %v", name, text, err)
		}
	}
}
