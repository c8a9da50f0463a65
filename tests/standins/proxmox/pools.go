package proxmox

import (
	"cmp"
	"strconv"
)

type poolReply struct {
	ID      string     `json:"poolid"`
	Comment string     `json:"comment,omitempty"`
	Members []resource `json:"members,omitzero"`
}

func (c *call) poolExists(name string) error {
	if _, ok := c.pools[name]; !ok && name != "" {
		return die("pool '%s' does not exist", name)
	}
	return nil
}

func (c *call) listPools() (any, error) {
	if name, one := c.params["poolid"]; one {
		if err := c.need("/pool/"+name, "Pool.Audit"); err != nil {
			return nil, err
		}
		pool, err := c.getPool()
		return []any{pool}, err
	}
	list := []poolReply{}
	for _, name := range sortedKeys(c.pools) {
		if c.may("/pool/"+name, "Pool.Audit") {
			list = append(list, poolReply{ID: name, Comment: c.pools[name]})
		}
	}
	return list, nil
}

func (c *call) getPool() (any, error) {
	name := c.params["poolid"]
	pool := poolReply{ID: name, Comment: c.pools[name], Members: []resource{}}
	for _, v := range c.vmsOn(nil) {
		if v.pool == name && cmp.Or(c.params["type"], v.kind.api) == v.kind.api {
			member := c.vmResource(v)
			member.Pool = ""
			pool.Members = append(pool.Members, member)
		}
	}
	return pool, c.poolExists(name)
}

func (c *call) createPool() (any, error) {
	name := c.params["poolid"]
	return nil, c.holding(userConfigLock, func() error {
		if c.poolExists(name) == nil {
			return die("create pool failed: pool '%s' already exists", name)
		}
		c.pools[name] = c.params["comment"]
		return nil
	})
}

func (c *call) updatePool() (any, error) {
	name := c.params["poolid"]
	return nil, c.holding(userConfigLock, func() error {
		if err := c.poolExists(name); err != nil {
			return err
		}
		var moving []*vm
		for _, word := range splitList(c.params["vms"]) {
			id, _ := strconv.Atoi(word)
			if err := c.mayMove(id, name); err != nil {
				return err
			}
			moving = append(moving, c.vms[id])
		}
		for _, v := range moving {
			if v.pool = name; c.params.flag("delete") {
				v.pool = ""
			}
		}
		if comment, ok := c.params["comment"]; ok {
			c.pools[name] = comment
		}
		return nil
	})
}

func (c *call) mayMove(id int, pool string) error {
	if err := c.needOnVM(id, "", "Permissions.Modify", "VM.Allocate"); err != nil {
		return err
	}
	switch v, leaving := c.vms[id], c.params.flag("delete"); {
	case v == nil:
		return die("update pools failed: no such VMID '%d'", id)
	case leaving && v.pool != pool:
		return die("update pools failed: VM %d is not a pool member", id)
	case leaving, v.pool == "":
		return nil
	case v.pool == pool:
		return die("update pools failed: VM %d is already a pool member", id)
	case !c.params.flag("allow-move"):
		return die("update pools failed: VM %d belongs already to pool '%s' and 'allow-move' is not set", id, v.pool)
	default:
		return c.need("/pool/"+v.pool, "Pool.Allocate")
	}
}

func (c *call) joinPool(v *vm, pool string) error {
	if pool == "" {
		return nil
	}
	return c.holding(userConfigLock, func() error {
		v.pool = pool
		return nil
	})
}
