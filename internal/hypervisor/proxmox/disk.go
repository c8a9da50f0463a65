package proxmox

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

// Proxmox erases the disks that a VM owns along with it. So data disks belong to a keeper: a VM that
// never runs, one on each node. Attached to a machine, they are in that machine's backups.
const keeperDescription = "Owns the data disks of k3svm machines, so that they outlive a rebuilt VM. It never runs. Don't remove it."

func (d *Driver) keeperName() string { return "disks@" + d.node }

var dataVolumePattern = regexp.MustCompile(`^vm-\d+-k3svm-(\w+)-([a-z0-9-]+)_([a-z0-9-]+)(\.\w+)?$`)

// dataDiskOf reads the name of one of the stack's data volumes.
func (d *Driver) dataDiskOf(file string) (machine, disk string, ours bool) {
	match := dataVolumePattern.FindStringSubmatch(file)
	if match == nil || match[1] != d.owner {
		return "", "", false
	}
	return match[2], match[3], true
}

// dataSlots returns the slots of a VM's data disks by their names.
func (d *Driver) dataSlots(v *vm) map[string]string {
	slots := map[string]string{}
	for slot, drive := range v.drives() {
		if _, disk, ours := d.dataDiskOf(volume{VolID: drive[""]}.file()); ours {
			slots[disk] = slot
		}
	}
	return slots
}

// placedDisk is a data disk and its machine, either of which may be missing.
type placedDisk struct {
	*volume
	vm   *vm
	node string
	slot string
}

func (d *Driver) findDisk(ctx context.Context, disk hypervisor.Disk) (found placedDisk, err error) {
	found.node = d.node
	if found.vm, err = d.find(ctx, disk.Machine, 0); err != nil {
		return found, err
	} else if found.vm != nil {
		found.node, found.slot = found.vm.node, d.dataSlots(found.vm)[disk.Name]
	}
	found.volume, err = d.findDataVolume(ctx, found.node, disk)
	return found, err
}

func (d *Driver) findDataVolume(ctx context.Context, node string, disk hypervisor.Disk) (*volume, error) {
	return d.findVolume(ctx, node, disk.Storage, "images", func(file string) bool {
		machine, name, ours := d.dataDiskOf(file)
		return ours && machine == disk.Machine && name == disk.Name
	})
}

// EnsureDisk makes a data disk or grows it. Only a VM's disk can be resized, so one whose machine is gone grows when it is next attached.
func (d *Driver) EnsureDisk(ctx context.Context, disk hypervisor.Disk) error {
	return d.do(ctx, fmt.Sprintf("making disk %s of %s", disk.Name, disk.Machine), func() error {
		found, err := d.findDisk(ctx, disk)
		switch {
		case err != nil:
			return err
		case found.volume == nil:
			return d.allocate(ctx, found.node, disk)
		case found.slot != "":
			return d.grow(ctx, found.vm, found.slot, disk.Size)
		default:
			return nil
		}
	})
}

func (d *Driver) allocate(ctx context.Context, node string, disk hypervisor.Disk) error {
	unlock, err := d.locks.Lock(ctx, d.keeperName())
	if err != nil {
		return err
	}
	defer unlock()
	keeper, err := d.ensureVM(ctx, qemu, d.keeperName(), 0, func(id int) error {
		return d.send(ctx, http.MethodPost, fmt.Sprintf("/nodes/%s/qemu", d.node), params{
			"vmid": strconv.Itoa(id), "name": "k3svm-disks-" + d.owner, "tags": ourTag, "memory": "16", "protection": "1",
			"description": mark{owner: d.owner, machine: d.keeperName(), id: id}.under(keeperDescription),
		})
	})
	if err != nil {
		return exhaustedError{err}
	}
	storages, err := d.storages(ctx, node)
	if err != nil {
		return err
	}
	file := fmt.Sprintf("vm-%d-k3svm-%s-%s_%s", keeper.id, d.owner, disk.Machine, disk.Name)
	switch s := storages[disk.Storage]; {
	case s.onFiles():
		file += ".qcow2"
	case s.Type == "btrfs":
		file += ".raw"
	}
	body := params{"vmid": strconv.Itoa(keeper.id), "filename": file, "size": gibibytes(disk.Size)}
	if format := strings.TrimPrefix(path.Ext(file), "."); format != "" {
		body["format"] = format
	}
	err = d.writing(ctx, func() error { return d.send(ctx, http.MethodPost, contentPath(node, disk.Storage), body) })
	return againIf(err, "already exists")
}

// againIf starts a step over after an error which shows that an earlier attempt has taken effect.
func againIf(err error, text string) error {
	if err != nil && strings.Contains(err.Error(), text) {
		return fmt.Errorf("%w: %w", errAgain, err)
	}
	return err
}

// grow gives the new size, not the difference, so it can be sent again.
func (d *Driver) grow(ctx context.Context, v *vm, slot string, size plan.Size) error {
	if driveSize(v.drives()[slot]) >= size {
		return nil
	}
	return againIf(d.send(ctx, http.MethodPut, v.path("/resize"), params{"disk": slot, "size": gibibytes(size)}), "already at specified size")
}

// DiskSize returns 0 for a disk that is gone.
func (d *Driver) DiskSize(ctx context.Context, disk hypervisor.Disk) (plan.Size, error) {
	return step(ctx, d, fmt.Sprintf("reading disk %s of %s", disk.Name, disk.Machine), func() (plan.Size, error) {
		found, err := d.findDisk(ctx, disk)
		if err != nil || found.volume == nil {
			return 0, err
		}
		return plan.SizeOf(found.Size.int()), nil
	})
}

// DeleteDisk removes a data disk that its machine no longer has, and the keeper after its last disk.
func (d *Driver) DeleteDisk(ctx context.Context, disk hypervisor.Disk) error {
	unlock, err := d.locks.Lock(ctx, d.keeperName())
	if err != nil {
		return err
	}
	defer unlock()
	return d.do(ctx, fmt.Sprintf("deleting disk %s of %s", disk.Name, disk.Machine), func() error {
		found, err := d.findDisk(ctx, disk)
		switch {
		case err != nil:
			return err
		case found.slot != "":
			return hypervisor.ErrAttached
		case found.volume != nil:
			if err := d.deleteVolume(ctx, found.node, *found.volume); err != nil {
				return err
			}
		}
		return d.deleteIdleKeeper(ctx)
	})
}

func (d *Driver) deleteIdleKeeper(ctx context.Context) error {
	keeper, err := d.find(ctx, d.keeperName(), 0)
	if err != nil || keeper == nil {
		return err
	}
	storages, err := d.storages(ctx, keeper.node)
	if err != nil {
		return err
	}
	for _, s := range storages {
		if s.Active != "1" || !strings.Contains(s.Content, "images") {
			continue
		}
		kept, err := get[[]volume](ctx, d, contentPath(keeper.node, s.Storage), params{"content": "images", "vmid": strconv.Itoa(keeper.id)})
		if err != nil || len(kept) > 0 {
			return err
		}
	}
	if err := d.send(ctx, http.MethodPut, keeper.path("/config"), params{"protection": "0"}); err != nil {
		return againIf(err, "does not exist")
	}
	return d.destroy(ctx, keeper)
}

// Detach takes a data disk from a stopped machine. The machine doesn't own it, so it is only let go.
func (d *Driver) Detach(ctx context.Context, machine, disk string) error {
	return d.withVM(ctx, "detaching disk "+disk+" from", machine, func(v *vm) error {
		slot, attached := d.dataSlots(v)[disk]
		if !attached {
			return nil
		}
		return d.configure(ctx, v, params{slot: ""})
	})
}
