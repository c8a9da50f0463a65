package proxmox

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// kind is what Proxmox words differently for VMs and for containers.
type kind struct {
	// api is the kind in paths and lists, noun in messages, and folder in /etc/pve.
	api, noun, folder   string
	nameOption, unnamed string
	lockFile            string
	// modified is the answer to a stale digest, and stuck that to a shutdown that takes too long.
	modified, stuck string
}

var (
	qemu = &kind{
		api: "qemu", noun: "VM", folder: "qemu-server", nameOption: "name", unnamed: "VM ", lockFile: "/var/lock/qemu-server/lock-%d.conf",
		modified: "checksum mismatch (file change by other user?)", stuck: "VM quit/powerdown failed - got timeout",
	}
	lxc = &kind{
		api: "lxc", noun: "CT", folder: "lxc", nameOption: "hostname", unnamed: "CT", lockFile: "/run/lock/lxc/pve-config-%d.lock",
		modified: "detected modified configuration - file changed by other user? Try again.", stuck: "container did not stop",
	}
)

// vm is a VM or a container.
type vm struct {
	kind    *kind
	id      int
	node    *node
	pool    string
	created time.Time
	config  values
	pending values
	// deleting holds the pending deletions, with whether each is forced.
	deleting map[string]bool
	// run is nil while the VM is stopped.
	run   *run
	boots int
}

func (v *vm) aclPath() string  { return fmt.Sprint("/vms/", v.id) }
func (v *vm) isTemplate() bool { return v.config.flag("template") }
func (v *vm) name() string {
	return cmp.Or(v.config[v.kind.nameOption], fmt.Sprint(v.kind.unnamed, v.id))
}

func (v *vm) status() string {
	if v.run != nil {
		return "running"
	}
	return "stopped"
}

func (v *vm) digest() string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, v.config, v.pending, v.deleting)))
}

// editable checks the config lock, and that nothing has changed since the caller read that digest.
func (v *vm) editable(digest string) error {
	if digest != "" && digest != v.digest() {
		return die("%s", v.kind.modified)
	}
	if lock := v.config["lock"]; lock != "" {
		return die("%s is locked (%s)", v.kind.noun, lock)
	}
	return nil
}

func (v *vm) unprotected(action string, args ...any) error {
	if v.config.flag("protection") {
		return die(action+" - protection mode enabled", args...)
	}
	return nil
}

// future is the config with the pending changes made.
func (v *vm) future() values {
	config := maps.Clone(v.config)
	maps.Copy(config, v.pending)
	for option := range v.deleting {
		delete(config, option)
	}
	return config
}

// ownedVolumes are those in its config, unused and pending included, that bear its id.
func (v *vm) ownedVolumes() []*volume {
	var owned []*volume
	if root := v.rootVolume(); root != nil {
		owned = append(owned, root)
	}
	for _, config := range []values{v.config, v.pending} {
		for _, option := range sortedKeys(config) {
			if !isDrive(option) && !isUnused(option) {
				continue
			}
			if vol := v.node.volume(config.drive(option).file()); vol != nil && vol.owner == v.id && !slices.Contains(owned, vol) {
				owned = append(owned, vol)
			}
		}
	}
	return owned
}

// vmsOn lists a node's VMs by id, or with nil, the cluster's.
func (s *Simulator) vmsOn(n *node) []*vm {
	var list []*vm
	for _, id := range sortedKeys(s.vms) {
		if n == nil || s.vms[id].node == n {
			list = append(list, s.vms[id])
		}
	}
	return list
}

// vm finds the VM that the call names. One on another node, or of the other kind, is as missing as one that doesn't exist.
func (c *call) vm() (*vm, error) {
	id := c.params.number("vmid")
	if v := c.vms[id]; v != nil && v.node == c.node && v.kind == c.kind {
		return v, nil
	}
	return nil, die("Configuration file 'nodes/%s/%s/%d.conf' does not exist", c.node.Name, c.kind.folder, id)
}

// editing runs work on the call's VM under its file lock, unless its config is locked or has changed.
func (c *call) editing(work func(*vm) error) error {
	return c.holding(c.configLock(c.params.number("vmid")), func() error {
		v, err := c.vm()
		if err != nil {
			return err
		}
		if err := v.editable(c.params["digest"]); err != nil {
			return err
		}
		return work(v)
	})
}

// forkEditing does the same in a task, where even a missing VM is the task's failure.
func (c *call) forkEditing(kind string, work func(*call, *vm) error) (any, error) {
	if err := c.refuseSkipLock(); err != nil {
		return nil, err
	}
	return c.fork(kind, c.params["vmid"], func(c *call) error {
		return c.editing(func(v *vm) error { return work(c, v) })
	}), nil
}

func (c *call) unused(id int) error {
	if other := c.vms[id]; other != nil {
		return die("%s %d already exists on node '%s'", other.kind.noun, id, other.node.Name)
	}
	return nil
}

// claim takes a VM id, with a config that holds only a lock.
func (c *call) claim(id int, lock string) (*vm, error) {
	if err := c.unused(id); err != nil {
		return nil, err
	}
	c.vms[id] = &vm{
		kind: c.kind, id: id, node: c.node, created: time.Now(), config: values{"lock": lock}, pending: values{}, deleting: map[string]bool{},
	}
	return c.vms[id], nil
}

// parsed reads an option that is a property string and has been checked.
func (v values) parsed(option string, keys schema) values {
	found, _ := keys.parse(v[option])
	return found
}

func (v values) memory() int64 {
	return int64(cmp.Or(v.parsed("memory", memoryKeys).number("current"), 512)) * MiB
}

func (v values) cpus() int { return cmp.Or(v.number("sockets"), 1) * cmp.Or(v.number("cores"), 1) }

func (v values) hasAgent() bool { return v.parsed("agent", agentKeys).flag("enabled") }

func (v values) bootOrder() []string { return splitList(v.parsed("boot", bootKeys)["order"]) }

func printBootOrder(devices []string) string {
	if len(devices) == 0 {
		return " "
	}
	return "order=" + strings.Join(devices, ";")
}

func (v values) hotplugs(feature string) bool {
	features := cmp.Or(v["hotplug"], "1")
	if features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(splitList(features), feature)
}

// printNIC gives a card that has no address a new one.
func printNIC(nic values) string {
	return nic.printAfter(nic["model"]+"="+cmp.Or(nic["macaddr"], randomMAC()), "model", "macaddr")
}

func randomMAC() string {
	random := make([]byte, 3)
	_, _ = rand.Read(random)
	return fmt.Sprintf("BC:24:11:%02X:%02X:%02X", random[0], random[1], random[2])
}

func newUUID() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
