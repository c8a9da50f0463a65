package main

import (
	"slices"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// engine stands for Pulumi's, and notes the machines.
type engine struct {
	sync.Mutex
	machines []string
}

func (e *engine) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	e.Lock()
	defer e.Unlock()
	if args.TypeToken == "k3svm:index:Machine" {
		e.machines = append(e.machines, args.Name)
	}
	return args.Name, resource.NewPropertyMapFromMap(map[string]any{"seed": "a", "privateKey": "b", "kubeconfig": "c"}), nil
}

func (*engine) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

func TestItBuildsThreeServers(t *testing.T) {
	t.Setenv(pulumi.EnvConfig, `{"shop:proxmoxToken": "k3svm@pve!pulumi=secret"}`)
	e := &engine{}
	err := pulumi.RunErr(run, pulumi.WithMocks("shop", "test", e))
	if slices.Sort(e.machines); err != nil || !slices.Equal(e.machines, []string{"prod-cp-1", "prod-cp-2", "prod-cp-3"}) {
		t.Errorf("it builds %v, with %v", e.machines, err)
	}
}
