package stacks

import (
	"fmt"
	"net/netip"

	"al.essio.dev/pkg/shellescape"

	"github.com/k3svm/k3svm/components"
)

func outputs(stack string, args components.SiteArgs, site *components.Site) Outputs {
	top := Outputs{
		Clusters: map[string]ClusterOutputs{}, Guests: map[string]GuestOutputs{},
		AnsibleInventory: site.AnsibleInventory, AnsibleInventoryYAML: site.AnsibleInventoryYAML,
		KnownHosts: site.KnownHosts, SSHPrivateKey: site.SSHPrivateKey, SSHPrivateKeyPath: args.SSH.PrivateKeyPath,
	}
	for name, cluster := range site.Clusters {
		own, atTop := clusterOutputs(cluster), cluster == site.DefaultCluster
		own.SSHPrivateKeyPath, own.KubeconfigCommand = args.SSH.PrivateKeyPath, kubeconfigCommand(stack, name, atTop)
		if top.Clusters[name] = own; atTop {
			top.ClusterOutputs = &own
		}
	}
	for name, g := range site.Guests {
		top.Guests[name] = GuestOutputs{ProxmoxPlace: placeOf(g.Proxmox), Kind: g.Kind, Hostname: g.Hostname, IP: g.Address, MAC: g.MAC}
	}
	return top
}

func placeOf(info *components.ProxmoxInfo) *ProxmoxPlace {
	if info == nil {
		return nil
	}
	return &ProxmoxPlace{VMID: info.VMID, Node: info.Node}
}

func clusterOutputs(c *components.K3sCluster) ClusterOutputs {
	o := ClusterOutputs{
		ClusterName: c.Name, NetworkCIDR: c.NetworkCIDR, Tailnet: c.Tailnet,
		APIAddress: c.APIAddress, IngressAddress: c.IngressAddress, APIEndpoint: c.APIEndpoint, LoadBalancerRange: c.LoadBalancerRange,
		CiliumValues: c.CiliumValues, Kubeconfig: c.Kubeconfig, Token: c.Token, SSHPrivateKey: c.SSHPrivateKey, KnownHosts: c.KnownHosts,
		Nodes: map[string]netip.Addr{}, ProxmoxVMs: map[string]ProxmoxVM{},
	}
	for _, node := range c.Nodes {
		o.NodeNames, o.NodeIPs, o.Nodes[node.Name] = append(o.NodeNames, node.Name), append(o.NodeIPs, node.Address), node.Address
		if node.Server {
			o.ServerNames, o.ServerIPs = append(o.ServerNames, node.Name), append(o.ServerIPs, node.Address)
		} else {
			o.WorkerNames, o.WorkerIPs = append(o.WorkerNames, node.Name), append(o.WorkerIPs, node.Address)
		}
		if place := placeOf(node.Proxmox); place != nil {
			o.ProxmoxVMs[node.Name] = ProxmoxVM{
				ProxmoxPlace: *place, Name: node.Name, Role: node.Role,
				CloudInitStorage: node.Proxmox.CloudInitStorage, Tags: node.Tags, Description: node.Description,
			}
		}
	}
	o.ServerPrivateIPs, o.WorkerPrivateIPs = o.ServerIPs, o.WorkerIPs
	o.PrimaryNodeIP, o.PrimaryServerIP = o.ServerIPs[0], o.ServerIPs[0]
	return o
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
