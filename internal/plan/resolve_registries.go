package plan

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// DockerHub is the name that images without a registry have.
const DockerHub = "docker.io"

var parseRegistryHost = matching(`^(\*|[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?)$`, "a registry", "Write it as it stands in an image's name: host or host:port, or * for all.")

// resolveRegistries lays the registries that are named over the logins of the Docker config.
func (r *resolver) resolveRegistries(at spec.Path, given spec.K3s) map[string]Registry {
	registries := map[string]Registry{}
	if given.DockerConfig.IsSet() {
		text := r.requireCredential(at.Key("dockerConfig"), given.DockerConfig)
		if given.DockerConfig.IsRead() {
			for host, login := range parse(r, at.Key("dockerConfig"), string(text), parseDockerConfig) {
				registries[host] = login
			}
		}
	}
	for host, more := range Sorted(given.Registries) {
		named := at.Key("registries", host)
		registry := registries[require(r, named, host, DockerHub, parseRegistryHost)]
		registry.CAFile = more.CAFile
		for i, mirror := range more.Mirrors {
			registry.Mirrors = append(registry.Mirrors, require(r, named.Key("mirrors").Index(i), mirror, "https://registry.example.net", parseMirrorURL))
		}
		if more.Username != "" || more.Password.IsSet() {
			if more.Username == "" {
				r.Add(named.Key("username"), "the password has no user.", "Set it.")
			}
			if host == "*" {
				r.Add(named.Key("password"), "this password would be sent to every registry.", "Put it under the registry's own name.")
			}
			registry.Username, registry.Password, registry.IdentityToken = secret.Text(more.Username), r.requireCredential(named.Key("password"), more.Password), ""
		}
		registries[host] = registry
	}
	if _, isSet := given.Config["private-registry"]; isSet && len(registries) > 0 {
		r.Add(at.Key("config", "private-registry"), "k3s would read that file, and not the registries given here.", "Remove one of the two.")
	}
	return registries
}

func parseMirrorURL(text string) (string, error) {
	if !IsURL(text) {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return "", mistake{"this is not an HTTPS or HTTP URL without a login.", "Write https://host, and give a login under that host's own entry."}
	}
	return text, nil
}

// parseDockerConfig reads the logins of a config.json. Its errors never repeat the text.
func parseDockerConfig(text string) (map[string]Registry, error) {
	const fix = "Give the content of a config.json whose auths hold the logins themselves, with no credential helper."
	var config struct {
		Auths map[string]struct{ Auth, Username, Password, IdentityToken string }
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &config) != nil || len(config.Auths) == 0 {
		return nil, mistake{"this is not a Docker config with logins.", fix}
	}
	registries := map[string]Registry{}
	for key, entry := range Sorted(config.Auths) {
		host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if host == "index.docker.io" || host == "registry-1.docker.io" {
			host = DockerHub
		}
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && entry.Auth != "" {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		if entry.Password+entry.IdentityToken == "" {
			return nil, mistake{fmt.Sprintf("the entry for %s holds no password.", host), fix}
		}
		// Docker keeps Docker Hub's tokens under paths below its login, which sorts first.
		if _, seen := registries[host]; !seen {
			registries[host] = Registry{Username: secret.Text(entry.Username), Password: secret.Text(entry.Password), IdentityToken: secret.Text(entry.IdentityToken)}
		}
	}
	return registries, nil
}
