package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

func (p *preflight) storage(ctx context.Context) error {
	storages, err := p.storages(ctx, p.node)
	if err != nil {
		return err
	}
	var files []string
	disks := map[string][]string{}
	for _, need := range p.needs.Machines {
		files = append(files, storedContents(need.Machine)...)
		disks[need.OSDisk.Storage] = append(disks[need.OSDisk.Storage], map[string]string{qemu: "images", lxc: "rootdir"}[kindOf(need.Machine)])
		for _, disk := range need.Disks {
			disks[disk.Storage] = append(disks[disk.Storage], "images")
		}
	}
	if len(files) > 0 {
		p.usable(storages, p.at.Key("imageStorage"), p.host.Proxmox.ImageStorage, files...)
	}
	for name, contents := range plan.Sorted(disks) {
		if s := storages[name]; p.usable(storages, p.host.Path().Key("storage"), name, contents...) {
			p.Problems = append(p.Problems, p.needs.CheckSpace(ctx, p.host, name, plan.SizeOf(s.Avail.int()), s.Type != "lvm")...)
		}
	}
	for _, need := range p.needs.Machines {
		if err := p.checkNamedFile(ctx, storages, need); err != nil {
			return err
		}
	}
	return nil
}

// storedContents lists what a machine puts on the image storage.
func storedContents(m hypervisor.Machine) []string {
	switch {
	case m.Container != nil && m.Image.Source != "":
		return []string{"vztmpl"}
	case m.Container != nil, m.Image.IsInstaller() && m.Image.ISO == "":
		return nil
	case m.Image.Source != "":
		return []string{"iso", "import"}
	default:
		return []string{"iso"}
	}
}

func (p *preflight) usable(storages map[string]storage, at spec.Path, name string, contents ...string) bool {
	s, exists := storages[name]
	has := strings.Split(s.Content, ",")
	var lacks []string
	for _, content := range contents {
		if !slices.Contains(has, content) && !slices.Contains(lacks, content) {
			lacks = append(lacks, content)
		}
	}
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

// namedFile is the ISO or container template that a machine names by its volume id. A container that exists needs its own no more.
func namedFile(need hypervisor.Need) (file volume, isNamed bool) {
	file.VolID = need.Image.StoredISO
	if need.Container != nil && (need.Before == nil || need.Before.Image != need.Image) {
		file.VolID = need.Image.Template
	}
	return file, file.VolID != ""
}

func (p *preflight) checkNamedFile(ctx context.Context, storages map[string]storage, need hypervisor.Need) error {
	at, content := need.ImagePath.Key("iso"), "iso"
	if need.Container != nil {
		at, content = need.ImagePath.Key("template"), "vztmpl"
		if need.Image.Source != "" && archiveExtension(need.Image.Source) == "" {
			p.Add(need.ImagePath, errNoArchive.Error()+".", "Give an archive of a container's root.")
		}
	}
	file, isNamed := namedFile(need)
	if !isNamed || !p.usable(storages, at, file.storage(), content) {
		return nil
	}
	if has, err := p.hasFile(ctx, p.node, content, file.VolID); err != nil || has {
		return err
	}
	if need.Container == nil {
		p.Add(at, fmt.Sprintf("%s has no %s.", p.node, file.VolID), "Upload it there, or give the ISO by URL or path.")
		return nil
	}
	offers, err := get[[]struct{ Template string }](ctx, p.Driver, "/nodes/"+p.node+"/aplinfo", nil)
	if err != nil {
		return err
	}
	// Proxmox offers only a system's latest build, whose name differs after the underscore.
	system, _, _ := strings.Cut(file.file(), "_")
	fix := "Run `pveam update` on the host, and choose one that `pveam available` lists."
	for _, offer := range offers {
		if offer.Template == file.file() {
			return nil
		} else if strings.HasPrefix(offer.Template, system+"_") {
			fix = fmt.Sprintf("It offers %s:vztmpl/%s.", file.storage(), offer.Template)
		}
	}
	p.Add(at, fmt.Sprintf("%s has no %s, and Proxmox doesn't offer it for download.", p.node, file.VolID), fix)
	return nil
}

func (p *preflight) templates(ctx context.Context) error {
	checked := map[spec.Path]bool{}
	for _, need := range p.needs.Machines {
		if need.Image.Template == "" || need.Container != nil || checked[need.Path] || need.Before != nil && need.Before.Image == need.Image {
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
