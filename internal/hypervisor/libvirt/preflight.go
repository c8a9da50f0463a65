package libvirt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
)

// oldestLibvirt is that of Ubuntu 22.04, in libvirt's own numbering.
const oldestLibvirt = 8_000_000

const kvmFix = "Install qemu-system-x86 and turn on virtualisation in the firmware. Without KVM, set emulation: true, which is slow."

type preflight struct {
	session
	spec.Problems
	host  plan.Hypervisor
	needs hypervisor.Needs
}

// Preflight reports all that would keep the host from meeting the needs.
func (d *Driver) Preflight(ctx context.Context, needs hypervisor.Needs) spec.Problems {
	problems, err := query(ctx, d, callLimit, "checking libvirt", func(s session) (spec.Problems, error) {
		p := &preflight{session: s, host: d.host, needs: needs}
		var errs []error
		for _, check := range []func(context.Context) error{p.version, p.machineKinds, p.memory, p.pools, p.names, p.natNetworks, p.bridges} {
			errs = append(errs, check(ctx))
		}
		return p.Problems, errors.Join(errs...)
	})
	if err != nil {
		fix := "Install libvirt and start it: `sudo apt install libvirt-daemon-system qemu-system-x86`."
		if errors.Is(err, fs.ErrPermission) {
			fix = "Join the libvirt group with `sudo adduser $USER libvirt`, and log in again."
		} else if !isLocal(d.host) {
			fix = "Check that `virsh -c " + d.host.Libvirt.URI + " version` works."
		}
		problems.Add(d.host.Path().Key("libvirt", "uri"), err.Error()+".", fix)
		if _, err := os.Stat("/dev/kvm"); err != nil && isLocal(d.host) && !d.host.Libvirt.Emulation {
			problems.Add(d.host.Path().Key("libvirt"), "this computer has no KVM.", kvmFix)
		}
	}
	return problems
}

func isLocal(host plan.Hypervisor) bool {
	uri, err := url.Parse(host.Libvirt.URI)
	return err == nil && slices.Contains([]string{"", "localhost", "127.0.0.1", "::1"}, uri.Hostname())
}

func (p *preflight) version(context.Context) error {
	version, err := p.ConnectGetLibVersion()
	if err == nil && version < oldestLibvirt {
		p.Add(p.host.Path(), fmt.Sprintf("the host has libvirt %d.", version/1_000_000), "Upgrade it to libvirt 8 or later.")
	}
	return err
}

// machineKinds asks libvirt what QEMU can do for each kind of machine that is wanted.
func (p *preflight) machineKinds(context.Context) error {
	domainType := map[bool]string{false: "kvm", true: "qemu"}[p.host.Libvirt.Emulation]
	capabilities := func(machine virt.OptString) (caps libvirtxml.DomainCaps, err error) {
		text, err := p.ConnectGetDomainCapabilities(nil, virt.OptString{"x86_64"}, machine, virt.OptString{domainType}, 0)
		if err == nil {
			err = caps.Unmarshal(text)
		}
		return caps, err
	}
	if _, err := capabilities(nil); err != nil {
		p.Add(p.host.Path().Key("libvirt"), fmt.Sprintf("the host can't run x86-64 guests of type %s: %v.", domainType, err),
			kvmFix)
		return nil
	}
	checked := map[plan.Hardware]bool{}
	for _, need := range p.needs.Machines {
		h, at := need.Hardware, need.Path.Key("hardware")
		if checked[h] {
			continue
		}
		checked[h] = true
		caps, err := capabilities(virt.OptString{h.Machine})
		if err != nil {
			p.Add(at.Key("machine"), fmt.Sprintf("the host has no machine type %s: %v.", h.Machine, err), "Write q35.")
			continue
		}
		if h.UEFI && (caps.OS == nil || caps.OS.Loader == nil || len(caps.OS.Loader.Values) == 0) {
			p.Add(at.Key("firmware"), "the host has no UEFI firmware.", "Install the ovmf package there.")
		}
		if models := cpuModels(caps); h.CPUType != plan.HostCPU && !slices.Contains(models, h.CPUType) {
			p.Add(at.Key("cpuType"), fmt.Sprintf("libvirt on %s can't offer the CPU model %s.", p.host.Name, h.CPUType),
				"Write host, or a model that `virsh domcapabilities` lists as usable.")
		}
	}
	return nil
}

