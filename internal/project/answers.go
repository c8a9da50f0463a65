// Package project makes a new Pulumi project, or one more stack in one, from flags and questions.
package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
)

// Answers is all that a user chooses, as typed. Complete fills in what is empty.
type Answers struct {
	Stack, Cluster, Hypervisor string

	URI                                 string
	Emulation                           bool
	Endpoint, Fingerprint, CAFile, Node string
	Storage, ImageStorage               string

	Bridge, VLAN, CIDR, Gateway                                string
	DNS                                                        []string
	APIAddress, FirstAddress, WorkerAddress, LoadBalancerRange string

	Servers, Workers, CPUs, Memory, OSDisk string
	K3sVersion, CiliumVersion              string

	// SSHKeys holds public keys or their files, or NoKey.
	SSHKeys   []string
	PluginDir string
}

// The defaults that no flag or host decides.
const (
	DefaultStack         = "dev"
	DefaultK3sVersion    = "v1.36.5+k3s1"
	DefaultCiliumVersion = "1.20.0"

	libvirt = "libvirt"
	pve     = "proxmox"
	// none answers a question that has a default with nothing.
	none = "none"
)

// Question is one value that no flag gave.
type Question struct {
	Flag, Text string
	// Default is what an empty answer means. Choices, if there are any, are all that may be answered.
	Default  string
	Choices  []string
	Optional bool
}

// User is who answers. Without a terminal, Ask and Confirm are nil.
type User struct {
	// Ask returns the typed line.
	Ask     func(Question) (string, error)
	Confirm func(text string) (bool, error)
	Tell    func(text string)
}

type interview struct {
	*Answers
	User
	// missing gathers the flags that are needed, so that one run names them all.
	missing []error
	// broken ends the questions.
	broken error
}

// Complete asks for each value that is empty, or takes its default.
func (a *Answers) Complete(ctx context.Context, user User) error {
	i := &interview{Answers: a, User: user}
	a.Stack, a.K3sVersion, a.CiliumVersion = cmp.Or(a.Stack, DefaultStack), cmp.Or(a.K3sVersion, DefaultK3sVersion), cmp.Or(a.CiliumVersion, DefaultCiliumVersion)
	likely := libvirt
	if a.Endpoint+a.Node+a.Fingerprint+a.CAFile+a.ImageStorage != "" || a.URI == "" && !a.Emulation && hasToken() {
		likely = pve
	}
	i.settle(&a.Hypervisor, Question{Flag: "hypervisor", Text: "Hypervisor", Default: likely, Choices: []string{libvirt, pve}})
	switch {
	case len(i.missing) > 0 || i.broken != nil:
	case a.Hypervisor == pve && (a.URI != "" || a.Emulation):
		return errors.New("--uri and --emulation are for libvirt, and the hypervisor is Proxmox")
	case a.Hypervisor == pve:
		i.proxmox(ctx)
	case a.Endpoint+a.Node+a.Fingerprint+a.CAFile+a.ImageStorage != "":
		return errors.New("--endpoint, --node, --fingerprint, --ca-file and --image-storage are for Proxmox, and the hypervisor is libvirt")
	default:
		i.settle(&a.URI, Question{Flag: "uri", Text: "libvirt's URI", Default: "qemu:///system"})
		i.settle(&a.Bridge, Question{Flag: "bridge", Text: "Bridge to your LAN (none for a NAT network)", Optional: true})
		i.network(netip.Prefix{}, "")
	}
	i.cluster()
	return cmp.Or(i.broken, errors.Join(i.missing...))
}

