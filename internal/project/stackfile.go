package project

import (
	"fmt"
	"strconv"

	"github.com/k3svm/k3svm/internal/yamltext"
)

// These types give the stack file its order. All values are marshalled, so no answer can change its shape.
type (
	stackConfig struct {
		Hypervisors map[string]hypervisorBlock `yaml:"site:hypervisors"`
		Networks    map[string]networkBlock    `yaml:"site:networks"`
		SSH         sshBlock                   `yaml:"site:ssh,omitempty"`
		Clusters    map[string]clusterBlock    `yaml:"site:clusters"`
	}
	hypervisorBlock struct {
		Libvirt libvirtBlock `yaml:"libvirt,omitempty"`
		Proxmox proxmoxBlock `yaml:"proxmox,omitempty"`
		Storage string       `yaml:"storage,omitempty"`
	}
	libvirtBlock struct {
		URI       string `yaml:"uri"`
		Emulation bool   `yaml:"emulation,omitempty"`
	}
	proxmoxBlock struct {
		Endpoint     string `yaml:"endpoint"`
		Fingerprint  string `yaml:"fingerprint,omitempty"`
		CAFile       string `yaml:"caFile,omitempty"`
		Node         string `yaml:"node"`
		ImageStorage string `yaml:"imageStorage"`
	}
	networkBlock struct {
		CIDR    string   `yaml:"cidr"`
		Bridge  string   `yaml:"bridge,omitempty"`
		VLAN    number   `yaml:"vlan,omitempty"`
		Gateway string   `yaml:"gateway,omitempty"`
		DNS     []string `yaml:"dns,omitempty,flow"`
	}
	sshBlock struct {
		AuthorizedKeys []string `yaml:"authorizedKeys,omitempty"`
	}
	clusterBlock struct {
		K3s               versionBlock         `yaml:"k3s"`
		Cilium            versionBlock         `yaml:"cilium"`
		APIAddress        string               `yaml:"apiAddress,omitempty"`
		LoadBalancerRange string               `yaml:"loadBalancerRange,omitempty"`
		Servers           poolBlock            `yaml:"servers"`
		Workers           map[string]poolBlock `yaml:"workers,omitempty"`
	}
	versionBlock struct {
		Version string `yaml:"version"`
	}
	poolBlock struct {
		Count        number `yaml:"count"`
		FirstAddress string `yaml:"firstAddress"`
		CPUs         number `yaml:"cpus"`
		Memory       string `yaml:"memory"`
		OSDisk       string `yaml:"osDisk"`
	}
)

// number stays text if it is none, so that the plan says what is wrong with it.
type number string

func (n number) MarshalYAML() (any, error) {
	if value, err := strconv.Atoi(string(n)); err == nil {
		return value, nil
	}
	return string(n), nil
}

func (a Answers) stackFile(keys []string, caFile string) string {
	pool := func(count, first string) poolBlock {
		return poolBlock{number(count), first, number(a.CPUs), a.Memory, a.OSDisk}
	}
	cluster := clusterBlock{
		K3s: versionBlock{a.K3sVersion}, Cilium: versionBlock{a.CiliumVersion},
		APIAddress: a.APIAddress, LoadBalancerRange: a.LoadBalancerRange, Servers: pool(a.Servers, a.FirstAddress),
	}
	if a.Workers != "0" {
		cluster.Workers = map[string]poolBlock{"worker": pool(a.Workers, a.WorkerAddress)}
	}
	// libvirt's networks share one namespace on the host, so a NAT network is named after its cluster.
	network := "lan"
	if a.Bridge == "" {
		network = a.Cluster
	}
	config := stackConfig{
		Hypervisors: map[string]hypervisorBlock{a.Hypervisor: {
			libvirtBlock{a.URI, a.Emulation}, proxmoxBlock{a.Endpoint, a.Fingerprint, caFile, a.Node, a.ImageStorage}, a.Storage,
		}},
		Networks: map[string]networkBlock{network: {a.CIDR, a.Bridge, number(a.VLAN), a.Gateway, a.DNS}},
		SSH:      sshBlock{keys},
		Clusters: map[string]clusterBlock{a.Cluster: cluster},
	}
	return fmt.Sprintf("# yaml-language-server: $schema=%s\n", schemaFile) + yamltext.Of(map[string]stackConfig{"config": config})
}
