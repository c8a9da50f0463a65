package proxmox

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var storageTypes = []string{"dir", "nfs", "cifs", "lvm", "lvmthin", "zfspool", "rbd"}

// store is a storage as one node has it, or as all have it if it is shared.
type store struct {
	Storage
	// node is the first that has it.
	node    string
	volumes map[string]*volume
}

type volume struct {
	store *store
	volumeName
	size    int64
	created time.Time
	// dir holds the bytes, and whatever a guest that boots from the volume writes.
	dir      string
	bootable bool
	// provisioned is set once a seed has been seen by the system on it.
	provisioned bool
	// base is the template's disk that a linked clone rests on.
	base *volume
	// setup is what the making of a container has put on its root.
	setup *Setup
}

// volumeName is all that Proxmox reads from a volume's name, whether or not the volume exists.
type volumeName struct {
	name, content, format string
	owner                 int
}

func (st *store) hasFiles() bool            { return slices.Contains([]string{"dir", "nfs", "cifs"}, st.Type) }
func (st *store) holds(content string) bool { return slices.Contains(st.Content, content) }
func (st *store) aclPath() string           { return "/storage/" + st.Name }

func (n volumeName) isDisk() bool { return n.content == "images" || n.content == "rootdir" }

func (vol *volume) id() string       { return vol.store.Name + ":" + vol.name }
func (vol *volume) dataPath() string { return filepath.Join(vol.dir, "data") }

func (st *store) list() []*volume {
	var all []*volume
	for _, name := range sortedKeys(st.volumes) {
		all = append(all, st.volumes[name])
	}
	return all
}

func (st *store) used() int64 {
	used := st.Used
	for _, vol := range st.volumes {
		if st.Type == "lvm" || !vol.isDisk() {
			used += vol.size
		}
	}
	return used
}

func (s *Simulator) store(n *node, name string) (*store, error) {
	for _, st := range n.stores {
		if st.Name == name {
			return st, nil
		}
	}
	if slices.ContainsFunc(s.opts.Storages, func(spec Storage) bool { return spec.Name == name }) {
		return nil, die("storage '%s' is not available on node '%s'", name, n.Name)
	}
	return nil, die("storage '%s' does not exist", name)
}

var (
	fileDisk  = regexp.MustCompile(`^(?:\d+/base-[^/\s]+/)?(\d+)/[^/\s]+\.(raw|qcow2|vmdk)$`)
	blockDisk = regexp.MustCompile(`^(?:base-\d+-[^/\s]+/)?(?:vm|base|subvol)-(\d+)-[^/\s]+$`)
)

func (st *store) parseName(name string) (volumeName, error) {
	if !st.hasFiles() {
		m := blockDisk.FindStringSubmatch(name)
		if m == nil {
			return volumeName{}, die("unable to parse %s volume name '%s'", st.Type, name)
		}
		owner, _ := strconv.Atoi(m[1])
		return volumeName{name, "images", "raw", owner}, nil
	}
	if m := fileDisk.FindStringSubmatch(name); m != nil {
		owner, _ := strconv.Atoi(m[1])
		return volumeName{name, "images", m[2], owner}, nil
	}
	content, file, _ := strings.Cut(name, "/")
	if format, ok := fileFormat(content, file); ok && !strings.Contains(file, "/") {
		return volumeName{name: name, content: content, format: format}, nil
	}
	return volumeName{}, die("unable to parse directory volume name '%s'", name)
}

// locate parses a volume id. The volume need not exist.
func (c *call) locate(id string) (*store, volumeName, error) {
	storage, name, _ := strings.Cut(id, ":")
	st, err := c.store(c.node, storage)
	if err != nil {
		return nil, volumeName{}, err
	}
	parsed, err := st.parseName(name)
	return st, parsed, err
}

// volume finds a volume that the node can reach, or returns nil.
func (n *node) volume(id string) *volume {
	storage, name, _ := strings.Cut(id, ":")
	for _, st := range n.stores {
		if st.Name == storage {
			return st.volumes[name]
		}
	}
	return nil
}

func (c *call) needVolume(st *store, vol volumeName) error {
	switch {
	case c.may(st.aclPath(), "Datastore.Allocate"):
		return nil
	case !vol.isDisk():
		return c.need(st.aclPath(), "Datastore.AllocateSpace", "Datastore.Audit")
	default:
		return cmp.Or(c.need(st.aclPath(), "Datastore.Audit"), c.needOnVM(vol.owner, "", "VM.Config.Disk"))
	}
}

func (c *call) add(vol *volume) (err error) {
	if vol.dir, err = os.MkdirTemp(c.dir, "volume-"); err != nil {
		return err
	}
	vol.created = time.Now()
	vol.store.volumes[vol.name] = vol
	return nil
}

func (vol *volume) rename(name string, owner int) {
	delete(vol.store.volumes, vol.name)
	vol.name, vol.owner = name, owner
	vol.store.volumes[name] = vol
}

func (vol *volume) hasLinkedClones() bool {
	return slices.ContainsFunc(vol.store.list(), func(other *volume) bool { return other.base == vol })
}

// free erases a volume. Only the kernel stands in the way, and only for a block device that is open.
func (c *call) free(vol *volume) error {
	return c.holding(vol.store.lock(), func() error {
		if vol.hasLinkedClones() {
			return die("base volume '%s' is still in use by linked clones", vol.id())
		}
		if c.isOpen(vol) && !vol.store.hasFiles() {
			return die("can't remove '%s': volume is in use", vol.id())
		}
		delete(vol.store.volumes, vol.name)
		if c.isOpen(vol) {
			return nil
		}
		return c.unlocked(func() error { return os.RemoveAll(vol.dir) })
	})
}

// freeAll erases what it can, and only logs the rest.
func (c *call) freeAll(volumes []*volume) {
	for _, vol := range volumes {
		if err := c.free(vol); err != nil {
			c.logf("Could not remove disk '%s', check manually: %v", vol.id(), err)
		}
	}
}

func (s *Simulator) isOpen(vol *volume) bool {
	for _, v := range s.vms {
		if v.run != nil && v.run.slotOf(vol) != "" {
			return true
		}
	}
	return false
}
