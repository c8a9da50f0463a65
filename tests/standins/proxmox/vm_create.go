package proxmox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func (c *call) createVM() (any, error) {
	id, options := c.params.number("vmid"), maps.Clone(c.params)
	pool, start, storage := options.take("pool"), isTrue(options.take("start")), options.take("storage")
	delete(options, "vmid")
	delete(options, "node")

	if err := c.poolExists(pool); err != nil {
		return nil, err
	}
	if storage != "" && !c.may("/storage/"+storage, "Datastore.AllocateSpace") {
		return nil, denied("/storage/"+storage, "Datastore.AllocateSpace")
	}
	if err := c.needOnVM(id, pool, "VM.PowerMgmt"); start && err != nil {
		return nil, err
	}
	if c.needOnVM(id, pool, "VM.Allocate") != nil {
		return nil, errDenied
	}
	if err := c.vet(options, id, pool); err != nil {
		return nil, err
	}

	var v *vm
	err := c.holding(c.configLock(id), func() (err error) {
		v, err = c.claim(id, "create")
		return err
	})
	if err != nil {
		return nil, die("unable to create VM %d - %v", id, err)
	}
	return c.fork("qmcreate", id, func(c *call) error {
		if err := c.holdingBriefly(c.configLock(id), func() error { return c.build(v, options, pool) }); err != nil {
			delete(c.vms, id)
			return err
		}
		if start {
			// The start is a task of its own, whose failure is not the create's.
			c.logf("Execute autostart")
			_, _ = c.startVM()
		}
		return nil
	}), nil
}

// build gives a claimed VM its config. A failure to join the pool comes after the cleanup, so it leaves the disks.
func (c *call) build(v *vm, config values, pool string) error {
	created, err := c.createDrives(v, config)
	if err == nil && config.has("tags") && c.opts.Version == V9 {
		// The VM isn't in its pool yet, so the pool's grants don't count.
		err = c.need(v.aclPath(), "VM.Config.Options")
		config["tags"] = normaliseTags(config["tags"])
	}
	if err != nil {
		c.freeAll(created)
		return die("unable to create VM %d - %v", v.id, err)
	}
	config["boot"] = cmp.Or(config["boot"], printBootOrder(defaultBootOrder(config)))
	config["smbios1"] = cmp.Or(config["smbios1"], "uuid="+newUUID())
	config["vmgenid"] = newUUID()
	config["meta"] = fmt.Sprint("creation-qemu=9.2.0,ctime=", time.Now().Unix())
	v.config = config
	if v.isTemplate() {
		v.freezeDisks()
	}
	return c.joinPool(v, pool)
}

func (c *call) createDrives(v *vm, config values) (created []*volume, err error) {
	for _, option := range config.drives() {
		var vol *volume
		if config[option], vol, err = c.createDrive(v, option, config.drive(option)); err != nil {
			return created, err
		}
		if vol != nil {
			created = append(created, vol)
		}
	}
	return created, nil
}

// defaultBootOrder is the first disk, the first CD-ROM and the first network card.
func defaultBootOrder(config values) []string {
	var disk, cdrom, nic string
	for _, bus := range []string{"ide", "scsi", "virtio", "sata", "net"} {
		for n := range slots[bus] {
			switch option := fmt.Sprint(bus, n); {
			case !config.has(option):
			case bus == "net":
				nic = cmp.Or(nic, option)
			case config.drive(option).isCDROM():
				cdrom = cmp.Or(cdrom, option)
			default:
				disk = cmp.Or(disk, option)
			}
		}
	}
	return without([]string{disk, cdrom, nic}, "")
}

// AddVM makes a guest as someone else would: a template, or a VM or container that isn't the product's.
func (s *Simulator) AddVM(existing ExistingVM) error {
	err := s.asRoot(existing.Node, func(c *call) error {
		config := values{}
		maps.Copy(config, existing.Config)
		if existing.Container {
			return c.addContainer(existing, config)
		}
		if existing.Template {
			config["template"] = "1"
		}
		if err := cmp.Or(badParams(allVMOptions.check(config)), c.poolExists(existing.Pool)); err != nil {
			return err
		}
		if err := c.vet(config, existing.ID, ""); err != nil {
			return err
		}
		v, err := c.claim(existing.ID, "create")
		if err != nil {
			return err
		}
		if err := c.build(v, config, existing.Pool); err != nil {
			delete(c.vms, v.id)
			return err
		}
		v.created = time.Time{}
		if order := defaultBootOrder(config); len(order) > 0 {
			if vol := v.node.volume(config.drive(order[0]).file()); vol != nil && vol.content == "images" {
				vol.bootable = true
			}
		}
		if existing.Running {
			v.run = &run{started: time.Now(), guest: newLightGuest(nil, config.hasAgent()), attached: map[string]*volume{}}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("add VM %d: %w", existing.ID, err)
	}
	return nil
}

func (c *call) makeTemplate() (any, error) {
	return c.forkEditing("qmtemplate", func(_ *call, v *vm) error {
		if v.isTemplate() {
			return die("you can't convert a template to a template")
		}
		if v.run != nil {
			return die("you can't convert a VM to template if VM is running")
		}
		v.config["template"] = "1"
		v.freezeDisks()
		return nil
	})
}

// freezeDisks turns a template's disks into base images, where the storage has such a thing.
func (v *vm) freezeDisks() {
	for _, option := range v.config.drives() {
		d := v.config.drive(option)
		if vol := v.node.volume(d.file()); vol != nil && !d.isCDROM() && vol.store.Type != "lvm" {
			vol.rename(strings.Replace(vol.name, "vm-", "base-", 1), vol.owner)
			v.config[option] = d.on(vol)
		}
	}
}

func (c *call) destroyVM() (any, error) {
	v, err := c.vm()
	if err != nil {
		return nil, err
	}
	if err := v.destroyable(); err != nil {
		return nil, err
	}
	return c.forkEditing("qmdestroy", (*call).destroy)
}

func (v *vm) destroyable() error {
	if err := v.unprotected("can't remove %s %d", v.kind.noun, v.id); err != nil {
		return err
	}
	if v.run != nil && v.kind == lxc {
		return die("unable to destroy CT %d - container is running", v.id)
	}
	if v.run != nil {
		return die("VM %d is running - destroy failed", v.id)
	}
	return nil
}

func (c *call) destroy(v *vm) error {
	if err := v.destroyable(); err != nil {
		return err
	}
	for _, vol := range v.ownedVolumes() {
		if vol.hasLinkedClones() {
			return die("base volume '%s' is still in use by linked cloned", vol.id())
		}
	}
	// A container's disk that can't be erased fails the task. A VM's is only warned of.
	if root := v.rootVolume(); root != nil {
		if err := c.free(root); err != nil {
			return err
		}
	}
	c.freeAll(v.ownedVolumes())
	if c.params.flag("destroy-unreferenced-disks") {
		for _, st := range v.node.stores {
			c.freeAll(slices.DeleteFunc(st.list(), func(vol *volume) bool { return vol.owner != v.id }))
		}
	}
	// A timeout here leaves a lock that only root can remove, so none is injected.
	c.doomedLock = 0
	v.config = values{"lock": "destroyed"}
	return c.holding(userConfigLock, func() error {
		c.dropGrants(v.aclPath())
		delete(c.vms, v.id)
		return nil
	})
}
