package proxmox

import (
	"cmp"
	"maps"
	"slices"
)

// update is a vetted change of config.
type update struct {
	set            values
	delete, revert []string
	force          bool
}

func (c *call) updateConfig() (any, error) {
	change, err := c.vetUpdate()
	if err != nil {
		return nil, err
	}
	return nil, c.editing(func(v *vm) error { return c.apply(v, change) })
}

func (c *call) updateConfigInTask() (any, error) {
	delay := c.params.number("background_delay")
	delete(c.params, "background_delay")
	change, err := c.vetUpdate()
	if err != nil {
		return nil, err
	}
	return c.linger(c.forkOn(c.node, "qmconfig", c.params["vmid"], func(c *call) error {
		return c.editing(func(v *vm) error { return c.apply(v, change) })
	}), delay)
}

func (c *call) unlinkDisks() (any, error) {
	c.params["delete"] = c.params.take("idlist")
	return c.updateConfig()
}

func (c *call) vetUpdate() (update, error) {
	if err := c.refuseSkipLock(); err != nil {
		return update{}, err
	}
	set := maps.Clone(c.params)
	change := update{set, splitList(set.take("delete")), splitList(set.take("revert")), isTrue(set.take("force"))}
	for _, name := range []string{"node", "vmid", "digest"} {
		delete(set, name)
	}
	if len(set)+len(change.delete)+len(change.revert) == 0 {
		return change, die("no options specified")
	}
	for verb, options := range map[string][]string{"delete": change.delete, "revert": change.revert} {
		for _, option := range options {
			if optionGroup(option) == "" {
				return change, badParam(verb, "unknown option '%s'", option)
			}
			if set.has(option) {
				return change, badParam("delete", "you can't use '-%s' and -%s %[1]s' at the same time", option, verb)
			}
		}
	}
	if err := c.vet(set, c.params.number("vmid"), ""); err != nil {
		return change, err
	}
	v, err := c.vm()
	if err != nil {
		return change, err
	}
	after := v.future()
	maps.Copy(after, set)
	return change, cmp.Or(v.editable(c.params["digest"]), vetBalloon(after))
}

// apply records each change as pending and then makes those that it can. It is not atomic:
// what was recorded before a failure stays.
func (c *call) apply(v *vm, change update) error {
	defer v.dropStaleUnused()
	for _, option := range change.revert {
		if err := c.maySet(v.id, "", v.future(), option); err != nil {
			return err
		}
		c.dropPending(v, option)
	}
	for _, option := range change.delete {
		if err := c.stageDeletion(v, option, change.force); err != nil {
			return err
		}
	}
	// The boot order goes last, when its devices are there.
	for _, option := range append(without(sortedKeys(change.set), "boot"), "boot") {
		if change.set.has(option) {
			if err := c.stage(v, change.set, option); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(v.pending, func(option, value string) bool { return v.config.has(option) && v.config[option] == value })

	if v.run == nil {
		return badParams(c.applyPending(v))
	}
	return badParams(c.hotplug(v, slices.Concat(change.delete, sortedKeys(change.set))))
}

func (c *call) dropPending(v *vm, option string) {
	if isDrive(option) && v.pending.has(option) && v.pending.drive(option).file() != v.config.drive(option).file() {
		c.setAside(v, v.pending.drive(option))
	}
	delete(v.pending, option)
	delete(v.deleting, option)
}

func (c *call) stageDeletion(v *vm, option string, force bool) error {
	current := maps.Clone(v.pending)
	maps.Copy(current, v.config)
	if err := cmp.Or(c.maySet(v.id, "", current, option), c.mayTag(v, option)); err != nil {
		return err
	}
	switch {
	case !current.has(option):
		c.logf("cannot delete '%s' - not set in current configuration!", option)
		return nil
	case isUnused(option):
		if err := v.unprotected("can't remove unused disk '%s'", current[option]); err != nil {
			return err
		}
		if err := c.erase(v, option); err != nil {
			return err
		}
		delete(v.config, option)
		return nil
	case isDrive(option):
		if err := v.unprotected("can't remove drive '%s'", option); err != nil {
			return err
		}
	}
	if order := v.future().bootOrder(); slices.Contains(order, option) {
		v.pending["boot"] = printBootOrder(without(order, option))
	}
	c.dropPending(v, option)
	if v.config.has(option) {
		v.deleting[option] = force
	}
	return nil
}

func (c *call) mayTag(v *vm, option string) error {
	if option != "tags" {
		return nil
	}
	return c.need(v.aclPath(), "VM.Config.Options")
}

func (c *call) stage(v *vm, set values, option string) (err error) {
	if v.config.has(option) {
		err = c.maySet(v.id, "", v.config, option)
	}
	if err = cmp.Or(err, c.mayTag(v, option)); err != nil {
		return err
	}
	value := set[option]
	switch {
	case isDrive(option):
		c.dropPending(v, option)
		if value, _, err = c.createDrive(v, option, set.drive(option)); err != nil {
			return err
		}
		d, order := set.drive(option), v.future().bootOrder()
		if d.isCDROM() && !d.isCloudInit() && len(order) > 0 && !slices.Contains(order, option) {
			v.pending["boot"] = printBootOrder(append(order, option))
		}
	case option == "tags":
		value = normaliseTags(value)
	case option == "boot":
		for _, device := range set.bootOrder() {
			if !v.future().has(device) {
				return die("invalid bootorder: device '%s' does not exist'", device)
			}
		}
	}
	v.pending[option] = value
	delete(v.deleting, option)
	return nil
}
