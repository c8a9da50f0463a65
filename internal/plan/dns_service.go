package plan

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

// Service is how to reach the web API of a DNS server or of IPAM.
type Service struct {
	// Endpoint is the URL of the API's root, and ends in /api.
	Endpoint string `json:"endpoint"`
	CAFile   string `json:"caFile"`
	Insecure bool   `json:"insecure"`
}

func (r *resolver) resolveService(at spec.Path, given spec.Service, example string) Service {
	s := Service{CAFile: given.CAFile, Insecure: given.Insecure}
	s.Endpoint = require(r, at.Key("endpoint"), given.Endpoint, example, func(text string) (string, error) {
		u, err := url.Parse(text)
		switch {
		// The value is not repeated where it may hold a secret.
		case err != nil || strings.ContainsAny(text, "@?#"):
			return "", mistake{"this is not a plain URL, without a login or a query.", "Write it as in " + example + "."}
		case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
			return "", mistake{fmt.Sprintf("%q is not an http:// or https:// URL.", text), "Write it as in " + example + "."}
		}
		root := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api") + "/api"
		return (&url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: root}).String(), nil
	})
	if s.CAFile != "" && s.Insecure {
		r.Add(at, "caFile and insecure: true exclude each other.", "Keep one of them.")
	}
	return s
}

func (r *resolver) requireServiceSecret(at spec.Path, given spec.Credential) {
	if !given.IsSet() {
		r.Add(at, "a secret is required here.", fmt.Sprintf("Write {env: NAME}, or run `pulumi config set --secret --path '%s'`.", at))
	}
	parse(r, at.Key("env"), given.Env, parseEnvName)
}
