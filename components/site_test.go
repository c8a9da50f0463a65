package components_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/k3svm/k3svm/components"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/provider"
	"github.com/k3svm/k3svm/internal/resources"
)

// recorder takes the engine's place, and keeps what the program registers by type and name.
type recorder struct {
	mu         sync.Mutex
	registered map[string]pulumi.MockResourceArgs
}

func (r *recorder) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.registered[args.TypeToken+"::"+args.Name] = args
	hidden := resource.MakeSecret(resource.NewProperty("hidden"))
	return args.Name + "-id", resource.PropertyMap{"seed": hidden, "privateKey": hidden, "token": hidden, "agentToken": hidden, "kubeconfig": hidden, "dnsName": resource.NewProperty(args.Name)}, nil
}

func (*recorder) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

func record(program pulumi.RunFunc) (map[string]pulumi.MockResourceArgs, error) {
	r := &recorder{registered: map[string]pulumi.MockResourceArgs{}}
	err := pulumi.RunErr(program, pulumi.WithMocks("site", "test", r))
	return r.registered, err
}

func recordSite(t *testing.T, args components.SiteArgs, options components.SiteOptions) map[string]pulumi.MockResourceArgs {
	t.Helper()
	registered, err := record(func(ctx *pulumi.Context) error {
		_, err := components.NewSite(ctx, "site", args, options)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return registered
}

func replaces(t *testing.T, old, next pulumi.MockResourceArgs) bool {
	t.Helper()
	olds, _ := plugin.MarshalProperties(old.Inputs, plugin.MarshalOptions{KeepSecrets: true})
	news, _ := plugin.MarshalProperties(next.Inputs, plugin.MarshalOptions{KeepSecrets: true})
	diff, err := provider.New("0.0.0", nil).Diff(context.Background(), &rpc.DiffRequest{Urn: "urn:pulumi:test::site::" + old.TypeToken + "::" + old.Name, OldInputs: olds, News: news})
	if err != nil {
		t.Fatal(err)
	}
	// Another parent would be another resource.
	return len(diff.GetReplaces()) > 0 || old.RegisterRPC.GetParent() != next.RegisterRPC.GetParent()
}

// Over random pairs of configs: an edit that the preview lets through never replaces or deletes a machine or disk
// that the new config names, never moves or shrinks a disk, and deletes one only if site:allowDelete names it.
func TestNoAcceptedEditLosesData(t *testing.T) {
	accepted, refused, deleted := 0, 0, 0
	for seed := range uint64(900) {
		edits := int(seed % 3)
		oldSite, newSite := plantest.Site(seed, edits), plantest.Site(seed, edits+1+int(seed%4))
		before, oldProblems := plan.Resolve(oldSite)
		after, newProblems := plan.Resolve(newSite)
		if len(oldProblems)+len(newProblems) > 0 || reflect.DeepEqual(before, after) {
			continue
		}
		if len(plan.Compare(before, after).Refusals) > 0 {
			refused++
			continue
		}
		accepted++
		olds, news := recordSite(t, oldSite, components.SiteOptions{}), recordSite(t, newSite, components.SiteOptions{})
		named := map[string]plan.Node{}
		for _, node := range after.Machines() {
			named[node.Name] = node
		}
		for _, node := range before.Machines() {
			fail := func(what string) { t.Fatalf("seed %d: %s of %s", seed, what, node.Name) }
			next, isNamed := named[node.Name]
			machine := resources.Machine + "::" + node.Name
			if registered, kept := news[machine]; isNamed && (!kept || replaces(t, olds[machine], registered) || next.Address() != node.Address() || (next.Container == nil) != (node.Container == nil)) {
				fail("the machine")
			}
			if node.Role == plan.GuestRole && !isNamed && !slices.Contains(newSite.AllowDelete, node.Name) {
				fail("the system")
			}
			for name := range node.Disks {
				key := resources.Disk + "::" + node.Name + "." + name
				if _, stillNamed := next.Disks[name]; stillNamed {
					old, _ := props.Decode[resources.DiskArgs](olds[key].Inputs)
					now, _ := props.Decode[resources.DiskArgs](news[key].Inputs)
					if now.Size < old.Size || now.Storage != old.Storage || now.Host.Name != old.Host.Name || replaces(t, olds[key], news[key]) {
						fail("disk " + name)
					}
					continue
				}
				deleted++
				consents := []string{node.Cluster, node.Pool, node.Cluster + "." + node.Pool, node.Name, name, node.Name + "." + name, node.Cluster + "." + node.Pool + "." + name}
				othersKeepIt := name == plan.EtcdDisk && !isNamed && slices.ContainsFunc(before.Clusters[node.Cluster].WithRole(plan.Server), func(n plan.Node) bool {
					return named[n.Name].Cluster == node.Cluster
				})
				if !othersKeepIt && !slices.ContainsFunc(consents, func(c string) bool { return slices.Contains(newSite.AllowDelete, c) }) {
					fail("the data on disk " + name)
				}
			}
		}
	}
	if t.Logf("%d edits accepted, %d refused, %d disks deleted", accepted, refused, deleted); accepted < 100 || refused < 100 || deleted < 10 {
		t.Error("that is too few to show anything")
	}
}

func withoutSecrets(v resource.PropertyValue) (any, bool) { return "", v.IsSecret() }

func TestSecretsAreMarkedWhereverTheyAreStored(t *testing.T) {
	t.Setenv("S3_KEY", "hidden-s3")
	site := plantest.Site(0, 0)
	site.Hypervisors["h1"].Proxmox.Token = components.Credential{Value: "hidden-token"}
	cluster := site.Clusters["a"]
	cluster.K3s.Config = map[string]any{"kube-apiserver-arg": "password=hidden-arg"}
	cluster.K3s.Snapshots.S3 = &components.S3{Bucket: "etcd", AccessKey: components.Credential{Value: "hidden-id"}, SecretKey: components.Credential{Env: "S3_KEY"}}
	cluster.Cilium.Values = map[string]any{"extraEnv": []any{map[string]any{"name": "A", "value": "hidden-value"}}}
	hidden := components.Credential{Env: "S3_KEY"}
	cluster.K3s.Registries = map[string]components.Registry{"docker.io": {Username: "me", Password: hidden}}
	cluster.GitOps = &components.GitOps{Engine: "argocd", Repository: components.Repository{URL: "https://git.example.net/a", Password: hidden}}
	cluster.Tailscale = &components.Tailscale{Tailnet: "example.ts.net", AuthKey: hidden}
	cluster.Secrets = map[string]map[string]components.Credential{"a/b": {"c": hidden}}
	cluster.Commands = []components.Command{{Run: "true", Env: map[string]components.Credential{"A": hidden}}}
	cluster.Charts = map[string]components.Chart{"app": {Source: "app.tgz", Version: "1.0.0", Values: map[string]any{"key": "hidden-chart"}}}
	site.Clusters["a"] = cluster
	withSecrets := 0
	for key, registered := range recordSite(t, site, components.SiteOptions{SecretValues: true}) {
		if registered.Inputs.ContainsSecrets() {
			withSecrets++
		}
		if plain := fmt.Sprint(registered.Inputs.MapRepl(nil, withoutSecrets)); strings.Contains(plain, "hidden") || strings.Contains(plain, base64.StdEncoding.EncodeToString([]byte("hidden"))) {
			t.Errorf("%s stores a secret in the clear: %s", key, plain)
		}
	}
	if withSecrets == 0 {
		t.Error("no secret was registered at all")
	}
}

func TestAClusterAloneMakesItsOwnPlan(t *testing.T) {
	site := plantest.Site(0, 0)
	args := components.K3sClusterArgs{Cluster: site.Clusters["a"], Hypervisors: site.Hypervisors, Networks: site.Networks}
	program := func(ctx *pulumi.Context) error {
		cluster, err := components.NewK3sCluster(ctx, "solo", args)
		if err == nil && (cluster.APIEndpoint != "10.1.0.10:6443" || len(cluster.Nodes) != 5) {
			t.Errorf("the cluster is %+v", cluster)
		}
		return err
	}
	registered, err := record(program)
	if planned := registered[resources.Plan+"::solo"].RegisterRPC; err != nil || !planned.GetProtect() || !strings.HasSuffix(planned.GetParent(), "K3sCluster::solo") {
		t.Errorf("the plan is %v, %v", planned, err)
	}
	chain := registered[resources.Node+"::solo-cp-3"].RegisterRPC
	if !strings.Contains(fmt.Sprint(chain.GetDependencies()), "Node::solo-cp-2") || !strings.HasSuffix(chain.GetDeletedWith(), "ControlPlane::solo") {
		t.Errorf("the third server is registered as %v", chain)
	}

	args.SSH.AuthorizedKeys = []string{"absent.pub"}
	args.K3s.Snapshots.S3 = &components.S3{Bucket: "etcd", AccessKey: components.Credential{Value: "id"}, SecretKey: components.Credential{Env: "K3SVM_TEST_UNSET"}}
	registered, err = record(program)
	if len(registered) > 0 || err == nil || !strings.Contains(err.Error(), "absent.pub") || !strings.Contains(err.Error(), "K3SVM_TEST_UNSET is unset or empty") {
		t.Errorf("%d resources were registered, with %v", len(registered), err)
	}
}

func TestAnEditOfOneClusterChangesNoInputOfAnother(t *testing.T) {
	site := plantest.Site(0, 0)
	before := recordSite(t, site, components.SiteOptions{})
	edited := site.Clusters["b"]
	edited.Servers.FirstVMID, edited.K3s.Version, edited.Domain = new(500), "v1.37.1+k3s1", "example.net"
	site.Clusters["b"] = edited
	compared := 0
	for key, now := range recordSite(t, site, components.SiteOptions{}) {
		if parent := now.RegisterRPC.GetParent(); strings.HasSuffix(parent, "::a") || strings.HasSuffix(parent, "::g") {
			if compared++; !now.Inputs.DeepEquals(before[key].Inputs) {
				t.Errorf("%s has other inputs", key)
			}
		}
	}
	if compared < 30 {
		t.Errorf("only %d resources were compared", compared)
	}
}

func TestAnOutputFeedsASecretField(t *testing.T) {
	site := plantest.Site(0, 0)
	args := components.GuestArgs{GuestConfig: site.Guests["g"], Hypervisors: site.Hypervisors, Networks: site.Networks}
	registered, err := record(func(ctx *pulumi.Context) error {
		var vault struct {
			pulumi.CustomResourceState
			Token pulumi.StringOutput `pulumi:"token"`
		}
		if err := ctx.RegisterResource("test:index:Vault", "vault", nil, &vault); err != nil {
			return err
		}
		args.Hypervisors["h1"].Proxmox.Token = components.SecretFrom(vault.Token)
		_, err := components.NewGuest(ctx, "solo", args)
		return err
	})
	machine, _ := props.Decode[resources.MachineArgs](registered[resources.Machine+"::solo"].Inputs)
	if err != nil || machine.Host.Proxmox.Token.Value != "hidden" {
		t.Fatalf("the machine's host is %+v, with %v", machine.Host, err)
	}
	if needs := fmt.Sprint(registered[resources.Plan+"::solo"].RegisterRPC.GetDependencies()); !strings.Contains(needs, "Vault::vault") {
		t.Errorf("the plan depends on %s", needs)
	}
}
