package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/plan"
)

// idClaims records the ids that this process is about to use, since Proxmox reserves none.
// It spans all endpoints: two of them may lead to one cluster.
type idClaims struct {
	mu      sync.Mutex
	holders map[int]claimant
}

var claims = idClaims{holders: map[int]claimant{}}

// claimant is the machine that an id is for.
type claimant struct{ endpoint, owner, name string }

func (d *Driver) claimant(name string) claimant { return claimant{d.endpoint, d.owner, name} }

func (c *idClaims) take(id int, by claimant) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, held := c.holders[id]; held {
		return false
	}
	c.holders[id] = by
	return true
}

func (c *idClaims) release(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.holders, id)
}

// heldForOther counts only the same endpoint: behind another, the id may be that of a different guest.
func (c *idClaims) heldForOther(id int, than claimant) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	held, isHeld := c.holders[id]
	return isHeld && held.endpoint == than.endpoint && held != than
}

// isFree also knows of guests that the token can't see.
func (d *Driver) isFree(ctx context.Context, id int) (bool, error) {
	_, err := get[text](ctx, d, "/cluster/nextid", params{"vmid": strconv.Itoa(id)})
	if pve.IsBadRequest(err) {
		return false, nil
	}
	return err == nil, err
}

// freeID claims the lowest id that Proxmox offers and the stack doesn't declare.
func (d *Driver) freeID(ctx context.Context, name string) (int, error) {
	next, err := get[text](ctx, d, "/cluster/nextid", nil)
	if err != nil {
		return 0, err
	}
	guests, err := d.guests(ctx)
	if err != nil {
		return 0, err
	}
	used := map[int]bool{}
	for _, g := range guests {
		used[g.VMID] = true
	}
	for id := int(next.int()); ; id++ {
		declared := slices.ContainsFunc(d.declared, func(r plan.IDRange) bool { return r.First <= id && id <= r.Last })
		if declared || used[id] || !claims.take(id, d.claimant(name)) {
			continue
		}
		if free, err := d.isFree(ctx, id); err != nil || free {
			return id, err
		}
	}
}

// ensureVM returns the stack's guest of that name, and has create make it if there is none. Every attempt
// uses the same id, so one whose answer was lost can't be followed by a second guest.
func (d *Driver) ensureVM(ctx context.Context, kind, name string, fixedID int, create func(id int) error) (*vm, error) {
	id := fixedID
	defer func() { claims.release(id) }()
	claims.take(id, d.claimant(name))
	return step(ctx, d, "making "+name, func() (*vm, error) {
		if v, err := d.find(ctx, name, id); err != nil || v != nil {
			return v, err
		}
		free := false
		if id != 0 {
			var err error
			if free, err = d.isFree(ctx, id); err != nil {
				return nil, err
			}
		}
		if id != 0 && !free {
			// Our own earlier attempt may have taken it since we looked.
			if v, err := d.find(ctx, name, id); err != nil || v != nil {
				return v, err
			}
			if free, err := d.isFree(ctx, id); err != nil || free {
				return nil, cmp.Or(err, errAgain)
			}
			if fixedID != 0 {
				return nil, fmt.Errorf("VM id %d belongs to a guest that this stack didn't make. Choose another id", id)
			}
		}
		if !free {
			var err error
			if id, err = d.freeID(ctx, name); err != nil {
				return nil, err
			}
		}
		if err := create(id); err != nil {
			return nil, againIf(err, "already exists")
		}
		at := place{d.node, kind, id}
		v, err := d.read(ctx, at)
		if err == nil && (v == nil || v.mark.machine != name) {
			err = fmt.Errorf("%s is not there after it was made", at)
		}
		return v, err
	})
}
