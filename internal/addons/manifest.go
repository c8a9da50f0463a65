package addons

import (
	"encoding/base64"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/yamltext"
)

type object struct {
	APIVersion string            `yaml:"apiVersion"`
	Kind       string            `yaml:"kind"`
	Metadata   metadata          `yaml:"metadata"`
	Spec       Values            `yaml:"spec,omitempty"`
	Type       string            `yaml:"type,omitempty"`
	Data       map[string]string `yaml:"data,omitempty"`
}

type metadata struct {
	Name      string            `yaml:"name"`
	Namespace string            `yaml:"namespace,omitempty"`
	Labels    map[string]string `yaml:"labels,omitempty"`
}

func custom(apiVersion, kind string, meta metadata, spec Values) object {
	return object{APIVersion: apiVersion, Kind: kind, Metadata: meta, Spec: spec}
}

func secretObject(meta metadata, kind string, data map[string]secret.Text) object {
	encoded := map[string]string{}
	for key, value := range data {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return object{APIVersion: "v1", Kind: "Secret", Metadata: meta, Type: kind, Data: encoded}
}

func manifest(objects ...object) string {
	documents := make([]string, len(objects))
	for i, o := range objects {
		documents[i] = yamltext.Of(o)
	}
	return strings.Join(documents, "---\n")
}
