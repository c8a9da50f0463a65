package addons

import (
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

func argoCD(cluster plan.Cluster) []Step {
	g := cluster.GitOps
	if g == nil || g.Engine != plan.ArgoCD {
		return nil
	}
	values := Values{"global": tolerating(Values{}, lastResort(cluster))}
	var hosts []string
	for _, repository := range plan.Sorted(g.Repositories) {
		hosts = slices.Concat(hosts, repository.KnownHosts)
	}
	if len(hosts) > 0 {
		values["configs"] = Values{"ssh": Values{"extraHosts": strings.Join(hosts, "\n")}}
	}
	return gitOps(*g, values, argoCDSync)
}

// argoCDSync gives the Application no finalizer, so that deleting it leaves what it has made.
func argoCDSync(meta metadata, repository plan.Repository) (objects []object) {
	login := map[string]secret.Text{"type": "git", "url": secret.Text(repository.URL)}
	if repository.SSHKey != "" {
		login["sshPrivateKey"] = repository.SSHKey
	} else if repository.Password != "" {
		login["username"], login["password"] = secret.Text(repository.Username), repository.Password
	}
	labelled := loginOf(meta)
	labelled.Labels = map[string]string{"argocd.argoproj.io/secret-type": "repository"}
	return append(objects, secretObject(labelled, "Opaque", login), custom("argoproj.io/v1alpha1", "Application", meta, Values{
		"project":     "default",
		"source":      Values{"repoURL": repository.URL, "targetRevision": repository.Branch, "path": repository.Path},
		"destination": Values{"server": "https://kubernetes.default.svc", "namespace": meta.Namespace},
		"syncPolicy":  Values{"automated": Values{"prune": repository.Prune, "selfHeal": true}},
	}))
}
