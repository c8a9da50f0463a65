package proxmox

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// run is a VM's QEMU process, or a container's init.
type run struct {
	started time.Time
	// guest is nil when nothing has booted, and problem then says why.
	guest   Guest
	problem string
	machine Machine
	// attached holds the volumes that are open, by drive.
	attached  map[string]*volume
	bootDrive string
}

func (r *run) slotOf(vol *volume) string {
	for option, attached := range r.attached {
		if attached == vol {
			return option
		}
	}
	return ""
}

func (c *call) startVM() (any, error) {
	return c.forkEditing("qmstart", (*call).powerOn)
}

func (c *call) powerOn(v *vm) error {
	if v.isTemplate() {
		return die("you can't start a vm if it's a template")
	}
	if v.run != nil {
		return die("%s %d already running", v.kind.noun, v.id)
	}
	for option, failure := range c.applyPending(v) {
		c.logf("%s: %s", option, failure)
	}
	return c.launch(v)
}

// launch starts QEMU with the config that is in force.
func (c *call) launch(v *vm) error {
	assemble := c.assemble
	if v.kind == lxc {
		assemble = c.assembleContainer
	}
	r, err := assemble(v)
	if err != nil {
		return err
	}
	if r.problem == "" && r.guest == nil {
		err = c.unlocked(func() (err error) {
			r.guest, err = c.opts.Booter.Boot(c.ctx, r.machine)
			return err
		})
		if err != nil {
			return die("start failed: %v", err)
		}
		r.attached[r.bootDrive].provisioned = true
	}
	v.run = r
	v.boots++
	if c.ctx.Err() != nil || v.node.down {
		return errors.Join(die("interrupted by signal"), c.cutPower(v))
	}
	if r.guest != nil {
		c.workers.Go(func() { c.watch(v, r) })
	}
	return nil
}

// watch notices a guest that powers itself off.
func (s *Simulator) watch(v *vm, r *run) {
	select {
	case <-r.guest.Done():
	case <-s.ctx.Done():
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v.ended(r)
}

func (v *vm) ended(r *run) {
	if v.run == r {
		v.run = nil
	}
}

func (s *Simulator) cutPower(v *vm) error {
	r := v.run
	defer v.ended(r)
	if r == nil || r.guest == nil {
		return nil
	}
	return s.unlocked(r.guest.Kill)
}

func (c *call) stopVM() (any, error) {
	return c.forkEditing("qmstop", (*call).stop)
}

func (c *call) stop(v *vm) error {
	if err := c.cutPower(v); err != nil {
		return err
	}
	c.applyPending(v)
	return nil
}

func (c *call) shutDownVM() (any, error) {
	return c.forkEditing("qmshutdown", (*call).shutDown)
}

func (c *call) shutDown(v *vm) error {
	r := v.run
	if r == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, time.Duration(cmp.Or(c.params.number("timeout"), 60))*time.Second)
	defer cancel()
	deaf := r.guest == nil || v.config["acpi"] == "0"
	err := c.unlocked(func() error {
		if deaf {
			<-ctx.Done()
			return ctx.Err()
		}
		return r.guest.Shutdown(ctx)
	})
	if err != nil && !c.params.flag("forceStop") {
		return die("%s", v.kind.stuck)
	}
	if err != nil {
		c.logf("VM quit/powerdown failed - terminating now with SIGTERM")
	}
	return c.stop(v)
}

func (c *call) mustBeRunning() error {
	v, err := c.vm()
	if err == nil && v.run == nil {
		return die("%s %d not running", v.kind.noun, v.id)
	}
	return err
}

// rebootVM's task covers only the shutdown. The start is root's task, which the caller isn't told of.
func (c *call) rebootVM() (any, error) {
	if err := c.mustBeRunning(); err != nil {
		return nil, err
	}
	return c.forkEditing("qmreboot", func(c *call, v *vm) error {
		if err := c.shutDown(v); err != nil {
			return err
		}
		root := &call{Simulator: c.Simulator, token: Token{ID: rootUser}, node: c.node, kind: c.kind, params: c.params}
		_, err := root.startVM()
		return err
	})
}

// resetVM keeps the QEMU process, so pending changes stay pending.
func (c *call) resetVM() (any, error) {
	if err := c.mustBeRunning(); err != nil {
		return nil, err
	}
	return c.forkEditing("qmreset", func(c *call, v *vm) error {
		if err := c.cutPower(v); err != nil {
			return err
		}
		return c.launch(v)
	})
}

func (c *call) pingAgent() (any, error) {
	v, err := c.vm()
	switch {
	case err != nil:
		return nil, err
	case !v.config.hasAgent():
		return nil, die("No QEMU guest agent configured")
	case v.run == nil:
		return nil, die("VM %d is not running", v.id)
	case v.run.guest == nil || !v.run.guest.AgentRunning():
		return nil, die("QEMU guest agent is not running")
	}
	return struct {
		Result struct{} `json:"result"`
	}{}, nil
}
