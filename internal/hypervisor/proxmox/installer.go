package proxmox

import (
	"context"
	"fmt"
	"strings"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

// installerOptions boot the disk first, which is passed over until the installer has filled it.
// The drive is there even when empty: Proxmox changes a running VM's ISO, but adds no IDE drive to it.
func (d *Driver) installerOptions(m hypervisor.Machine, mark mark) params {
	wanted := params{isoSlot: emptyDrive, "boot": "order=" + osSlot + ";" + isoSlot}
	switch {
	case m.Image.StoredISO != "":
		wanted[isoSlot] = m.Image.StoredISO + ",media=cdrom"
	case d.namesISO(mark, m):
		wanted[isoSlot] = d.storedID("iso", mark.image) + ",media=cdrom"
	case m.Image.ISO != "":
		// It is yet to be stored. No drive holds this, so it shows as drift.
		wanted[isoSlot] = m.Image.ISO
	}
	if m.Image.Netboot {
		wanted["boot"] += ";net0"
	}
	return wanted
}

func (d *Driver) namesISO(mark mark, m hypervisor.Machine) bool {
	return m.Image.ISO != "" && strings.HasPrefix(mark.image, d.isoPrefix()+m.ISOKey())
}

// withISO calls use with the file that the machine's ISO is stored as, or with none if it has no ISO for us to store.
func (d *Driver) withISO(ctx context.Context, m hypervisor.Machine, has mark, use func(file string) error) error {
	if m.Image.ISO == "" {
		return use("")
	}
	if d.namesISO(has, m) {
		if stored, err := d.hasFile(ctx, d.node, "iso", d.storedID("iso", has.image)); err != nil {
			return err
		} else if stored {
			return use(has.image)
		}
	}
	iso, name, err := m.ISO(ctx)
	if err != nil {
		return exhaustedError{err}
	}
	file := d.isoPrefix() + name
	return d.withImage(ctx, iso, "iso", file, func() error { return use(file) })
}

// createBlank makes a VM with an empty OS disk. Proxmox's default display is one that an installer can use.
func (d *Driver) createBlank(ctx context.Context, m hypervisor.Machine, id int) error {
	return d.withISO(ctx, m, mark{}, func(file string) error {
		return d.create(ctx, m, id, file, params{osSlot: newDisk(m.OSDisk) + diskOptions})
	})
}

func newDisk(disk plan.OSDisk) string { return fmt.Sprintf("%s:%d", disk.Storage, disk.Size/plan.GiB) }

// alignInstaller also marks the VM as booted: it may hold a system from the moment that it can start.
func (d *Driver) alignInstaller(ctx context.Context, v *vm, m hypervisor.Machine) error {
	if err := d.joinPool(ctx, v); err != nil {
		return err
	}
	isNew := !v.mark.booted
	err := d.withISO(ctx, m, v.mark, func(file string) error {
		mark := v.mark
		mark.image, mark.booted = file, true
		return d.setHardware(ctx, v, m, mark, nil)
	})
	if err != nil || isNew {
		return err
	}
	return d.deleteUnusedImages(ctx)
}
