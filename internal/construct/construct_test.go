package construct_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/k3svm/k3svm/internal/construct"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

// engine keeps what is registered, by type.
type engine struct {
	mu         sync.Mutex
	registered map[string]pulumi.MockResourceArgs
}

func (e *engine) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.registered[args.TypeToken] = args
	return args.Name, resource.NewPropertyMapFromMap(map[string]any{"seed": "a", "privateKey": "b", "kubeconfig": "c"}), nil
}

func (*engine) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

type values = map[string]any

var (
	hidden  = resource.MakeSecret(resource.NewProperty("a@pve!b=hunter2"))
	unknown = resource.MakeComputed(resource.NewProperty(""))
)

const tokenPath = "hypervisors.pve.proxmox.token"

// build constructs a component from good inputs, but for those at the given paths. A resource `vault` is their source.
func build(t *testing.T, name string, changed map[string]resource.PropertyValue) (map[string]pulumi.MockResourceArgs, error) {
	t.Helper()
	inputs := values{
		"hypervisors": values{"pve": values{"proxmox": values{"node": "pve", "endpoint": "pve.example.net"}}},
		"networks":    values{"lan": values{"cidr": "10.0.0.0/24", "bridge": "vmbr0", "gateway": "10.0.0.1"}},
	}
	maps.Copy(inputs, map[string]values{
		"Guest":      {"address": "10.0.0.5"},
		"K3sCluster": {"k3s": values{"version": "v1.36.5+k3s1"}, "cilium": values{"version": "1.20.0"}, "servers": values{"count": 1, "firstAddress": "10.0.0.11"}},
	}[name])
	all := resource.NewPropertyValue(inputs)
	for text, value := range changed {
		path, _ := resource.ParsePropertyPath(text)
		if _, added := path.Add(all, value); !added {
			t.Fatalf("can't set %s", text)
		}
	}
	list := construct.Components(nil).List
	component := list[slices.IndexFunc(list, func(c protocol.Component) bool { return strings.HasSuffix(c.Token, name) })]
	e := &engine{registered: map[string]pulumi.MockResourceArgs{}}
	return e.registered, pulumi.RunErr(func(ctx *pulumi.Context) error {
		var vault struct{ pulumi.CustomResourceState }
		if err := ctx.RegisterResource("test:index:Vault", "vault", nil, &vault); err != nil {
			return err
		}
		_, _, err := component.Construct(ctx, protocol.Request{Name: "one", Inputs: all.ObjectValue(), Sources: []pulumi.Resource{&vault}, Options: pulumi.Composite()})
		return err
	}, pulumi.WithMocks("shop", "test", e))
}

func TestSecretsStaySecret(t *testing.T) {
	registered, err := build(t, "K3sCluster", map[string]resource.PropertyValue{
		tokenPath: hidden, "cilium.values.note": hidden, "k3s.config.kube-apiserver-arg": hidden,
		"secrets": resource.MakeSecret(resource.NewPropertyValue(values{"app/db": values{"password": "hunter2"}})),
	})
	if err != nil {
		t.Fatal(err)
	}
	for token, args := range registered {
		if plain := fmt.Sprint(args.Inputs.MapRepl(nil, func(v resource.PropertyValue) (any, bool) { return "", v.IsSecret() })); strings.Contains(plain, "hunter2") {
			t.Errorf("%s stores a secret in the clear", token)
		}
	}
	for _, token := range []string{resources.Machine, resources.HelmRelease} {
		if stored, _ := json.Marshal(registered[token].Inputs); !strings.Contains(string(stored), "hunter2") {
			t.Errorf("%s lacks its secret", token)
		}
	}
	if needs := fmt.Sprint(registered[resources.Plan].RegisterRPC.GetDependencies()); !strings.Contains(needs, "Vault::vault") {
		t.Errorf("the plan depends on %s", needs)
	}
}

func TestValuesWithNoSecretStayReadable(t *testing.T) {
	registered, err := build(t, "K3sCluster", map[string]resource.PropertyValue{tokenPath: hidden, "cilium.values.note": resource.NewProperty("hello")})
	if given := registered[resources.HelmRelease].Inputs["values"]; err != nil || !given.IsObject() || given.ObjectValue()["note"].V != "hello" {
		t.Errorf("the values are %v, with %v", given, err)
	}
}

func TestASecretFieldTakesAVariableOrAnUnknown(t *testing.T) {
	registered, err := build(t, "Guest", map[string]resource.PropertyValue{tokenPath + ".env": resource.NewProperty("MY_TOKEN")})
	if stored := fmt.Sprint(registered[resources.Machine].Inputs); err != nil || !strings.Contains(stored, "MY_TOKEN") {
		t.Errorf("the machine is %s, with %v", stored, err)
	}
	// Pulumi's mocks drop an unknown, so this shows only that all is still planned.
	registered, _ = build(t, "Guest", map[string]resource.PropertyValue{tokenPath: unknown})
	if _, made := registered["k3svm:index:Guest"]; !made {
		t.Error("an unknown token was refused")
	}
}

func TestWhatCantBePlannedRegistersNothing(t *testing.T) {
	for _, c := range []struct {
		path  string
		value resource.PropertyValue
		want  string
	}{
		{"servers.count", hidden, spec.NotSecret},
		{"servers", resource.MakeSecret(resource.NewPropertyValue(values{"description": "hunter2"})), spec.NotSecret},
		{tokenPath + ".env", hidden, spec.NotSecret},
		{"workers", unknown, spec.NotKnown},
		{"workers", resource.MakeSecret(unknown), spec.NotKnown},
		{"servers.disks.etcd.size", unknown, spec.NotKnown},
		{"allowDelete", unknown, spec.NotKnown},
		{"cilium.values.a.b", unknown, spec.NotKnown},
		{tokenPath + ".env", unknown, spec.NotKnown},
		{tokenPath, resource.MakeSecret(resource.NewProperty("")), "the secret that feeds this is empty"},
		{"servers.cpu", resource.NewProperty(2.0), "Did you mean cpus?"},
	} {
		registered, err := build(t, "K3sCluster", map[string]resource.PropertyValue{c.path: c.value})
		delete(registered, "test:index:Vault")
		if len(registered) > 0 || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %d resources, and %v", c.path, len(registered), err)
		}
	}
}

func TestTheSchemaDescribesEverything(t *testing.T) {
	served, err := protocol.NewServer(resources.Package, "1.0.0", nil).With(construct.Components(nil)).GetSchema(t.Context(), &rpc.GetSchemaRequest{})
	type described struct{ Description string }
	var schema struct {
		Resources, Types map[string]struct {
			Description                 string
			InputProperties, Properties map[string]described
		}
	}
	if err != nil || json.Unmarshal([]byte(served.GetSchema()), &schema) != nil || len(schema.Resources) != 3 {
		t.Fatalf("it has %d components, with %v", len(schema.Resources), err)
	}
	maps.Copy(schema.Types, schema.Resources)
	for token, object := range schema.Types {
		for _, properties := range []map[string]described{object.InputProperties, object.Properties, {"itself": {object.Description}}} {
			for name, property := range properties {
				if property.Description == "" {
					t.Errorf("%s %s has no description: give it a comment, and run `make docs`", token, name)
				}
			}
		}
	}
}
