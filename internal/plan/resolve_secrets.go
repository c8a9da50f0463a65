package plan

import (
	"fmt"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// maxSecretBytes is Kubernetes's limit on one Secret.
const maxSecretBytes = 1 << 20

var (
	parseObjectName = matching(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`, "the name of a Kubernetes object", "Use a-z, 0-9, and inner hyphens and dots.")
	parseSecretKey  = matching(`^\.?[A-Za-z0-9_-][A-Za-z0-9_.-]{0,251}$`, "a key of a Secret", "Use letters, digits and _ . - only.")
)

// requireCredential returns the secret, which is empty where the config is only being checked.
func (r *resolver) requireCredential(at spec.Path, credential spec.Credential) secret.Text {
	if credential.Value == "" && credential.From == nil {
		require(r, at, credential.Env, "{env: NAME}", parseEnvName)
	}
	return credential.Value
}

func (r *resolver) resolveSecrets(at spec.Path, given map[string]map[string]spec.Credential) map[string]Secret {
	secrets := map[string]Secret{}
	for key, values := range Sorted(given) {
		named := at.Key(key)
		namespace, name, _ := strings.Cut(key, "/")
		if namespace == "" || name == "" {
			r.Add(named, fmt.Sprintf("%q lacks its namespace or its name.", key), "Write namespace/name.")
		}
		s := Secret{Namespace: parse(r, named, namespace, parseHostname), Name: parse(r, named, name, parseObjectName), Type: secretType(values), Data: map[string]secret.Text{}}
		size := 0
		for field, value := range Sorted(values) {
			s.Data[require(r, named.Key(field), field, "password", parseSecretKey)] = r.requireCredential(named.Key(field), value)
			size += len(value.Value)
		}
		if size > maxSecretBytes {
			r.Add(named, fmt.Sprintf("this has %d bytes, and Kubernetes takes %d.", size, maxSecretBytes), "Split it.")
		}
		secrets[key] = s
	}
	return secrets
}

// secretType goes by the keys that Kubernetes reserves for a type.
func secretType(values map[string]spec.Credential) string {
	switch {
	case values[".dockerconfigjson"].IsSet():
		return "kubernetes.io/dockerconfigjson"
	case values["tls.crt"].IsSet() && values["tls.key"].IsSet():
		return "kubernetes.io/tls"
	default:
		return "Opaque"
	}
}