// settle gives a value its answer or its default, unless a flag has set it.
func (i *interview) settle(value *string, q Question) {
	if len(q.Choices) == 1 {
		q.Default = q.Choices[0]
	} else if len(q.Choices) > 1 && !slices.Contains(q.Choices, q.Default) {
		q.Default = ""
	}
	fits := func() bool {
		return (*value != "" || q.Optional) && (len(q.Choices) == 0 || slices.Contains(q.Choices, *value))
	}
	for asks := *value == "" && i.Ask != nil; asks && i.broken == nil; asks = !fits() {
		var typed string
		typed, i.broken = i.Ask(q)
		*value = cmp.Or(strings.TrimSpace(typed), q.Default)
	}
	switch *value = cmp.Or(*value, q.Default); {
	case q.Optional && *value == none:
		*value = ""
	case fits():
	case *value != "":
		i.missing = append(i.missing, fmt.Errorf("--%s: there is no %q. Choose one of %s", q.Flag, *value, strings.Join(q.Choices, ", ")))
	case len(q.Choices) > 0:
		i.missing = append(i.missing, fmt.Errorf("--%s is needed: choose one of %s", q.Flag, strings.Join(q.Choices, ", ")))
	default:
		i.missing = append(i.missing, fmt.Errorf("--%s is needed: %s", q.Flag, q.Text))
	}
}

// network proposes addresses only on a NAT network, which is the stack's alone. Nobody but the user knows what is free on a LAN.
func (i *interview) network(subnet netip.Prefix, gateway string) {
	isNAT := i.Hypervisor == libvirt && i.Bridge == ""
	var proposed string
	if isNAT {
		proposed = "10.73.0.0/24"
	} else if subnet.IsValid() {
		proposed = subnet.String()
	}
	i.settle(&i.CIDR, Question{Flag: "cidr", Text: "The machines' subnet, such as 192.168.1.0/24", Default: proposed})
	chosen, _ := netip.ParsePrefix(i.CIDR)
	var api, balancers string
	if isNAT && chosen.Addr().Is4() {
		if api = after(chosen.Addr().String(), 10); chosen.Bits() <= 24 {
			balancers = after(api, 190) + "-" + after(api, 210)
		}
	} else if !isNAT {
		if chosen != subnet {
			gateway = ""
		}
		i.settle(&i.Gateway, Question{Flag: "gateway", Text: "The router's address", Default: gateway})
	}
	i.settle(&i.APIAddress, Question{Flag: "api-address", Text: "A free address for the Kubernetes API, which the servers share", Default: api, Optional: true})
	i.settle(&i.FirstAddress, Question{Flag: "first-address", Text: "The first server's address; the others follow it", Default: after(i.APIAddress, 1)})
	i.settle(&i.LoadBalancerRange, Question{Flag: "load-balancer-range", Text: "Free addresses for LoadBalancer services, as FIRST-LAST", Default: balancers, Optional: true})
}

func (i *interview) cluster() {
	i.settle(&i.Cluster, Question{Flag: "cluster", Text: "The cluster's name", Default: strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(i.Stack))})
	i.settle(&i.Servers, Question{Flag: "servers", Text: "Servers, an odd number", Default: "3"})
	i.settle(&i.Workers, Question{Flag: "workers", Text: "Workers", Default: "0"})
	if i.Workers != "0" {
		// The gap lets the servers grow.
		i.settle(&i.WorkerAddress, Question{Flag: "worker-address", Text: "The first worker's address", Default: after(i.FirstAddress, 10)})
	}
	i.settle(&i.CPUs, Question{Flag: "cpus", Text: "CPUs of each machine", Default: "2"})
	i.settle(&i.Memory, Question{Flag: "memory", Text: "Memory of each machine", Default: "4GiB"})
	i.settle(&i.OSDisk, Question{Flag: "os-disk", Text: "Disk of each machine", Default: "20GiB"})
}

// after returns "" for what is no address. The plan says so later.
func after(address string, places int) string {
	bare, _, _ := strings.Cut(address, "/")
	parsed, err := netip.ParseAddr(bare)
	if err != nil || !parsed.Is4() {
		return ""
	}
	return plan.Offset(parsed, places).String()
}