func cpuModels(caps libvirtxml.DomainCaps) []string {
	var models []string
	if caps.CPU == nil {
		return nil
	}
	for _, mode := range caps.CPU.Modes {
		for _, model := range mode.Models {
			if mode.Name == "custom" && model.Usable != "no" {
				models = append(models, model.Name)
			}
		}
	}
	return models
}

func (p *preflight) memory(ctx context.Context) error {
	const allCells, fields = -1, 4
	stats, _, err := p.NodeGetMemoryStats(fields, allCells, 0)
	if err != nil {
		return err
	}
	sizes := map[string]plan.Size{}
	for _, stat := range stats {
		sizes[stat.Field] = plan.SizeOf(stat.Value << 10)
	}
	p.Problems = append(p.Problems, p.needs.CheckMemory(ctx, p.host, sizes["total"], sizes["free"]+sizes["buffers"]+sizes["cached"])...)
	return nil
}

func (p *preflight) pools(ctx context.Context) error {
	at := p.host.Path().Key("storage")
	for name := range plan.Sorted(p.needs.MoreSpace()) {
		pool, err := p.findPool(name)
		if pool == nil {
			if err != nil {
				return err
			}
			continue
		} else if err != nil {
			p.Add(at, err.Error()+".", "Start it, or choose another storage.")
			continue
		}
		text, err := p.StoragePoolGetXMLDesc(*pool, 0)
		var definition libvirtxml.StoragePool
		if err == nil {
			err = definition.Unmarshal(text)
		}
		if err != nil {
			return err
		}
		if !slices.Contains(filePools, definition.Type) {
			p.Add(at, fmt.Sprintf("pool %s is of type %s, which holds no qcow2 files.", name, definition.Type), "Choose a pool of type dir, or a new name.")
			continue
		}
		p.Problems = append(p.Problems, p.needs.CheckSpace(ctx, p.host, name, plan.SizeOf(definition.Available.Value), true)...)
	}
	return nil
}

func (p *preflight) names(context.Context) error {
	for _, need := range p.needs.Machines {
		dom, err := p.findDomain(need.Name)
		if err != nil {
			return err
		}
		if dom != nil && !dom.ours {
			p.Add(need.Path, fmt.Sprintf("%s has a domain named %s that this stack didn't make.", p.host.Name, need.Name), need.Rename()+", or remove that domain.")
		}
	}
	return nil
}

func (p *preflight) natNetworks(ctx context.Context) error {
	if len(p.needs.Networks) == 0 {
		return nil
	}
	handles, _, err := p.ConnectListAllNetworks(1, 0)
	for _, handle := range handles {
		other, err := p.describeNetwork(handle)
		if err != nil {
			return err
		}
		for _, wanted := range p.needs.Networks {
			switch {
			case other.ours:
			case other.Name == wanted.Name:
				p.Add(wanted.Path(), fmt.Sprintf("%s has a network named %s that this stack didn't make.", p.host.Name, wanted.Name),
					"Choose another name. To use that network, set bridge to its bridge and gateway to its address.")
			case slices.ContainsFunc(subnetsOf(other.Network), wanted.CIDR.Overlaps):
				p.Add(wanted.Path().Key("cidr"), fmt.Sprintf("%s overlaps libvirt's network %s.", wanted.CIDR, other.Name), "Choose another subnet.")
			}
		}
	}
	if !isLocal(p.host) {
		progress.Warn(ctx, "%s: a NAT network is reachable only from its host, and this computer must reach the machines. Use a bridge, or route to it.", p.needs.Networks[0].Path())
	}
	return err
}

func subnetsOf(n libvirtxml.Network) []netip.Prefix {
	var subnets []netip.Prefix
	for _, ip := range n.IPs {
		bits := int(ip.Prefix)
		if ip.Netmask != "" {
			bits, _ = net.IPMask(net.ParseIP(ip.Netmask).To4()).Size()
		}
		if address, err := netip.ParseAddr(ip.Address); err == nil && bits > 0 {
			subnets = append(subnets, netip.PrefixFrom(address, bits))
		}
	}
	return subnets
}

func (p *preflight) bridges(context.Context) error {
	for _, network := range p.needs.Bridged() {
		// Any other error means that this libvirt was built without its interface driver, and can't tell.
		if _, err := p.InterfaceLookupByName(network.Bridge); isCode(err, virt.ErrNoInterface) {
			p.Add(network.Path().Key("bridge"), fmt.Sprintf("%s has no bridge %s.", p.host.Name, network.Bridge), "Make it there, or remove bridge to get a NAT network.")
		}
	}
	return nil
}
