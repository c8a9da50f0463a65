package proxmox

import (
	"path/filepath"
	"time"
)

// Unlike a VM, a container refuses the state that it is in, and does so before any task.

func (c *call) startContainer() (any, error) {
	if c.mustBeRunning() == nil {
		return nil, die("CT %s already running", c.params["vmid"])
	}
	return c.forkEditing("vzstart", (*call).powerOn)
}

func (c *call) stopContainer() (any, error) { return c.forkIfRunning("vzstop", (*call).stop) }

func (c *call) shutDownContainer() (any, error) {
	return c.forkIfRunning("vzshutdown", (*call).shutDown)
}

func (c *call) forkIfRunning(kind string, work func(*call, *vm) error) (any, error) {
	if c.mustBeRunning() != nil {
		return nil, die("CT %s not running", c.params["vmid"])
	}
	return c.forkEditing(kind, work)
}

// assembleContainer builds the machine that a container's config describes.
func (c *call) assembleContainer(v *vm) (*run, error) {
	root := v.rootVolume()
	if root == nil {
		return nil, die("volume '%s' does not exist", v.config.parsed("rootfs", rootKeys)["volume"])
	}
	r := &run{started: time.Now(), attached: map[string]*volume{"rootfs": root}, bootDrive: "rootfs", machine: Machine{
		VMID: v.id, Name: v.name(), Node: v.node.Name, CPUs: v.config.cpus(), Memory: v.config.memory(), Dir: filepath.Join(root.dir, "system"),
		Container: &Container{Setup: *root.setup, Nameservers: splitList(v.config["nameserver"]), SearchDomains: splitList(v.config["searchdomain"])},
	}}
	for _, option := range sortedKeys(v.config) {
		if !isNIC(option) {
			continue
		}
		nic, err := v.node.containerNIC(v.config, option)
		if err != nil {
			return nil, err
		}
		r.machine.NICs = append(r.machine.NICs, nic)
	}
	c.warnOfNesting(v)
	return r, nil
}
