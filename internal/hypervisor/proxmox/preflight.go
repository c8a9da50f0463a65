package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pve "github.com/luthermonson/go-proxmox"
	"golang.org/x/mod/semver"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// oldestRelease is the first that imports a disk image with nothing but a token.
const oldestRelease = "8.4"

type preflight struct {
	*Driver
	spec.Problems
	needs hypervisor.Needs
	at    spec.Path
	// release is the host's, as v9.2.
	release string
}

// Preflight reports all that would keep the host from meeting the needs.
func (d *Driver) Preflight(ctx context.Context, needs hypervisor.Needs) spec.Problems {
	p := &preflight{Driver: d, needs: needs, at: d.host.Path().Key("proxmox")}
	report := func(err error) {
		what, fix := d.explain(err)
		p.Add(p.at, what, cmp.Or(fix, "Check that the host is up, and that this computer reaches "+d.endpoint+"."))
	}
	// Nothing else can be asked of a host that isn't there.
	if found, err := p.versionAndNode(ctx); err != nil || !found {
		if err != nil {
			report(err)
		}
		return p.Problems
	}
	for _, check := range []func(context.Context) error{p.privileges, p.capacity, p.storage, p.bridges, p.namesAndIDs, p.templates, p.containers, p.pool} {
		// A refusal has been reported with the privileges.
		if err := check(ctx); err != nil && (!pve.IsForbidden(err) || len(p.Problems) == 0) {
			report(err)
		}
	}
	return p.Problems
}

func (p *preflight) versionAndNode(ctx context.Context) (found bool, _ error) {
	version, err := get[struct{ Release string }](ctx, p.Driver, "/version", nil)
	if err != nil {
		return false, err
	}
	if p.release = "v" + version.Release; semver.Compare(p.release, "v"+oldestRelease) < 0 {
		p.Add(p.at, "the host runs Proxmox VE "+version.Release+".", "Upgrade it to "+oldestRelease+" or later.")
	}
	nodes, err := get[[]struct{ Node string }](ctx, p.Driver, "/nodes", nil)
	var names []string
	for _, node := range nodes {
		names = append(names, node.Node)
	}
	if found = slices.Contains(names, p.node); err == nil && !found {
		p.Add(p.at.Key("node"), fmt.Sprintf("%s has no node %s.", p.endpoint, p.node), "Its nodes are "+strings.Join(slices.Sorted(slices.Values(names)), ", ")+".")
	}
	return found, err
}

func (p *preflight) privileges(ctx context.Context) error {
	needed := map[string][]string{"/vms": vmPrivileges, "/nodes/" + p.node: nodePrivileges, "/storage/" + p.host.Proxmox.ImageStorage: storagePrivileges}
	for storage := range p.needs.MoreSpace() {
		needed["/storage/"+storage] = storagePrivileges
	}
	for _, need := range p.needs.Machines {
		if file, isNamed := namedFile(need); isNamed {
			needed["/storage/"+file.storage()] = storagePrivileges
		}
	}
	if pool := p.host.Proxmox.Pool; pool != "" {
		needed["/pool/"+pool] = poolPrivileges
	}
	for _, network := range p.needs.Bridged() {
		// A VNet of the SDN lies in a zone of its own. The bridge check shows whether the token may use it.
		if strings.HasPrefix(network.Bridge, "vmbr") {
			path := "/sdn/zones/localnetwork/" + network.Bridge
			if network.VLAN != 0 {
				path += fmt.Sprint("/", network.VLAN)
			}
			needed[path] = networkPrivileges
		}
	}
	var lacks []string
	for path, privileges := range plan.Sorted(needed) {
		missing, err := p.missing(ctx, path, privileges)
		if err != nil {
			return err
		} else if len(missing) > 0 {
			lacks = append(lacks, strings.Join(missing, ", ")+" on "+path)
		}
	}
	if len(lacks) > 0 {
		p.Add(p.at.Key("token"), fmt.Sprintf("%s lacks %s.", p.tokenID, strings.Join(lacks, "; ")), p.grantLines())
	}
	return nil
}

func (p *preflight) capacity(ctx context.Context) error {
	status, err := get[struct {
		Memory  struct{ Total, Used text }
		CPUInfo struct{ CPUs text }
	}](ctx, p.Driver, "/nodes/"+p.node+"/status", nil)
	if err != nil {
		return err
	}
	total, cpus := status.Memory.Total.int(), int(status.CPUInfo.CPUs.int())
	p.Problems = append(p.Problems, p.needs.CheckMemory(ctx, p.host, plan.SizeOf(total), plan.SizeOf(total-status.Memory.Used.int()))...)
	for _, need := range p.needs.Machines {
		if need.Container == nil && need.Hardware.MaxCPUs > cpus {
			p.Add(need.Path.Key("cpus"), fmt.Sprintf("Proxmox starts no VM with %d CPUs on %s, which has %d.", need.Hardware.MaxCPUs, p.node, cpus), fmt.Sprintf("Give at most %d.", cpus))
		}
	}
	return nil
}

