// Package cloudinit renders what a machine needs for its first boot: a user, a host key and a network.
package cloudinit

import (
	"fmt"
	"net/netip"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// activeNetplan is the machine's record of the network config that it runs with. The guest scripts read it.
const activeNetplan = "/var/lib/k3svm/active/netplan.yaml"

type userData struct {
	Hostname       string   `yaml:"hostname"`
	ManageEtcHosts string   `yaml:"manage_etc_hosts"`
	Users          []user   `yaml:"users"`
	PasswordLogin  bool     `yaml:"ssh_pwauth"`
	DisableRoot    bool     `yaml:"disable_root"`
	DeleteKeys     bool     `yaml:"ssh_deletekeys"`
	HostKeys       hostKeys `yaml:"ssh_keys"`
	PackageUpdate  bool     `yaml:"package_update"`
	WriteFiles     []file   `yaml:"write_files"`
}

type user struct {
	Name         string   `yaml:"name"`
	Shell        string   `yaml:"shell"`
	Sudo         string   `yaml:"sudo"`
	LockPassword bool     `yaml:"lock_passwd"`
	Keys         []string `yaml:"ssh_authorized_keys"`
}

type hostKeys struct {
	Private secret.Text `yaml:"ed25519_private"`
	Public  string      `yaml:"ed25519_public"`
}

type file struct {
	Path        string `yaml:"path"`
	Permissions string `yaml:"permissions"`
	Content     string `yaml:"content"`
}

type metaData struct {
	InstanceID string `yaml:"instance-id"`
	Hostname   string `yaml:"local-hostname"`
}

// Seed is the content of a NoCloud volume.
type Seed struct {
	UserData      secret.Text
	MetaData      string
	NetworkConfig string
}

// Machine is what a seed is made from.
type Machine struct {
	InstanceID string
	Hostname   string
	User       string
	ClientKey  pki.SSHKey
	HostKey    pki.SSHKey
	NICs       []plan.NIC
	Networks   map[string]plan.Network
}

// Render makes a machine's seed. It has only the stack's own login key: the bootstrap manages the others.
func Render(m Machine) Seed {
	data := userData{
		Hostname:       m.Hostname,
		ManageEtcHosts: "localhost",
		Users:          []user{{m.User, "/bin/bash", "ALL=(ALL) NOPASSWD:ALL", true, []string{m.ClientKey.Public() + " k3svm"}}},
		DisableRoot:    true,
		DeleteKeys:     true,
		HostKeys:       hostKeys{m.HostKey.Private(), m.HostKey.Public()},
		WriteFiles:     []file{{activeNetplan, "0600", Netplan(m.NICs, m.Networks)}},
	}
	return Seed{
		UserData:      secret.Text("#cloud-config\n" + yamltext.Of(data)),
		MetaData:      yamltext.Of(metaData{m.InstanceID, m.Hostname}),
		NetworkConfig: yamltext.Of(networkOf(m.NICs, m.Networks)),
	}
}

type network struct {
	Version   int                 `yaml:"version"`
	Ethernets map[string]ethernet `yaml:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC string `yaml:"macaddress"`
	} `yaml:"match"`
	Addresses   []netip.Prefix `yaml:"addresses"`
	AcceptRA    bool           `yaml:"accept-ra"`
	MTU         int            `yaml:"mtu,omitempty"`
	Routes      []route        `yaml:"routes,omitempty"`
	Nameservers *nameservers   `yaml:"nameservers,omitempty"`
}

type route struct {
	To  string     `yaml:"to"`
	Via netip.Addr `yaml:"via"`
}

type nameservers struct {
	Addresses []netip.Addr `yaml:"addresses"`
	Search    []string     `yaml:"search,omitempty"`
}

// Netplan is the machine's network as a netplan file, for changes after the first boot.
func Netplan(nics []plan.NIC, networks map[string]plan.Network) string {
	return yamltext.Of(map[string]network{"network": networkOf(nics, networks)})
}

// networkOf matches each card by MAC, since its name differs from one hypervisor and image to the next.
func networkOf(nics []plan.NIC, networks map[string]plan.Network) network {
	config := network{Version: 2, Ethernets: map[string]ethernet{}}
	for i, nic := range nics {
		on := networks[nic.Network]
		card := ethernet{Addresses: []netip.Prefix{netip.PrefixFrom(nic.Address, on.CIDR.Bits())}, MTU: on.MTU}
		card.Match.MAC = nic.MAC()
		if i == 0 {
			card.Routes = []route{{"0.0.0.0/0", on.Gateway}}
			card.Nameservers = &nameservers{Addresses: on.DNS}
			if on.Domain != "" {
				card.Nameservers.Search = []string{on.Domain}
			}
		}
		config.Ethernets[fmt.Sprint("nic", i)] = card
	}
	return config
}
