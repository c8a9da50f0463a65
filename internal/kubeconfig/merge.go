// Package kubeconfig adds a cluster to the user's kubeconfig, and leaves all else there as it is.
package kubeconfig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/k3svm/k3svm/internal/secret"
)

// Entry is one cluster, with its user and its context.
type Entry struct {
	// Name is that of the context and the cluster. The user's ends in -admin.
	Name    string
	cluster *api.Cluster
	user    *api.AuthInfo
}

// Read takes a kubeconfig that a stack has issued. An empty name keeps the cluster's own.
func Read(text secret.Text, name string) (Entry, error) {
	config, err := clientcmd.Load([]byte(text))
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return Entry{}, errors.New("the stack's kubeconfig can't be read")
	}
	context := config.Contexts[config.CurrentContext]
	return Entry{cmp.Or(name, config.CurrentContext), config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]}, nil
}

func (e Entry) userName() string { return e.Name + "-admin" }

// put keeps what the user has set beside our own fields, such as a namespace or a proxy.
func (e Entry) put(config *api.Config) {
	cluster, user, context := cmp.Or(config.Clusters[e.Name], api.NewCluster()), cmp.Or(config.AuthInfos[e.userName()], api.NewAuthInfo()), cmp.Or(config.Contexts[e.Name], api.NewContext())
	cluster.Server, cluster.CertificateAuthorityData = e.cluster.Server, e.cluster.CertificateAuthorityData
	user.ClientCertificateData, user.ClientKeyData = e.user.ClientCertificateData, e.user.ClientKeyData
	context.Cluster, context.AuthInfo = e.Name, e.userName()
	config.Clusters[e.Name], config.AuthInfos[e.userName()], config.Contexts[e.Name] = cluster, user, context
	config.CurrentContext = cmp.Or(config.CurrentContext, e.Name)
}

// Text is a kubeconfig with this entry alone.
func (e Entry) Text() (secret.Text, error) {
	config := api.NewConfig()
	e.put(config)
	text, err := clientcmd.Write(*config)
	return secret.Text(text), err
}

// Merge says how an entry joins the user's kubeconfig.
type Merge struct {
	// File is empty for where kubectl looks: the files in KUBECONFIG, or else ~/.kube/config.
	File string
	// Use makes the context the current one. Without it, that happens only if there is none.
	Use bool
	// Replace takes the place of another cluster's entries of the same name.
	Replace bool
}

// Apply returns the file that has the context, and whether that is the current one.
func (m Merge) Apply(e Entry) (file string, isCurrent bool, _ error) {
	files := clientcmd.NewDefaultPathOptions()
	files.LoadingRules.ExplicitPath = m.File
	config, err := files.GetStartingConfig()
	if err != nil {
		return "", false, err
	}
	if kind, origin := e.clash(config); kind != "" && !m.Replace {
		return "", false, fmt.Errorf("%s already has %s, which belongs to another cluster.\n"+
			"  Choose another name with --name. If it is left from an earlier build of this cluster, pass --replace", origin, kind)
	} else if kind != "" {
		e.clear(config)
	}
	if e.put(config); m.Use {
		config.CurrentContext = e.Name
	}
	// A file that only held the names of login helpers may be readable by all. It is about to hold a key.
	if err := makePrivate(cmp.Or(config.AuthInfos[e.userName()].LocationOfOrigin, files.GetDefaultFilename())); err != nil {
		return "", false, err
	}
	file = cmp.Or(config.Contexts[e.Name].LocationOfOrigin, files.GetDefaultFilename())
	return file, config.CurrentContext == e.Name, clientcmd.ModifyConfig(files, *config, false)
}

func makePrivate(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file.\n  Name one with --kubeconfig", path)
	default:
		return os.Chmod(path, 0o600)
	}
}

// clash finds an entry that has one of our names and isn't ours. The CA tells the cluster, since its address may change.
func (e Entry) clash(config *api.Config) (kind, origin string) {
	cluster, user, context := config.Clusters[e.Name], config.AuthInfos[e.userName()], config.Contexts[e.Name]
	switch {
	case cluster != nil && !bytes.Equal(cluster.CertificateAuthorityData, e.cluster.CertificateAuthorityData):
		return "a cluster " + e.Name, cluster.LocationOfOrigin
	case context != nil && (context.Cluster != e.Name || context.AuthInfo != e.userName()):
		return "a context " + e.Name, context.LocationOfOrigin
	case user != nil && cluster == nil:
		return "a user " + e.userName(), user.LocationOfOrigin
	default:
		return "", ""
	}
}

// clear empties the entries of our names, and keeps each in its file.
func (e Entry) clear(config *api.Config) {
	if old := config.Clusters[e.Name]; old != nil {
		*old = api.Cluster{LocationOfOrigin: old.LocationOfOrigin}
	}
	if old := config.AuthInfos[e.userName()]; old != nil {
		*old = api.AuthInfo{LocationOfOrigin: old.LocationOfOrigin}
	}
	if old := config.Contexts[e.Name]; old != nil {
		*old = api.Context{LocationOfOrigin: old.LocationOfOrigin}
	}
}
