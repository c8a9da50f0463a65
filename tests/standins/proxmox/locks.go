package proxmox

import (
	"fmt"
	"time"
)

const pollInterval = 2 * time.Millisecond

// lock is one of Proxmox's file locks or cluster locks.
type lock struct {
	// key tells it from all others in the cluster.
	key string
	// timeout is what a caller that didn't get it is told.
	timeout string
}

func fileLock(node, path string) lock {
	return lock{node + path, fmt.Sprintf("can't lock file '%s' - got timeout", path)}
}

func clusterLock(name string) lock {
	return lock{name, fmt.Sprintf("cfs-lock '%s' error: got lock request timeout", name)}
}

func (c *call) configLock(id int) lock {
	return fileLock(c.node.Name, fmt.Sprintf(c.kind.lockFile, id))
}

var userConfigLock = clusterLock("file-user_cfg")

func (st *store) lock() lock {
	if st.Shared {
		return clusterLock("storage-" + st.Name)
	}
	return fileLock(st.node, "/var/lock/pve-manager/pve-storage-"+st.Name)
}

// holding runs work under a lock.
func (c *call) holding(l lock, work func() error) error {
	return c.holdingWithin(c.opts.Timing.LockWait, l, work)
}

// holdingBriefly is for the locks that Proxmox waits only a second for.
func (c *call) holdingBriefly(l lock, work func() error) error {
	return c.holdingWithin(c.opts.Timing.LockWait/10, l, work)
}

func (c *call) holdingWithin(wait time.Duration, l lock, work func() error) error {
	if c.doomedLock--; c.doomedLock == 0 {
		c.requests[c.request].Fault = LockTimeout
		return c.timedOut(l)
	}
	for deadline := time.Now().Add(wait); c.locks[l.key]; {
		if time.Now().After(deadline) {
			return c.timedOut(l)
		}
		if err := c.pause(pollInterval); err != nil {
			return err
		}
	}
	c.locks[l.key] = true
	defer delete(c.locks, l.key)
	return work()
}

func (c *call) timedOut(l lock) error {
	c.logf("trying to acquire lock...")
	return die("%s", l.timeout)
}
