package longhorn

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"go.yaml.in/yaml/v2"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const (
	confirmationFlag = "deleting-confirmation-flag"
	className        = "longhorn"
	classConfig      = "longhorn-storageclass"
	// sourceKey notes the version of the ConfigMap that an object was made from.
	sourceKey = "longhorn.io/configmap-resource-version"
)

type configMap struct {
	kube.Metadata `json:"metadata"`
	Data          map[string]string
}

type setting struct {
	kube.Metadata `json:"metadata"`
	Value         string
}

func (m *manager) configPath(name string) string {
	return "/api/v1/namespaces/" + m.namespace + "/configmaps/" + name
}

// syncSettings leaves an edited Setting alone until the chart's values change.
func (m *manager) syncSettings(ctx context.Context) error {
	var config configMap
	if err := m.api.Get(ctx, m.configPath("longhorn-default-setting"), &config); err != nil {
		return err
	}
	var given map[string]string
	if err := yaml.Unmarshal([]byte(config.Data["default-setting.yaml"]), &given); err != nil {
		return err
	}
	settings, err := list[setting](ctx, m, "settings")
	if err != nil {
		return err
	}
	wanted := map[string]string{confirmationFlag: "false"}
	maps.Copy(wanted, given)
	for name, value := range wanted {
		metadata := kube.Metadata{Name: name, Annotations: map[string]string{sourceKey: config.ResourceVersion}}
		_, isGiven := given[name]
		if i := slices.IndexFunc(settings, func(s setting) bool { return s.Name == name }); i < 0 {
			err = errors.Join(err, m.create(ctx, "settings", "Setting", metadata, "value", value))
		} else if isGiven && settings[i].Annotations[sourceKey] != config.ResourceVersion {
			err = errors.Join(err, m.api.Merge(ctx, m.path("settings/"+name), object{"metadata": metadata, "value": value}))
		}
	}
	return err
}

// syncStorageClass replaces the class, whose parameters can't be changed. That is why Helm doesn't hold it.
func (m *manager) syncStorageClass(ctx context.Context) error {
	var config configMap
	if err := m.api.Get(ctx, m.configPath(classConfig), &config); err != nil {
		return err
	}
	path := kube.StorageClassPath(className)
	manifest := []byte(config.Data["storageclass.yaml"])
	err := m.api.Apply(ctx, path, manifest)
	if kube.HasStatus(err, http.StatusUnprocessableEntity) {
		return errors.Join(m.api.Discard(ctx, path), m.api.Apply(ctx, path, manifest))
	}
	return err
}
