package proxmox

import (
	"cmp"
	"errors"
	"slices"
)

var (
	// immediate options don't touch the running machine. So don't the cloud-init ones.
	immediate = []string{"name", "description", "tags", "onboot", "protection", "startup", "shares", "cpulimit", "cpuunits", "tablet"}
	// coldDriveKeys can't change on a running VM.
	coldDriveKeys = []string{"aio", "cache", "discard", "iothread", "ssd", "ro"}

	errWaits = errors.New("it waits for a restart")
)

func (v *vm) pendingOptions() []string {
	return append(sortedKeys(v.deleting), sortedKeys(v.pending)...)
}

// applyPending makes every pending change of a stopped VM, and returns the failures by option.
func (c *call) applyPending(v *vm) map[string]string {
	failures := map[string]string{}
	for _, option := range v.pendingOptions() {
		if err := c.commit(v, option); err != nil {
			failures[option] = "unable to apply pending change - " + err.Error()
		}
	}
	return failures
}

// commit moves one pending change into the config.
func (c *call) commit(v *vm, option string) error {
	if isDrive(option) && v.config.has(option) && v.config.drive(option).file() != v.pending.drive(option).file() {
		if !v.deleting[option] {
			c.setAside(v, v.config.drive(option))
		} else if err := c.erase(v, option); err != nil {
			return err
		}
	}
	value := v.pending.take(option)
	if v.config[option] = value; value == "" {
		delete(v.config, option)
	}
	delete(v.deleting, option)
	v.dropStaleUnused()
	return nil
}

// hotplug makes those of the touched changes that a running VM can take. The rest, and failures, stay pending.
func (c *call) hotplug(v *vm, touched []string) map[string]string {
	failures := map[string]string{}
	for _, option := range v.pendingOptions() {
		var err error
		switch {
		case slices.Contains(immediate, option), optionGroup(option) == "VM.Config.Cloudinit":
		case !slices.Contains(touched, option):
			err = errWaits
		default:
			err = c.plug(v, option)
		}
		if err == nil {
			err = c.commit(v, option)
		}
		if err != nil && !errors.Is(err, errWaits) {
			failures[option] = "hotplug problem - " + err.Error()
		}
	}
	return failures
}

func (c *call) plug(v *vm, option string) error {
	if v.run == nil {
		return nil
	}
	before, after := v.config, v.future()
	switch {
	case isDrive(option):
		return c.plugDrive(v, option)
	case isNIC(option) && before.hotplugs("network"):
		return c.plugNIC(v, option)
	case option == "vcpus" && before.hotplugs("cpu"):
		if after.number("vcpus") > before.cpus() {
			return die("you can't add more vcpus than maxcpus")
		}
		return nil
	case option == "memory" && before.hotplugs("memory"):
		return nil
	case option == "balloon" && (before["balloon"] == "0") == (after["balloon"] == "0"):
		return nil
	default:
		return errWaits
	}
}

func (c *call) plugDrive(v *vm, option string) error {
	before, after, r := v.config.drive(option), v.pending.drive(option), v.run
	vol := v.node.volume(after.file())
	if before.values != nil && after.values != nil {
		switch {
		case before.isCDROM() != after.isCDROM():
			return die("unable to change media type")
		case before.isCDROM():
			r.attached[option] = vol
			return nil
		case before.file() == after.file():
			// Any other key, the serial too, is recorded and doesn't reach the guest.
			if slices.ContainsFunc(coldDriveKeys, func(key string) bool { return before.values[key] != after.values[key] }) {
				return errWaits
			}
			return nil
		}
	}
	if bus := family(option); bus != "scsi" && bus != "virtio" || !v.config.hotplugs("disk") {
		return errWaits
	}
	if option == r.bootDrive {
		return die("error on hot-unplugging device '%s' - still busy in guest?", option)
	}
	if old := r.attached[option]; old != nil && r.guest != nil && !before.isCDROM() {
		if err := r.guest.DetachDisk(old.dataPath()); err != nil {
			return err
		}
	}
	delete(r.attached, option)
	if vol != nil && r.guest != nil && !after.isCDROM() {
		disk, err := vol.asDisk(option, after)
		if err != nil {
			return err
		}
		if err := r.guest.AttachDisk(disk); err != nil {
			return err
		}
	}
	r.attached[option] = vol
	return nil
}

func (c *call) plugNIC(v *vm, option string) error {
	var before, after NIC
	var errBefore, errAfter error
	describe := v.node.nic
	if v.kind == lxc {
		describe = v.node.containerNIC
	}
	if v.config.has(option) {
		before, errBefore = describe(v.config, option)
	}
	if v.pending.has(option) {
		after, errAfter = describe(v.pending, option)
	}
	if v.kind == lxc && before.MAC == after.MAC && before.Name == after.Name {
		// A container's new MTU is recorded, and reaches it only at its next start.
		after.MTU = before.MTU
	}
	guest := v.run.guest
	if err := cmp.Or(errBefore, errAfter); err != nil || guest == nil || before == after {
		return err
	}
	if before.Bridge != "" {
		if err := guest.DetachNIC(c.ctx, before); err != nil {
			return err
		}
	}
	if after.Bridge == "" {
		return nil
	}
	return guest.AttachNIC(c.ctx, after)
}
