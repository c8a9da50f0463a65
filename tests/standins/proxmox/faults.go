package proxmox

import (
	"errors"
	"fmt"
	"math/rand/v2"
)

// Fault is a failure that was injected into a call.
type Fault string

// The faults.
const (
	// LockTimeout fails one of the locks that the call or its task takes, with all that follows from
	// that in Proxmox: a destroy that can't lock a storage succeeds and leaves the disk behind, and
	// so does a create that fails on joining its pool.
	LockTimeout Fault = "lock timeout"
	// DroppedBefore closes the connection and doesn't run the call.
	DroppedBefore Fault = "dropped before"
	// DroppedAfter runs the call, then closes the connection without an answer.
	DroppedAfter Fault = "dropped after"
)

// Faults give the share of calls, from 0 to 1, that each fault strikes.
// A lock timeout does nothing to a call that takes no lock.
type Faults struct {
	Seed                                     uint64
	LockTimeout, DroppedBefore, DroppedAfter float64
	// Only, where given, picks the calls that can be struck, by method, path and parameters. It must not use the simulator.
	Only func(Request) bool
	// Limit, where given, ends the faults after that many.
	Limit int
}

// SetFaults starts injecting faults. The zero value stops it.
func (s *Simulator) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.dice = faults, rand.New(rand.NewPCG(faults.Seed, 0))
}

func (s *Simulator) rollFault(request Request) Fault {
	f := s.faults
	if s.dice == nil || f.Only != nil && !f.Only(request) {
		return ""
	}
	var fault Fault
	switch roll := s.dice.Float64(); {
	case roll < f.LockTimeout:
		fault = LockTimeout
	case roll < f.LockTimeout+f.DroppedBefore:
		fault = DroppedBefore
	case roll < f.LockTimeout+f.DroppedBefore+f.DroppedAfter:
		fault = DroppedAfter
	default:
		return ""
	}
	if s.faults.Limit--; s.faults.Limit == 0 {
		s.faults = Faults{}
	}
	return fault
}

// SetNodeDown cuts a node's power, or brings it back and starts its onboot VMs. Calls for a node that
// is down get a 595, and with half of the nodes down the rest refuse to write. The endpoint goes with the first node.
func (s *Simulator) SetNodeDown(name string, down bool) error {
	if name == s.opts.Nodes[0].Name {
		if err := s.SetReachable(!down); err != nil {
			return err
		}
	}
	return s.asRoot(name, func(c *call) (err error) {
		c.node.down = down
		for _, v := range c.vmsOn(c.node) {
			if down {
				err = errors.Join(err, c.cutPower(v))
			} else if v.config.flag("onboot") && v.run == nil {
				err = errors.Join(err, c.powerOn(v))
			}
		}
		return err
	})
}

// SetLock sets a VM's config lock, as a backup does with "backup". An empty one unlocks it.
func (s *Simulator) SetLock(id int, lock string) error { return s.SetOption(id, "lock", lock) }

// SetOption changes a guest's config at once and unchecked, as root does by editing its file. An empty value removes the option.
func (s *Simulator) SetOption(id int, option, value string) error {
	return s.asRootOn(id, func(_ *call, v *vm) error {
		if v.config[option] = value; value == "" {
			delete(v.config, option)
		}
		return nil
	})
}

// PowerOff cuts a VM's power, as a crash would.
func (s *Simulator) PowerOff(id int) error {
	return s.asRootOn(id, func(c *call, v *vm) error { return c.cutPower(v) })
}

// RemoveVM stops and destroys a VM, as an administrator might.
func (s *Simulator) RemoveVM(id int) error {
	return s.asRootOn(id, func(c *call, v *vm) error {
		if err := c.cutPower(v); err != nil {
			return err
		}
		return c.destroy(v)
	})
}

// Migrate moves a VM and its local disks to another node, without stopping it. Proxmox refuses a VM
// with a local ISO attached; here the ISO stays behind, as it does when HA recovers a VM, and the
// VM can't start again until that drive is removed or the ISO is there too.
func (s *Simulator) Migrate(id int, to string) error {
	return s.asRootOn(id, func(c *call, v *vm) error {
		target, err := c.findNode(to)
		if err != nil {
			return err
		}
		moves := map[*volume]*store{}
		for _, vol := range v.ownedVolumes() {
			there, err := c.store(target, vol.store.Name)
			if err != nil {
				return err
			}
			if there != vol.store && there.volumes[vol.name] != nil {
				return fmt.Errorf("%s exists on %s already", vol.id(), to)
			}
			moves[vol] = there
		}
		for vol, there := range moves {
			delete(vol.store.volumes, vol.name)
			vol.store, there.volumes[vol.name] = there, vol
		}
		v.node = target
		return nil
	})
}

// asRoot does on a node what a test asks for.
func (s *Simulator) asRoot(nodeName string, work func(*call) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.findNode(nodeName)
	if err != nil {
		return err
	}
	return work(&call{Simulator: s, token: Token{ID: rootUser}, node: n, kind: qemu, params: values{}})
}

func (s *Simulator) asRootOn(id int, work func(*call, *vm) error) error {
	return s.asRoot("", func(c *call) error {
		v, ok := c.vms[id]
		if !ok {
			return fmt.Errorf("there is no VM %d", id)
		}
		c.node, c.kind = v.node, v.kind
		return work(c, v)
	})
}
