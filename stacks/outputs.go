package stacks

import (
	"fmt"
	"maps"
	"net/netip"

	"al.essio.dev/pkg/shellescape"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/components"
)

// outputs has each cluster's values under clusters.<name>, and the default cluster's at the top too.
func outputs(ctx *pulumi.Context, args components.SiteArgs, site *components.Site) pulumi.Map {
	top, clusters := pulumi.Map{}, pulumi.Map{}
	for name, cluster := range site.Clusters {
		own := clusterOutputs(cluster)
		own["ssh_private_key_path"] = pulumi.String(args.SSH.PrivateKeyPath)
		own["kubeconfig_command"] = pulumi.String(kubeconfigCommand(ctx.Stack(), name, cluster == site.DefaultCluster))
		clusters[name] = own
		if cluster == site.DefaultCluster {
			maps.Copy(top, own)
		}
	}
	maps.Copy(top, pulumi.Map{
		"clusters":               clusters,
		"guests":                 guestOutputs(site.Guests),
		"ssh_private_key_path":   pulumi.String(args.SSH.PrivateKeyPath),
		"ansible_inventory":      pulumi.String(site.AnsibleInventory),
		"ansible_inventory_yaml": pulumi.String(site.AnsibleInventoryYAML),
		// These go with the inventories, so they cover the whole stack.
		"known_hosts":     site.KnownHosts,
		"ssh_private_key": site.SSHPrivateKey,
	})
	return top
}

func guestOutputs(guests map[string]*components.Guest) pulumi.Map {
	all := pulumi.Map{}
	for name, g := range guests {
		own := pulumi.Map{"kind": pulumi.String(g.Kind), "hostname": pulumi.String(g.Hostname), "ip": addressOutput(g.Address), "mac": pulumi.String(g.MAC)}
		if g.Proxmox != nil {
			own["vm_id"], own["node_name"] = g.Proxmox.VMID, g.Proxmox.Node
		}
		all[name] = own
	}
	return all
}

func addressOutput(address netip.Addr) pulumi.String {
	if !address.IsValid() {
		return ""
	}
	return pulumi.String(address.String())
}

type nodeList struct{ names, addresses pulumi.StringArray }

func (l *nodeList) add(node components.NodeInfo) {
	l.names, l.addresses = append(l.names, pulumi.String(node.Name)), append(l.addresses, pulumi.String(node.Address.String()))
}

func clusterOutputs(c *components.K3sCluster) pulumi.Map {
	var all, servers nodeList
	// An empty list stays a list, so that playbooks can loop over it.
	workers := nodeList{pulumi.StringArray{}, pulumi.StringArray{}}
	nodes, proxmoxVMs := pulumi.StringMap{}, pulumi.Map{}
	for _, node := range c.Nodes {
		all.add(node)
		if node.Server {
			servers.add(node)
		} else {
			workers.add(node)
		}
		nodes[node.Name] = pulumi.String(node.Address.String())
		if node.Proxmox != nil {
			proxmoxVMs[node.Name] = pulumi.Map{
				"name": pulumi.String(node.Name), "vm_id": node.Proxmox.VMID, "role": pulumi.String(node.Role),
				"node_name": node.Proxmox.Node, "cloud_init_storage": pulumi.String(node.Proxmox.CloudInitStorage),
				"tags": pulumi.ToStringArray(node.Tags), "description": pulumi.String(node.Description),
			}
		}
	}
	return pulumi.Map{
		"cluster_name":              pulumi.String(c.Name),
		"network_cidr":              pulumi.String(c.NetworkCIDR.String()),
		"tailscale_tailnet":         pulumi.String(c.Tailnet),
		"node_names":                all.names,
		"node_ips":                  all.addresses,
		"nodes":                     nodes,
		"control_plane_names":       servers.names,
		"control_plane_ips":         servers.addresses,
		"control_plane_private_ips": servers.addresses,
		"worker_names":              workers.names,
		"worker_ips":                workers.addresses,
		"worker_private_ips":        workers.addresses,
		"primary_node_ip":           servers.addresses[0],
		"primary_control_plane_ip":  servers.addresses[0],
		"kube_api_lb_ip":            addressOutput(c.APIAddress),
		"ingress_ip":                addressOutput(c.IngressAddress),
		"k3s_api_endpoint":          pulumi.String(c.APIEndpoint),
		"cilium_l2_vip_range":       pulumi.String(c.LoadBalancerRange),
		"cilium_values":             c.CiliumValues,
		"kubeconfig":                c.Kubeconfig,
		"cluster_token":             c.Token,
		"ssh_private_key":           c.SSHPrivateKey,
		"known_hosts":               c.KnownHosts,
		"proxmox_target_vms":        proxmoxVMs,
	}
}

// kubeconfigCommand needs jq only for a cluster that isn't at the top: Pulumi prints no nested output.
func kubeconfigCommand(stack, cluster string, atTop bool) string {
	show := shellescape.QuoteCommand([]string{"pulumi", "stack", "output", "--stack", stack, "--show-secrets"})
	if atTop {
		show += " kubeconfig"
	} else {
		show += fmt.Sprintf(" --json clusters | jq -r '.[%q].kubeconfig'", cluster)
	}
	return fmt.Sprintf("(umask 077 && %s > %s.kubeconfig)", show, cluster)
}
