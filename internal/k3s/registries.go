package k3s

import (
	"crypto/sha256"
	"fmt"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// dockerHubAPI is the host that containerd really asks for Docker Hub's images.
const dockerHubAPI = "registry-1.docker.io"

type registriesFile struct {
	Mirrors map[string]registryMirror `yaml:"mirrors,omitempty"`
	Configs map[string]registryConfig `yaml:"configs,omitempty"`
}

type registryMirror struct {
	Endpoints []string `yaml:"endpoint,omitempty"`
}

type registryConfig struct {
	Auth struct {
		Username      secret.Text `yaml:"username,omitempty"`
		Password      secret.Text `yaml:"password,omitempty"`
		IdentityToken secret.Text `yaml:"identity_token,omitempty"`
	} `yaml:"auth,omitempty"`
	TLS struct {
		CAFile string `yaml:"ca_file,omitempty"`
	} `yaml:"tls,omitempty"`
}

// Registries is registries.yaml, and the CA files that it names, by path. A CA's path comes from its content,
// so writing it changes nothing for a k3s that runs, and a new one changes registries.yaml.
func Registries(registries map[string]plan.Registry) (file secret.Text, caFiles map[string]string) {
	if len(registries) == 0 {
		return "", nil
	}
	document, caFiles := registriesFile{map[string]registryMirror{}, map[string]registryConfig{}}, map[string]string{}
	for host, registry := range registries {
		var config registryConfig
		config.Auth.Username, config.Auth.Password, config.Auth.IdentityToken = registry.Username, registry.Password, registry.IdentityToken
		if registry.CA != "" {
			config.TLS.CAFile = fmt.Sprintf("/etc/rancher/k3s/registry-ca/%.8x.crt", sha256.Sum256([]byte(registry.CA)))
			caFiles[config.TLS.CAFile] = registry.CA
		}
		// A bare entry is what k3s's embedded mirror takes as a registry to share.
		if len(registry.Mirrors) > 0 || config == (registryConfig{}) {
			document.Mirrors[host] = registryMirror{registry.Mirrors}
		}
		if config != (registryConfig{}) {
			document.Configs[host] = config
		}
	}
	if hub, isSet := document.Configs[plan.DockerHub]; isSet && document.Configs[dockerHubAPI] == (registryConfig{}) {
		document.Configs[dockerHubAPI] = hub
	}
	return secret.Text(yamltext.Of(document)), caFiles
}
