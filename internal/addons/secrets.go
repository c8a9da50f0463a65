package addons

import (
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

func secrets(cluster plan.Cluster) []Step {
	if len(cluster.Secrets) == 0 {
		return nil
	}
	var objects []object
	for _, s := range plan.Sorted(cluster.Secrets) {
		// Sorting keeps a namespace's Secrets together.
		if last := len(objects) - 1; last < 0 || objects[last].Metadata.Namespace != s.Namespace {
			objects = append(objects, object{APIVersion: "v1", Kind: "Namespace", Metadata: metadata{Name: s.Namespace}})
		}
		objects = append(objects, secretObject(metadata{Name: s.Name, Namespace: s.Namespace}, s.Type, s.Data))
	}
	return []Step{{Name: "secrets", Secrets: secret.Text(manifest(objects...))}}
}
