package stacks_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/stacks"
)

type engine struct{}

func (engine) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	hidden := resource.MakeSecret(resource.NewProperty("hidden"))
	return args.Name, resource.PropertyMap{
		"seed": hidden, "privateKey": hidden, "token": hidden, "agentToken": hidden, "kubeconfig": hidden,
		"vmId": resource.NewProperty(101.0), "proxmoxNode": resource.NewProperty("proxmox"),
	}, nil
}

func (engine) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

// run returns each output as JSON, and a secret one as "secret".
func run(t *testing.T, file string, more map[string]string) (map[string]string, error) {
	t.Helper()
	config, err := stackfile.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(config, more)
	text, _ := json.Marshal(config)
	t.Setenv(pulumi.EnvConfig, string(text))
	outputs := map[string]string{}
	return outputs, pulumi.RunErr(func(ctx *pulumi.Context) error {
		if err := stacks.Run(ctx); err != nil {
			return err
		}
		for name, input := range ctx.GetCurrentExportMap() {
			result, err := internals.UnsafeAwaitOutput(ctx.Context(), pulumi.ToOutput(input))
			if err != nil {
				return err
			}
			text, _ := json.Marshal(result.Value)
			if outputs[name] = string(text); result.Secret {
				outputs[name] = "secret"
			}
		}
		return nil
	}, pulumi.WithMocks("site", "lab", engine{}))
}

func TestOutputs(t *testing.T) {
	outputs, err := run(t, "../Pulumi.proxmox.yaml", map[string]string{"site:ssh": `{"privateKeyPath": "~/.ssh/id"}`})
	if err != nil {
		t.Fatal(err)
	}
	const names, addresses = `["k3s-dev-1","k3s-dev-2","k3s-dev-3"]`, `["192.168.1.50","192.168.1.51","192.168.1.52"]`
	want := map[string]string{
		"cluster_name": `"k3s-dev"`, "network_cidr": `"192.168.1.0/24"`, "tailscale_tailnet": `""`, "ingress_ip": `""`, "guests": "{}", "ssh_private_key_path": `"~/.ssh/id"`,
		"node_names": names, "node_ips": addresses, "nodes": `{"k3s-dev-1":"192.168.1.50",`,
		"control_plane_names": names, "control_plane_ips": addresses, "control_plane_private_ips": addresses,
		"worker_names": "[]", "worker_ips": "[]", "worker_private_ips": "[]",
		"primary_node_ip": `"192.168.1.50"`, "primary_control_plane_ip": `"192.168.1.50"`,
		"kube_api_lb_ip": `"192.168.1.49"`, "k3s_api_endpoint": `"192.168.1.49:6443"`,
		"cilium_l2_vip_range": `"192.168.1.53-192.168.1.60"`, "cilium_values": `{"certgen":`,
		"kubeconfig": "secret", "cluster_token": "secret", "ssh_private_key": "secret", "clusters": "secret",
		"kubeconfig_command": `"(umask 077 `, "known_hosts": `"k3s-dev-1,192.168.1.50 ssh-ed25519 AAAA`,
		"proxmox_target_vms": `{"k3s-dev-1":{"cloud_init_storage":"local","description":"k3s control-plane node of cluster k3s-dev","name":"k3s-dev-1",` +
			`"node_name":"proxmox","role":"control-plane","tags":["k3svm","k3s-dev","control-plane"],"vm_id":101},`,
		"ansible_inventory":      `"k3s-dev-1 ansible_host=192.168.1.50 ansible_ssh_private_key_file=~/.ssh/id ansible_user=k3s k3s_api_host=192.168.1.49\n`,
		"ansible_inventory_yaml": `"all:\n  hosts:\n    k3s-dev-1:\n`,
	}
	if got := slices.Sorted(maps.Keys(outputs)); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
		t.Errorf("the outputs are %v", got)
	}
	for name, start := range want {
		if !strings.HasPrefix(outputs[name], start) {
			t.Errorf("%s is %s, want %s", name, outputs[name], start)
		}
	}
}

func TestAMisspeltTopLevelKeyIsReportedWithTheRest(t *testing.T) {
	_, err := run(t, "../Pulumi.dev.yaml", map[string]string{"site:protec": "true", "site:ssh": `{"user": "root"}`})
	if err == nil || !strings.Contains(err.Error(), "Did you mean protect?") || !strings.Contains(err.Error(), "root is a system account") {
		t.Errorf("got %v", err)
	}
}