func (p *preflight) bridges(ctx context.Context) error {
	list, err := get[[]struct {
		Iface string
		MTU   text
	}](ctx, p.Driver, "/nodes/"+p.node+"/network", params{"type": "any_bridge"})
	if err != nil {
		return err
	}
	mtus := map[string]int{}
	for _, bridge := range list {
		mtus[bridge.Iface] = cmp.Or(int(bridge.MTU.int()), 1500)
	}
	for _, network := range p.needs.Bridged() {
		if mtu, exists := mtus[network.Bridge]; !exists {
			p.Add(network.Path().Key("bridge"), fmt.Sprintf("the token sees no bridge %s on %s.", network.Bridge, p.node),
				"It sees: "+cmp.Or(strings.Join(slices.Sorted(maps.Keys(mtus)), ", "), "none")+".")
		} else if network.MTU > mtu {
			p.Add(network.Path().Key("mtu"), fmt.Sprintf("%d is more than the MTU of %s on %s, %d.", network.MTU, network.Bridge, p.node, mtu), "Raise the bridge's MTU, or lower this.")
		}
	}
	return nil
}

func (p *preflight) namesAndIDs(ctx context.Context) error {
	guests, err := p.guests(ctx)
	if err != nil {
		return err
	}
	byName, byID := map[string]listed{}, map[int]listed{}
	for _, g := range guests {
		byName[g.Name], byID[g.VMID] = g, g
	}
	isForeign := func(g listed, machine string) (bool, error) {
		v, err := p.read(ctx, g.place())
		return v != nil && v.mark.machine != machine, err
	}
	for _, need := range p.needs.Machines {
		if need.Before != nil {
			continue
		}
		if g, taken := byName[shownName(need.Machine)]; taken {
			if foreign, err := isForeign(g, need.Name); err != nil {
				return err
			} else if foreign {
				p.Add(need.Path, fmt.Sprintf("guest %d on %s is named %s, and this stack didn't make it.", g.VMID, g.Node, g.Name), need.Rename()+", or rename that guest.")
			}
		}
		if need.VMID == 0 {
			continue
		}
		usable, err := p.isFree(ctx, need.VMID)
		if g, visible := byID[need.VMID]; err == nil && visible {
			var foreign bool
			foreign, err = isForeign(g, need.Name)
			usable = !foreign
		}
		if err != nil {
			return err
		} else if !usable {
			p.Add(need.IDPath(), fmt.Sprintf("VM id %d, for %s, belongs to another guest.", need.VMID, need.Name), "Choose ids that are free.")
		}
	}
	return nil
}

// containers checks what Proxmox asks of a privileged container.
func (p *preflight) containers(ctx context.Context) error {
	for _, need := range p.needs.Machines {
		if need.Container == nil || !need.Container.Privileged {
			continue
		}
		if need.Container.Nesting {
			p.Add(need.Path.Key("nesting"), "Proxmox lets no token turn on nesting in a privileged container.", "Set it to false, or make the container unprivileged.")
		}
		if need.Before != nil || semver.Compare(p.release, "v9") < 0 {
			continue
		}
		if missing, err := p.missing(ctx, "/", []string{"Sys.Modify"}); err != nil {
			return err
		} else if len(missing) > 0 {
			p.Add(need.Path, fmt.Sprintf("%s lacks Sys.Modify on /, without which Proxmox VE 9 makes no privileged container.", p.tokenID),
				"Make the container unprivileged, or grant that.\n"+p.grantRole("K3svmPrivileged", missing))
		}
	}
	return nil
}

func (p *preflight) pool(ctx context.Context) error {
	name := p.host.Proxmox.Pool
	if name == "" {
		return nil
	}
	pools, err := get[[]struct{ PoolID string }](ctx, p.Driver, "/pools", nil)
	if err == nil && !slices.Contains(pools, struct{ PoolID string }{name}) {
		p.Add(p.at.Key("pool"), fmt.Sprintf("the token sees no resource pool %s.", name), fmt.Sprintf("Run `pveum pool add %s` on the host.", name))
	}
	return err
}
