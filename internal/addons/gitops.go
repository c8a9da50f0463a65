package addons

import (
	"slices"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// gitOps installs an engine, and then the objects with which it syncs each repository.
func gitOps(g plan.GitOps, values Values, sync func(metadata, plan.Repository) []object) []Step {
	steps := []Step{install(g.Engine, g.Release, values)}
	var objects []object
	for name, repository := range plan.Sorted(g.Repositories) {
		objects = slices.Concat(objects, sync(metadata{Name: name, Namespace: g.Namespace}, repository))
	}
	if len(objects) > 0 {
		steps = append(steps, Step{Name: g.Engine + "-sync", Secrets: secret.Text(manifest(objects...))})
	}
	return steps
}

// loginOf names the Secret with a repository's credentials.
func loginOf(repository metadata) metadata {
	return metadata{Name: "repository-" + repository.Name, Namespace: repository.Namespace}
}
