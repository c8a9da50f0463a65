package addons

import (
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

var fluxParts = []string{
	"cli", "helmController", "imageAutomationController", "imageReflectionController",
	"kustomizeController", "notificationController", "sourceController", "sourceWatcher",
}

func flux(cluster plan.Cluster) []Step {
	g := cluster.GitOps
	if g == nil || g.Engine != plan.Flux {
		return nil
	}
	// An uninstall would take the CRDs, and with them every Kustomization and all that those have made.
	values := Values{"crds": Values{"annotations": Values{"helm.sh/resource-policy": "keep"}}}
	if taints := lastResort(cluster); len(taints) > 0 {
		for _, part := range fluxParts {
			values[part] = tolerating(Values{}, taints)
		}
		values = merge(values, Values{"crds": Values{"migration": tolerating(Values{}, taints)}})
	}
	return gitOps(*g, values, fluxSync)
}

func fluxSync(meta metadata, repository plan.Repository) (objects []object) {
	source := Values{"url": repository.URL, "ref": Values{"branch": repository.Branch}, "interval": "1m"}
	var login map[string]secret.Text
	switch {
	case repository.SSHKey != "":
		login = map[string]secret.Text{"identity": repository.SSHKey, "known_hosts": secret.Text(strings.Join(repository.KnownHosts, "\n") + "\n")}
	case repository.Password != "":
		login = map[string]secret.Text{"username": secret.Text(repository.Username), "password": repository.Password}
	}
	if login != nil {
		objects = append(objects, secretObject(loginOf(meta), "Opaque", login))
		source["secretRef"] = Values{"name": loginOf(meta).Name}
	}
	return append(objects,
		custom("source.toolkit.fluxcd.io/v1", "GitRepository", meta, source),
		custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization", meta, Values{
			"sourceRef": Values{"kind": "GitRepository", "name": meta.Name}, "path": repository.Path, "interval": "10m",
			"prune": repository.Prune, "deletionPolicy": "Orphan",
		}))
}
