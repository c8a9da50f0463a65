package server

import (
	"context"
	"slices"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const localPathClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
`

// deployLocalStorage acts on this server's own config, so among servers that disagree the last to start wins.
func (s *server) deployLocalStorage() error {
	path := kube.StorageClassPath("local-path")
	return s.await("to deploy local-storage", func(ctx context.Context) error {
		if slices.Contains(s.Disabled, "local-storage") {
			return s.api.Discard(ctx, path)
		}
		return s.api.Apply(ctx, path, []byte(localPathClass))
	})
}
