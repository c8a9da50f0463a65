package proxmox

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

func (c *call) resizeDisk() (any, error) {
	return c.forkEditing("resize", func(c *call, v *vm) error {
		option := c.params["disk"]
		d, vol, err := v.disk(option)
		if err != nil {
			return err
		}
		if err := c.need(vol.store.aclPath(), "Datastore.AllocateSpace"); err != nil {
			return err
		}
		amount, relative := strings.CutPrefix(c.params["size"], "+")
		size := parseSize(amount, 1)
		if relative {
			size += vol.size
		}
		if size < vol.size {
			return die("shrinking disks is not supported")
		}
		if size == vol.size {
			return nil
		}
		if err := vol.store.fits(size - vol.size); err != nil {
			return err
		}
		vol.size = vol.store.roundUp(size)
		d.values["size"] = formatSize(size)
		v.config[option] = d.String()
		if v.run == nil || v.run.guest == nil || option == v.run.bootDrive || v.run.attached[option] != vol {
			return nil
		}
		if err := os.Truncate(vol.dataPath(), vol.size); err != nil {
			return err
		}
		return v.run.guest.RescanDisk(vol.dataPath())
	})
}

// disk finds a drive that is a disk, attached or unused.
func (v *vm) disk(option string) (drive, *volume, error) {
	d := v.config.drive(option)
	vol := v.node.volume(d.file())
	switch {
	case !v.config.has(option):
		return d, nil, die("disk '%s' does not exist", option)
	case d.isCDROM():
		return d, nil, die("you can't resize or move a cdrom")
	case vol == nil:
		return d, nil, die("volume '%s' does not exist", d.file())
	}
	return d, vol, nil
}

func (c *call) moveDisk() (any, error) {
	switch {
	case c.params.has("storage") == c.params.has("target-vmid"):
		const either = "either set 'storage' or 'target-vmid', but not both"
		return nil, badParams(map[string]string{"storage": either, "target-vmid": either})
	case c.params.has("storage"):
		if err := c.vetTarget(c.params["storage"]); err != nil {
			return nil, err
		}
		return c.forkEditing("qmmove", (*call).moveToStorage)
	case c.params["target-vmid"] == c.params["vmid"]:
		return nil, badParam("target-vmid", "must be different than source VMID to reassign disk")
	}
	if err := c.needOnVM(c.params.number("target-vmid"), "", "VM.Config.Disk"); err != nil {
		return nil, err
	}
	source, err := c.vm()
	if err != nil {
		return nil, err
	}
	_, vol, err := c.vetReassignment(source)
	if err != nil {
		return nil, err
	}
	if err := c.need(vol.store.aclPath(), "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	id := c.params["vmid"] + "-" + c.params["disk"] + ">" + c.params["target-vmid"] + "-" + c.targetSlot()
	return c.fork("qmmove", id, func(c *call) error {
		return c.editing(func(source *vm) error {
			return c.holding(c.configLock(c.params.number("target-vmid")), func() error { return c.reassign(source) })
		})
	}), nil
}

func (c *call) targetSlot() string { return cmp.Or(c.params["target-disk"], c.params["disk"]) }

func (c *call) vetReassignment(source *vm) (*vm, *volume, error) {
	option, target := c.params["disk"], c.vms[c.params.number("target-vmid")]
	_, vol, err := source.disk(option)
	switch {
	case target == nil:
		err = die("could not find target VM %s", c.params["target-vmid"])
	case target.node != source.node:
		err = die("Both VMs need to be on the same node (%s != %s)", source.node.Name, target.node.Name)
	case source.isTemplate() || target.isTemplate():
		err = die("Can't move disks from or to template VMs")
	case err != nil:
	case target.config.has(c.targetSlot()):
		err = die("Target disk key '%s' is already in use for VM '%d'", c.targetSlot(), target.id)
	case source.run != nil && !isUnused(option):
		err = die("Cannot move disk to another VM while the source VM is running - detach first")
	case !isUnused(c.targetSlot()) && (values{c.targetSlot(): source.config[option]}).drive(c.targetSlot()).values == nil:
		err = die("failed to parse source disk for target disk format")
	default:
		err = cmp.Or(source.editable(c.params["digest"]), target.editable(c.params["target-digest"]))
	}
	return target, vol, err
}

func (c *call) reassign(source *vm) error {
	target, vol, err := c.vetReassignment(source)
	if err != nil {
		return err
	}
	option, slot, st := c.params["disk"], c.targetSlot(), vol.store
	err = c.holding(st.lock(), func() error {
		name := st.diskName(target.id, st.freeFile(target.id, vol.format))
		if vol.base != nil && st.Type != "lvmthin" {
			name = vol.base.name + "/" + name
		}
		vol.rename(name, target.id)
		return nil
	})
	if err != nil {
		return err
	}
	d := source.config.drive(option)
	delete(source.config, option)
	if order := source.config.bootOrder(); slices.Contains(order, option) {
		source.config["boot"] = printBootOrder(without(order, option))
	}
	if isUnused(slot) {
		target.config[slot] = vol.id()
		return nil
	}
	// From here on it is an ordinary update, whose refusal leaves the renamed volume in no config.
	set := values{slot: d.on(vol)}
	if err := c.vet(set, target.id, ""); err != nil {
		return err
	}
	return c.apply(target, update{set: set})
}

// moveToStorage hands the bytes over rather than copying them, so that a running guest notices nothing.
func (c *call) moveToStorage(v *vm) error {
	option := c.params["disk"]
	d, old, err := v.disk(option)
	if err != nil {
		return err
	}
	st, err := c.store(c.node, c.params["storage"])
	if err != nil {
		return err
	}
	if st == old.store && cmp.Or(c.params["format"], old.format) == old.format {
		return die("you can't move to the same storage with same format")
	}
	vol, err := c.allocate(st, allocation{owner: v.id, size: old.size, format: c.params["format"]})
	if err != nil {
		return die("storage migration failed: %v", err)
	}
	vol.dir, old.dir, vol.bootable, vol.provisioned = old.dir, vol.dir, old.bootable, old.provisioned
	if v.run != nil && v.run.attached[option] == old {
		v.run.attached[option] = vol
	}
	if v.config[option] = d.on(vol); isUnused(option) {
		v.config[option] = vol.id()
	}
	if c.params.flag("delete") {
		c.freeAll([]*volume{old})
	} else {
		c.setAside(v, drive{values{"file": old.id()}})
	}
	return nil
}
