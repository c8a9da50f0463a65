package proxmox

import (
	"cmp"
	"maps"
	"strings"
)

func (c *call) mayClone() error {
	if err := c.need("/vms/"+c.params["vmid"], "VM.Clone"); err != nil {
		return err
	}
	if c.needOnVM(c.params.number("newid"), c.params["pool"], "VM.Allocate") != nil {
		return errDenied
	}
	return nil
}

// cloneVM checks twice, as Proxmox does: the new id is claimed only inside the task.
func (c *call) cloneVM() (any, error) {
	if _, _, err := c.vetClone(); err != nil {
		return nil, err
	}
	return c.fork("qmclone", c.params["vmid"], func(c *call) error {
		return c.holdingBriefly(c.configLock(c.params.number("newid")), func() error {
			source, target, err := c.vetClone()
			if err != nil {
				return err
			}
			return c.clone(source, target)
		})
	}), nil
}

func (c *call) isFullClone(source *vm) bool {
	return c.params.flag("full") || !c.params.has("full") && !source.isTemplate()
}

func (c *call) vetClone() (source *vm, target *node, err error) {
	if source, err = c.vm(); err != nil {
		return nil, nil, err
	}
	if target, err = c.findNode(cmp.Or(c.params["target"], c.node.Name)); err != nil {
		return nil, nil, die("no such cluster node '%s'", c.params["target"])
	}
	if err := cmp.Or(c.poolExists(c.params["pool"]), source.editable(""), c.vetCloneStorage(source, target)); err != nil {
		return nil, nil, err
	}
	for _, option := range sortedKeys(source.config) {
		if isNIC(option) {
			err = cmp.Or(err, c.needBridge(source.config.parsed(option, nicKeys)))
		} else if isDrive(option) {
			err = cmp.Or(err, c.vetCloneDrive(source, option, target))
		}
	}
	if id := c.params.number("newid"); c.vms[id] != nil {
		err = cmp.Or(err, die("unable to create VM %d: config file already exists", id))
	}
	return source, target, err
}

func (c *call) vetCloneStorage(source *vm, target *node) error {
	for _, name := range []string{"storage", "format"} {
		if c.params.has(name) && !c.isFullClone(source) {
			return die("parameter '%s' not allowed for linked clones", name)
		}
	}
	if !c.params.has("storage") {
		return nil
	}
	st, err := c.store(target, c.params["storage"])
	if err == nil && target != c.node && !st.Shared {
		return die("can't clone to non-shared storage '%s'", st.Name)
	}
	return err
}

func (c *call) vetCloneDrive(source *vm, option string, target *node) error {
	d := source.config.drive(option)
	if d.isEmpty() {
		return nil
	}
	st, name, err := c.locate(d.file())
	switch {
	case err != nil:
		return err
	case target != c.node && !st.Shared:
		return die("can't clone VM to node '%s' (VM uses local storage)", target.Name)
	case d.isCDROM():
		return nil
	case !c.isFullClone(source) && (!source.isTemplate() || !strings.Contains(name.name, "base-")):
		return die("Linked clone feature is not supported for '%s' (%s)", d.file(), option)
	default:
		return c.need("/storage/"+cmp.Or(c.params["storage"], st.Name), "Datastore.AllocateSpace")
	}
}

func (c *call) clone(source *vm, target *node) error {
	v, err := c.claim(c.params.number("newid"), "clone")
	if err != nil {
		return err
	}
	config := c.clonedConfig(source)
	// All but the drives is written at once, so the name shows while the disks are copied.
	maps.Copy(v.config, config)
	maps.DeleteFunc(v.config, func(option, _ string) bool { return isDrive(option) })

	created, err := c.cloneDrives(v, config, c.isFullClone(source))
	if err == nil {
		v.config, v.node = config, target
		err = c.joinPool(v, c.params["pool"])
	}
	if err != nil {
		c.freeAll(created)
		delete(c.vms, v.id)
		return die("clone failed: %v", err)
	}
	return nil
}

func (c *call) clonedConfig(source *vm) values {
	config := maps.Clone(source.config)
	for option := range config {
		if isUnused(option) || option == "template" {
			delete(config, option)
		} else if isNIC(option) {
			nic := config.parsed(option, nicKeys)
			delete(nic, "macaddr")
			config[option] = printNIC(nic)
		}
	}
	config["name"] = cmp.Or(c.params["name"], "Copy-of-VM-"+cmp.Or(config["name"], c.params["vmid"]))
	if description := strings.TrimRight(c.params["description"], " \t\r\n"); description != "" {
		config["description"] = description
	}
	config["smbios1"], config["vmgenid"] = "uuid="+newUUID(), newUUID()
	return config
}

func (c *call) cloneDrives(v *vm, config values, full bool) (created []*volume, err error) {
	for _, option := range config.drives() {
		d := config.drive(option)
		if d.isCDROM() && !d.isCloudInit() {
			continue
		}
		source := c.node.volume(d.file())
		if source == nil {
			return created, die("volume '%s' does not exist", d.file())
		}
		st, err := c.store(c.node, cmp.Or(c.params["storage"], source.store.Name))
		if err != nil {
			return created, err
		}
		want := allocation{owner: v.id, size: source.size, source: source, linked: !full}
		if st.hasFiles() {
			want.format = cmp.Or(c.params["format"], source.format)
		}
		if d.isCloudInit() {
			want = cloudInitDisk(st, v.id)
		}
		c.logf("create clone of drive %s (%s)", option, source.id())
		vol, err := c.allocate(st, want)
		if err != nil {
			return created, err
		}
		config[option], created = d.on(vol), append(created, vol)
	}
	return created, nil
}
