// Package longhorn is what the pods of the Longhorn stand-in chart run. It keeps Longhorn's objects, and no data.
package longhorn

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const interval = 2 * time.Second

// object is a JSON object to be sent.
type object = map[string]any

type manager struct {
	api             *kube.Client
	namespace, node string
	// evicting says since when this manager has known of each node's eviction.
	evicting map[string]time.Time
}

func connect(ctx context.Context) (*manager, error) {
	api, err := kube.FromPod(ctx)
	return &manager{api: api, namespace: os.Getenv("POD_NAMESPACE"), node: os.Getenv("NODE_NAME")}, err
}

// Manager runs on each node. As in Longhorn, a node without one has no Longhorn Node and gets no replica.
func Manager(g *host.Group) error {
	m, err := connect(g)
	if err != nil {
		return err
	}
	g.Every(interval, "reconcile", func() error {
		return errors.Join(m.syncSettings(g), m.syncStorageClass(g), m.syncNodes(g, time.Now()))
	})
	return nil
}

// Uninstall is the chart's pre-delete hook.
func Uninstall(g *host.Group) error {
	m, err := connect(g)
	if err != nil {
		return err
	}
	var flag setting
	if err := m.api.Get(g, m.path("settings/"+confirmationFlag), &flag); err != nil {
		return err
	}
	if flag.Value != "true" {
		return errors.New("cannot uninstall Longhorn because " + confirmationFlag + " is not true")
	}
	// A manager that has just read the ConfigMap would bring the class back.
	if err := m.api.Discard(g, m.configPath(classConfig)); err != nil {
		return err
	}
	host.Sleep(g, interval)
	if err := m.api.Discard(g, kube.StorageClassPath(className)); err != nil {
		return err
	}
	return host.ErrFinished
}

func (m *manager) path(rest string) string {
	return "/apis/longhorn.io/v1beta2/namespaces/" + m.namespace + "/" + rest
}

func (m *manager) create(ctx context.Context, plural, kind string, metadata kube.Metadata, field string, value any) error {
	return m.api.Create(ctx, m.path(plural), object{"apiVersion": "longhorn.io/v1beta2", "kind": kind, "metadata": metadata, field: value})
}

func list[T any](ctx context.Context, m *manager, plural string) ([]T, error) {
	var all struct{ Items []T }
	err := m.api.Get(ctx, m.path(plural), &all)
	return all.Items, err
}
