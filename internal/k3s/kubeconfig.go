package k3s

import (
	"encoding/base64"
	"net/netip"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/yamltext"
)

type kubeconfig struct {
	APIVersion string  `yaml:"apiVersion"`
	Kind       string  `yaml:"kind"`
	Clusters   []entry `yaml:"clusters"`
	Users      []entry `yaml:"users"`
	Contexts   []entry `yaml:"contexts"`
	Current    string  `yaml:"current-context"`
}

type entry struct {
	Name    string            `yaml:"name"`
	Cluster map[string]string `yaml:"cluster,omitempty"`
	User    map[string]string `yaml:"user,omitempty"`
	Context map[string]string `yaml:"context,omitempty"`
}

// Kubeconfig names its entries after the cluster, so that it merges with others.
func Kubeconfig(cluster string, host netip.Addr, admin pki.Admin) secret.Text {
	data := func(pem secret.Text) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	user := cluster + "-admin"
	return secret.Text(yamltext.Of(kubeconfig{
		APIVersion: "v1", Kind: "Config", Current: cluster,
		Clusters: []entry{{Name: cluster, Cluster: map[string]string{"server": URL(host), "certificate-authority-data": data(admin.CA)}}},
		Users:    []entry{{Name: user, User: map[string]string{"client-certificate-data": data(admin.Certificate), "client-key-data": data(admin.Key)}}},
		Contexts: []entry{{Name: cluster, Context: map[string]string{"cluster": cluster, "user": user}}},
	}))
}
