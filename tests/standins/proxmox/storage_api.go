package proxmox

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

type storageReply struct {
	Storage      string  `json:"storage,omitempty"`
	Type         string  `json:"type"`
	Content      string  `json:"content"`
	Shared       int     `json:"shared"`
	Active       int     `json:"active"`
	Enabled      int     `json:"enabled"`
	Total        int64   `json:"total"`
	Used         int64   `json:"used"`
	Avail        int64   `json:"avail"`
	UsedFraction float64 `json:"used_fraction,omitempty"`
}

func (st *store) status() storageReply {
	return storageReply{
		Type: st.Type, Content: strings.Join(st.Content, ","), Shared: bit(st.Shared), Active: 1, Enabled: 1,
		Total: st.Size, Used: st.used(), Avail: max(0, st.Size-st.used()),
	}
}

func (c *call) maySeeStorage(name string) bool {
	return c.may("/storage/"+name, "Datastore.Audit", "Datastore.AllocateSpace")
}

func (c *call) listStorageConfigs() (any, error) {
	type entry struct {
		Storage string `json:"storage"`
		Type    string `json:"type"`
		Content string `json:"content"`
		Shared  int    `json:"shared,omitempty"`
		Nodes   string `json:"nodes,omitempty"`
	}
	list := []entry{}
	for _, spec := range c.opts.Storages {
		if c.maySeeStorage(spec.Name) && (!c.params.has("type") || c.params["type"] == spec.Type) {
			list = append(list, entry{spec.Name, spec.Type, strings.Join(spec.Content, ","), bit(spec.Shared), strings.Join(spec.Nodes, ",")})
		}
	}
	return list, nil
}

// listStorages also lists, as disabled, the storages that are limited to other nodes.
func (c *call) listStorages() (any, error) {
	wanted := splitList(c.params["content"])
	list := []storageReply{}
	for _, spec := range c.opts.Storages {
		entry := storageReply{Type: spec.Type, Content: strings.Join(spec.Content, ","), Shared: bit(spec.Shared)}
		if st, err := c.store(c.node, spec.Name); err == nil {
			entry = st.status()
			entry.UsedFraction = float64(entry.Used) / float64(entry.Total)
		}
		entry.Storage = spec.Name
		switch {
		case !c.maySeeStorage(spec.Name), c.params.flag("enabled") && entry.Enabled == 0:
		case c.params.has("storage") && c.params["storage"] != spec.Name:
		case len(wanted) > 0 && len(without(wanted, spec.Content...)) == len(wanted):
		default:
			list = append(list, entry)
		}
	}
	return list, nil
}

func (c *call) getStorageStatus() (any, error) {
	st, err := c.store(c.node, c.params["storage"])
	if err != nil {
		return nil, badParam("storage", "No such storage.")
	}
	return st.status(), nil
}

func (c *call) listContent() (any, error) {
	st, err := c.store(c.node, c.params["storage"])
	if err != nil {
		return nil, err
	}
	type entry struct {
		ID      string `json:"volid"`
		Content string `json:"content"`
		Format  string `json:"format"`
		Size    int64  `json:"size"`
		Created int64  `json:"ctime"`
		Owner   int    `json:"vmid,omitempty"`
	}
	list := []entry{}
	for _, vol := range st.list() {
		switch {
		case c.needVolume(st, vol.volumeName) != nil:
		case c.params.has("content") && c.params["content"] != vol.content:
		case c.params.has("vmid") && c.params.number("vmid") != vol.owner:
		default:
			list = append(list, entry{vol.id(), vol.content, vol.format, vol.size, vol.created.Unix(), vol.owner})
		}
	}
	return list, nil
}

func (c *call) allocateVolume() (any, error) {
	st, err := c.store(c.node, c.params["storage"])
	if err != nil {
		return nil, err
	}
	want := allocation{
		owner: c.params.number("vmid"), size: parseSize(c.params["size"], KiB), file: c.params["filename"], format: c.params["format"],
	}
	extension := strings.TrimPrefix(path.Ext(want.file), ".")
	if slices.Contains([]string{"raw", "qcow2", "vmdk"}, extension) {
		if want.format != "" && want.format != extension {
			return nil, badParam("format", "different storage formats (%s != %s)", want.format, extension)
		}
		want.format = extension
	}
	switch {
	case st.hasFiles() && !fileDisk.MatchString(st.diskName(want.owner, want.file)):
		return nil, die("unable to parse volume filename '%s'", want.file)
	case !st.hasFiles() && (!strings.HasPrefix(want.file, fmt.Sprintf("vm-%d-", want.owner)) || !blockDisk.MatchString(want.file)):
		return nil, die("illegal name '%s' - should be 'vm-%d-*'", want.file, want.owner)
	}
	vol, err := c.allocate(st, want)
	if err != nil {
		return nil, err
	}
	return vol.id(), nil
}

// volumeInPath takes a full id or just the name.
func (c *call) volumeInPath() (*store, volumeName, error) {
	id, storage := c.params["volume"], c.params["storage"]
	if !shapes["pve-volume-id"].MatchString(id) {
		id = storage + ":" + id
	}
	if named, _, _ := strings.Cut(id, ":"); named != storage {
		return nil, volumeName{}, badParam("volume", "storage ID mismatch (%s != %s)", named, storage)
	}
	return c.locate(id)
}

func (c *call) getVolume() (any, error) {
	st, name, err := c.volumeInPath()
	if err != nil {
		return nil, err
	}
	if err := c.needVolume(st, name); err != nil {
		return nil, err
	}
	vol := st.volumes[name.name]
	if vol == nil {
		return nil, die("volume_size_info on '%s:%s' failed", st.Name, name.name)
	}
	return struct {
		Path   string `json:"path"`
		Format string `json:"format"`
		Size   int64  `json:"size"`
		Used   int64  `json:"used"`
	}{Path: path.Join("/mnt/pve", st.Name, vol.name), Format: vol.format, Size: vol.size}, nil
}

func (c *call) deleteVolume() (any, error) {
	st, name, err := c.volumeInPath()
	if err != nil {
		return nil, err
	}
	if err := c.need(st.aclPath(), "Datastore.Allocate"); err != nil {
		return nil, err
	}
	id := st.Name
	if name.owner != 0 {
		id = fmt.Sprint(name.owner, "@", id)
	}
	t := c.forkOn(c.node, "imgdel", id, func(c *call) error {
		vol := st.volumes[name.name]
		switch {
		case vol != nil:
			return c.free(vol)
		case st.hasFiles():
			c.logf("disk image '%s' does not exist", name.name)
			return nil
		default:
			return die("no such volume '%s:%s'", st.Name, name.name)
		}
	})
	return c.linger(t, c.params.number("delay"))
}
