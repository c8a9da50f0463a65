package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

// registries is registries.yaml.
type registries struct {
	Mirrors map[string]struct {
		Endpoint []string
		Rewrite  map[string]string
	}
	Configs map[string]struct {
		Auth *struct {
			Username, Password, Auth string
			IdentityToken            string `yaml:"identity_token"`
		}
		TLS struct {
			CA       string `yaml:"ca_file"`
			Cert     string `yaml:"cert_file"`
			Key      string `yaml:"key_file"`
			Insecure bool   `yaml:"insecure_skip_verify"`
		}
	}
}

// readRegistries ignores unknown keys and opens none of the files named, as k3s does.
func readRegistries(path string) (registries, error) {
	var r registries
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	log.Printf("Using private registry config file at %s", path)
	err = yaml.Unmarshal(text, &r)
	return r, err
}

// logins is for containerd's config. k3s too quotes as Go does, which for some control characters isn't TOML.
func (r registries) logins() []byte {
	var text []byte
	for name, config := range r.Configs {
		if a := config.Auth; a != nil {
			text = fmt.Appendf(text, "[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.%q.auth]\n", name)
			text = fmt.Appendf(text, "  username = %q\n  password = %q\n  auth = %q\n  identitytoken = %q\n", a.Username, a.Password, a.Auth, a.IdentityToken)
		}
	}
	return text
}

// writeHosts tells containerd each registry's mirrors and certificates.
func (r registries) writeHosts(folder string) error {
	files := map[string][]byte{}
	for name := range r.Configs {
		files[name] = r.tlsFor(name)
	}
	for name, mirror := range r.Mirrors {
		var seen []string
		for _, endpoint := range mirror.Endpoint {
			if !strings.Contains(endpoint, "://") {
				endpoint = "https://" + endpoint
			}
			address, err := url.Parse(endpoint)
			if err != nil || slices.Contains(seen, endpoint) {
				log.Printf("Ignoring the invalid or repeated endpoint %s of %s", endpoint, name)
				continue
			}
			seen = append(seen, endpoint)
			files[name] = fmt.Appendf(files[name], "[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = %t\n%s",
				endpoint, strings.Trim(address.Path, "/") != "", r.tlsFor(address.Host))
		}
	}
	err := os.RemoveAll(folder)
	for name, text := range files {
		if name == "*" {
			name = "_default"
		}
		if len(text) > 0 {
			err = errors.Join(err, host.WriteFile(filepath.Join(folder, name, "hosts.toml"), withHostTable(text), 0o600))
		}
	}
	return err
}

// withHostTable adds the table without which containerd disregards the file.
func withHostTable(text []byte) []byte {
	if strings.Contains(string(text), "[host.") {
		return text
	}
	return append(text, "[host]\n"...)
}

func (r registries) tlsFor(name string) []byte {
	var text []byte
	tls := r.Configs[name].TLS
	if tls.CA != "" {
		text = fmt.Appendf(text, "ca = [%q]\n", tls.CA)
	}
	if tls.Cert != "" {
		text = fmt.Appendf(text, "client = [[%q, %q]]\n", tls.Cert, tls.Key)
	}
	if tls.Insecure {
		text = append(text, "skip_verify = true\n"...)
	}
	return text
}
