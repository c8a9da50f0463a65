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
	for _, check := range []func(context.Context) error{p.privileges, p.capacity, p.storage, p.bridges, p.namesAndIDs, p.templates, p.pool} {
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
	if semver.Compare("v"+version.Release, "v"+oldestRelease) < 0 {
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
		if need.Hardware.MaxCPUs > cpus {
			p.Add(need.Path.Key("cpus"), fmt.Sprintf("Proxmox starts no VM with %d CPUs on %s, which has %d.", need.Hardware.MaxCPUs, p.node, cpus), fmt.Sprintf("Give at most %d.", cpus))
		}
	}
	return nil
}

func (p *preflight) storage(ctx context.Context) error {
	storages, err := p.storages(ctx, p.node)
	if err != nil {
		return err
	}
	usable := func(at spec.Path, name string, contents ...string) bool {
		s, exists := storages[name]
		has := strings.Split(s.Content, ",")
		lacks := slices.DeleteFunc(contents, func(content string) bool { return slices.Contains(has, content) })
		switch {
		case !exists:
			p.Add(at, fmt.Sprintf("the token sees no storage %s on %s.", name, p.node), "It sees: "+cmp.Or(strings.Join(slices.Sorted(maps.Keys(storages)), ", "), "none")+".")
		case s.Active != "1":
			p.Add(at, fmt.Sprintf("storage %s is not active on %s.", name, p.node), "Enable it, or choose another.")
		case len(lacks) > 0:
			p.Add(at, fmt.Sprintf("storage %s doesn't take the content type %s.", name, strings.Join(lacks, " or ")),
				fmt.Sprintf("Choose another, or run this on the host:\n  pvesm set %s --content %s", name, strings.Join(append(has, lacks...), ",")))
		default:
			return true
		}
		return false
	}
	files := []string{"iso"}
	if slices.ContainsFunc(p.needs.Machines, func(n hypervisor.Need) bool { return n.Image.Template == "" }) {
		files = append(files, "import")
	}
	usable(p.at.Key("imageStorage"), p.host.Proxmox.ImageStorage, files...)
	for name := range plan.Sorted(p.needs.MoreSpace()) {
		if s := storages[name]; usable(p.host.Path().Key("storage"), name, "images") {
			p.Problems = append(p.Problems, p.needs.CheckSpace(ctx, p.host, name, plan.SizeOf(s.Avail.int()), s.Type != "lvm")...)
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
		if g.Type != "qemu" {
			return true, nil
		}
		v, err := p.read(ctx, g.place())
		return v != nil && v.mark.machine != machine, err
	}
	for _, need := range p.needs.Machines {
		if need.Before != nil {
			continue
		}
		if g, taken := byName[need.Name]; taken {
			if foreign, err := isForeign(g, need.Name); err != nil {
				return err
			} else if foreign {
				p.Add(need.Path, fmt.Sprintf("guest %d on %s is named %s, and this stack didn't make it.", g.VMID, g.Node, need.Name), "Set another namePrefix, or rename that guest.")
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
			p.Add(need.Path.Key("firstVmId"), fmt.Sprintf("VM id %d, for %s, belongs to another guest.", need.VMID, need.Name), "Choose ids that are free.")
		}
	}
	return nil
}

func (p *preflight) templates(ctx context.Context) error {
	checked := map[spec.Path]bool{}
	for _, need := range p.needs.Machines {
		if need.Image.Template == "" || checked[need.Path] || need.Before != nil && need.Before.Image == need.Image {
			continue
		}
		checked[need.Path] = true
		found, err := p.findTemplate(ctx, need.Image.Template)
		if err != nil {
			p.Add(need.ImagePath.Key("template"), err.Error()+".", "Give the name or id of one template, as `qm list` shows it.")
			continue
		}
		template, err := p.read(ctx, found.place())
		if err != nil || template == nil {
			return err
		}
		storages, err := p.storages(ctx, found.Node)
		if err != nil {
			return err
		}
		p.checkTemplate(need, template, storages)
	}
	return nil
}

func (p *preflight) checkTemplate(need hypervisor.Need, template *vm, storages map[string]storage) {
	at, disk := need.ImagePath.Key("template"), template.drives()[template.bootSlot()]
	name, _, _ := strings.Cut(disk[""], ":")
	switch size := driveSize(disk); {
	case disk == nil:
		p.Add(at, fmt.Sprintf("template %d has no disk to boot from.", template.id), "Choose another.")
	case template.node != p.node && (storages[name].Shared != "1" || !need.Image.LinkedClone && storages[need.OSDisk.Storage].Shared != "1"):
		p.Add(at, fmt.Sprintf("template %d is on %s, and Proxmox clones to %s only between shared storages.", template.id, template.node, p.node),
			"Keep a template of that name on each node, or give the image by url.")
	case need.Image.LinkedClone && storages[name].Type == "lvm":
		p.Add(need.ImagePath.Key("fullClone"), fmt.Sprintf("storage %s is thick LVM, which has no linked clones.", name), "Set it to true.")
	case need.Before == nil && !need.OSDisk.AtLeast && need.OSDisk.Size < size:
		p.Add(need.Path.Key("osDisk"), fmt.Sprintf("%s is less than the %s of template %d, and a disk can't shrink.", need.OSDisk.Size, size, template.id), "Remove osDisk, or raise it.")
	}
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
