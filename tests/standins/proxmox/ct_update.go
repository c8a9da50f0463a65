package proxmox

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// liveCTOptions apply to a running container, as its cards do. The hostname is only recorded: the container learns it at its next start.
var liveCTOptions = []string{"description", "onboot", "protection", "hostname", "cores", "tags", "memory", "swap"}

// updateContainer is no task.
func (c *call) updateContainer() (any, error) {
	set := maps.Clone(c.params)
	unset := splitList(set.take("delete"))
	for _, name := range []string{"node", "vmid", "digest"} {
		delete(set, name)
	}
	if len(set)+len(unset) == 0 {
		return nil, die("no options specified")
	}
	touched := slices.Concat(unset, sortedKeys(set))
	return nil, c.editing(func(v *vm) error {
		if err := cmp.Or(c.vetContainerUpdate(v, set, unset), c.normaliseCT(set)); err != nil {
			return err
		}
		for _, option := range unset {
			if delete(v.pending, option); v.config.has(option) {
				v.deleting[option] = false
			}
		}
		for option, value := range set {
			delete(v.deleting, option)
			if v.pending[option] = value; v.config[option] == value {
				delete(v.pending, option)
			}
		}
		failures := map[string]string{}
		for _, option := range v.pendingOptions() {
			if err := c.applyToContainer(v, option, slices.Contains(touched, option)); err != nil {
				failures[option] = "unable to hotplug " + option + ": " + err.Error()
				// Unlike a VM's, a change that fails is not kept.
				delete(v.pending, option)
				delete(v.deleting, option)
			}
		}
		return badParams(failures)
	})
}

func (c *call) vetContainerUpdate(v *vm, set values, unset []string) error {
	for _, option := range unset {
		switch {
		case groupIn(ctOptions, option) == "":
			return badParam("delete", "unknown option '%s'", option)
		case set.has(option):
			return badParam("delete", "you can't use '-%s' and -delete %[1]s' at the same time", option)
		case option == "memory", option == "rootfs", option == "ostype":
			return die("unable to delete required option '%s'", option)
		}
	}
	for _, option := range slices.Concat(unset, sortedKeys(set)) {
		if err := c.mayConfigure(v.id, "", v.config, set, option); err != nil {
			return err
		}
		if option == "unprivileged" {
			return die("unable to modify read-only option: '%s'", option)
		}
	}
	return nil
}

func (c *call) applyToContainer(v *vm, option string, touched bool) error {
	switch {
	case !touched:
		return nil
	case v.run == nil, slices.Contains(liveCTOptions, option):
	case isNIC(option):
		if err := c.plugNIC(v, option); err != nil {
			return err
		}
	default:
		return nil
	}
	return c.commit(v, option)
}

// resizeRoot checks before its task and again in it. Unlike a VM's disk, a root refuses the size that it has.
func (c *call) resizeRoot() (any, error) {
	check := func(v *vm) (*volume, int64, error) {
		root := v.rootVolume()
		if root == nil {
			return nil, 0, die("Could not determine current size of volume '%s'", v.config["rootfs"])
		}
		amount, relative := strings.CutPrefix(c.params["size"], "+")
		size := parseSize(amount, 1) + int64(bit(relative))*root.size
		switch err := cmp.Or(v.editable(c.params["digest"]), c.need(v.aclPath(), "VM.Config.Options"), c.need(root.store.aclPath(), "Datastore.AllocateSpace")); {
		case err != nil:
			return nil, 0, err
		case size < root.size:
			return nil, 0, die("unable to shrink disk size")
		case size == root.size:
			return nil, 0, die("disk is already at specified size")
		}
		return root, size, nil
	}
	v, err := c.vm()
	if err == nil {
		_, _, err = check(v)
	}
	if err != nil {
		return nil, err
	}
	return c.forkEditing("resize", func(_ *call, v *vm) error {
		root, size, err := check(v)
		if err == nil {
			err = root.store.fits(size - root.size)
		}
		if err != nil {
			return err
		}
		root.size = root.store.roundUp(size)
		v.config["rootfs"] = printRoot(root)
		return nil
	})
}
