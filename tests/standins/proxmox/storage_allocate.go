package proxmox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// allocation asks for a new disk.
type allocation struct {
	owner int
	size  int64
	// file defaults to the owner's next free vm-N-disk-M, and format to raw.
	file, format string
	// source is copied, or with linked, rested on.
	source *volume
	linked bool
	// root makes it a container's.
	root bool
}

func (c *call) allocate(st *store, want allocation) (vol *volume, err error) {
	if !want.root && !st.holds("images") {
		return nil, die("storage '%s' does not support vm images", st.Name)
	}
	if !c.isRoot() {
		c.allocating++
		c.peakAllocating = max(c.peakAllocating, c.allocating)
		defer func() { c.allocating-- }()
	}
	err = c.holding(st.lock(), func() error {
		if err := c.pause(c.opts.Timing.Allocation); err != nil {
			return err
		}
		vol, err = st.newDisk(want)
		if err != nil {
			return err
		}
		return c.add(vol)
	})
	if err != nil || want.source == nil {
		return vol, err
	}
	vol.bootable, vol.provisioned = want.source.bootable, want.source.provisioned
	if want.source.content != "images" {
		return vol, nil
	}
	return vol, c.unlocked(func() error { return c.copyDir(want.source.dir, vol.dir) })
}

func (c *call) copyDir(from, to string) error {
	if entries, _ := os.ReadDir(from); len(entries) == 0 {
		return nil
	}
	if out, err := exec.CommandContext(c.ctx, "cp", "-a", from+"/.", to).CombinedOutput(); err != nil {
		return fmt.Errorf("copy failed: %w: %s", err, out)
	}
	return nil
}

func (st *store) newDisk(want allocation) (*volume, error) {
	if want.linked && st.hasFiles() {
		want.format = "qcow2"
	}
	want.format = cmp.Or(want.format, "raw")
	if !st.hasFiles() && want.format != "raw" {
		return nil, die("unsupported format '%s'", want.format)
	}
	name := st.diskName(want.owner, cmp.Or(want.file, st.freeFile(want.owner, want.format)))
	if st.volumes[name] != nil {
		return nil, die("disk image '%s' already exists", name)
	}
	vol := &volume{store: st, volumeName: volumeName{name, "images", want.format, want.owner}, size: st.roundUp(want.size)}
	if vol.size == 0 {
		return nil, die("unable to create image: size must be greater than zero")
	}
	if want.root {
		if vol.content = "rootdir"; st.Type == "zfspool" {
			vol.name, vol.format = strings.Replace(name, "vm-", "subvol-", 1), "subvol"
		}
	}
	if want.linked {
		if vol.base = want.source; st.Type != "lvmthin" {
			vol.name = want.source.name + "/" + name
		}
	}
	return vol, st.fits(vol.size)
}

// fits fails where a thick storage lacks the room, or a thin one is full already.
func (st *store) fits(more int64) error {
	if free := st.Size - st.used(); free <= 0 || st.Type == "lvm" && more > free {
		return die("not enough free space (%d < %d)", max(free, 0)/KiB, more/KiB)
	}
	return nil
}

func (st *store) roundUp(size int64) int64 {
	unit := KiB
	switch st.Type {
	case "lvm", "lvmthin":
		unit = 4 * MiB
	case "zfspool", "rbd":
		unit = MiB
	}
	return (size + unit - 1) / unit * unit
}

func (st *store) diskName(owner int, file string) string {
	if st.hasFiles() {
		return fmt.Sprint(owner, "/", file)
	}
	return file
}

func (st *store) freeFile(owner int, format string) string {
	for n := 0; ; n++ {
		stem := fmt.Sprintf("-%d-disk-%d", owner, n)
		taken := func(vol *volume) bool {
			return strings.HasSuffix(strings.TrimSuffix(vol.name, "."+vol.format), stem)
		}
		if !slices.ContainsFunc(st.list(), taken) {
			return st.withExtension("vm"+stem, format)
		}
	}
}

func (st *store) withExtension(file, format string) string {
	if st.hasFiles() {
		return file + "." + format
	}
	return file
}
