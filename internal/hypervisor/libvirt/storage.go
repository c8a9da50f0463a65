package libvirt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

// poolParent is where a missing pool is made. AppArmor and SELinux already expect images there.
const poolParent = "/var/lib/libvirt/images"

// filePools are the pool types whose volumes are files, as qcow2 overlays must be.
var filePools = []string{"dir", "fs", "netfs"}

// Volumes have no metadata, so the ownership id is part of each name.
func (s session) osVolume(machine string) string   { return machine + "." + s.owner + ".os.qcow2" }
func (s session) seedVolume(machine string) string { return machine + "." + s.owner + ".seed.iso" }
func (s session) dataVolume(machine, disk string) string {
	return machine + "." + s.owner + ".disk-" + disk + ".qcow2"
}

// findPool returns a pool, started, or nil if there is none. A stopped pool hides its volumes,
// which must never pass for their being gone.
func (s session) findPool(name string) (*virt.StoragePool, error) {
	pool, err := s.StoragePoolLookupByName(name)
	if isCode(err, virt.ErrNoStoragePool) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	active, err := s.StoragePoolIsActive(pool)
	if err == nil && active == 0 {
		err = fmt.Errorf("storage pool %s is stopped; start it with `virsh pool-start %[1]s`", name)
	}
	return &pool, err
}

func (s session) ensurePool(name string) (virt.StoragePool, error) {
	folder := path.Join(poolParent, name)
	pool, err := s.StoragePoolLookupByName(name)
	if isCode(err, virt.ErrNoStoragePool) {
		definition := libvirtxml.StoragePool{Type: "dir", Name: name, Target: &libvirtxml.StoragePoolTarget{Path: folder}}
		var text string
		if text, err = definition.Marshal(); err != nil {
			return pool, err
		}
		if pool, err = s.StoragePoolDefineXML(text, 0); err == nil {
			err = errors.Join(s.StoragePoolSetAutostart(pool, 1), s.StoragePoolCreate(pool, virt.StoragePoolCreateWithBuild))
		}
		return pool, err
	}
	_, err = s.findPool(name)
	return pool, err
}

// findVolume returns nil if the volume is gone.
func (s session) findVolume(poolName, name string) (*virt.StorageVol, error) {
	pool, err := s.findPool(poolName)
	if err != nil || pool == nil {
		return nil, err
	}
	volume, err := s.StorageVolLookupByName(*pool, name)
	if isCode(err, virt.ErrNoStorageVol) {
		return nil, nil
	}
	return &volume, err
}

func (s session) volumePath(pool, name string) (string, error) {
	volume, err := s.findVolume(pool, name)
	if err != nil {
		return "", err
	} else if volume == nil {
		return "", fmt.Errorf("volume %s is gone from pool %s; run `pulumi up --refresh`", name, pool)
	}
	return s.StorageVolGetPath(*volume)
}

// createVolume replaces any volume of that name. The pool may still list one whose file was removed by hand.
func (s session) createVolume(poolName, name, format string, bytes uint64, backing *libvirtxml.StorageVolumeBackingStore) (virt.StorageVol, error) {
	pool, err := s.ensurePool(poolName)
	if err == nil {
		err = s.deleteVolume(poolName, name)
	}
	if err != nil {
		return virt.StorageVol{}, err
	}
	definition := libvirtxml.StorageVolume{
		Name:       name,
		Capacity:   &libvirtxml.StorageVolumeSize{Value: bytes},
		Allocation: &libvirtxml.StorageVolumeSize{},
		Target: &libvirtxml.StorageVolumeTarget{
			Format:      &libvirtxml.StorageVolumeTargetFormat{Type: format},
			Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"},
		},
		BackingStore: backing,
	}
	if format == "qcow2" {
		// libvirt's default is the old 0.10 format, in which discards free no space.
		definition.Target.Compat = "1.1"
	}
	text, err := definition.Marshal()
	if err != nil {
		return virt.StorageVol{}, err
	}
	return s.StorageVolCreateXML(pool, text, 0)
}

// upload replaces a volume with the content.
func (s session) upload(pool, name string, content io.Reader, size int64) (virt.StorageVol, error) {
	volume, err := s.createVolume(pool, name, "raw", uint64(size), nil)
	if err != nil {
		return volume, err
	}
	if err := s.StorageVolUpload(volume, content, 0, uint64(size), 0); err != nil {
		return volume, errors.Join(err, s.StorageVolDelete(volume, 0))
	}
	return volume, nil
}

func (s session) deleteVolume(pool, name string) error {
	volume, err := s.findVolume(pool, name)
	if err != nil || volume == nil {
		return err
	}
	return s.StorageVolDelete(*volume, 0)
}

// volumeSize returns 0 for a volume that is gone, also where its file was removed behind libvirt's back.
func (s session) volumeSize(pool, name string) (plan.Size, error) {
	volume, err := s.findVolume(pool, name)
	if err != nil || volume == nil {
		return 0, err
	}
	_, capacity, _, err := s.StorageVolGetInfo(*volume)
	if isCode(err, virt.ErrNoStorageVol) {
		return 0, nil
	}
	return plan.SizeOf(capacity), err
}

// grow enlarges a volume: through QEMU while the machine has it open, since QEMU locks the file.
func (s session) grow(machine, pool, name string, size plan.Size) error {
	current, err := s.volumeSize(pool, name)
	if err != nil || current >= size {
		return err
	}
	file, err := s.volumePath(pool, name)
	if err != nil {
		return err
	}
	dom, err := s.ourDomain(machine)
	if err != nil {
		return err
	}
	if dom != nil && dom.live != nil && findDisk(dom.live, file) != nil {
		return s.DomainBlockResize(dom.handle, file, size.Bytes(), virt.DomainBlockResizeBytes)
	}
	volume, err := s.StorageVolLookupByPath(file)
	if err != nil {
		return err
	}
	return s.StorageVolResize(volume, size.Bytes(), 0)
}

// EnsureDisk makes a data disk or grows it.
func (d *Driver) EnsureDisk(ctx context.Context, disk hypervisor.Disk) error {
	return d.changeStorage(ctx, fmt.Sprintf("making disk %s of %s", disk.Name, disk.Machine), func(s session) error {
		name := s.dataVolume(disk.Machine, disk.Name)
		size, err := s.volumeSize(disk.Storage, name)
		switch {
		case err != nil:
			return err
		case size != 0:
			return s.grow(disk.Machine, disk.Storage, name, disk.Size)
		}
		_, err = s.createVolume(disk.Storage, name, "qcow2", disk.Size.Bytes(), nil)
		return err
	})
}

// DiskSize returns 0 for a disk that is gone.
func (d *Driver) DiskSize(ctx context.Context, disk hypervisor.Disk) (plan.Size, error) {
	return query(ctx, d, callLimit, fmt.Sprintf("reading disk %s of %s", disk.Name, disk.Machine), func(s session) (plan.Size, error) {
		return s.volumeSize(disk.Storage, s.dataVolume(disk.Machine, disk.Name))
	})
}

// DeleteDisk removes a data disk that its machine no longer has.
func (d *Driver) DeleteDisk(ctx context.Context, disk hypervisor.Disk) error {
	return d.changeStorage(ctx, fmt.Sprintf("deleting disk %s of %s", disk.Name, disk.Machine), func(s session) error {
		dom, err := s.ourDomain(disk.Machine)
		if err != nil {
			return err
		}
		if dom != nil && (slices.Contains(s.dataDisks(&dom.defined), disk.Name) || dom.live != nil && slices.Contains(s.dataDisks(dom.live), disk.Name)) {
			return hypervisor.ErrAttached
		}
		return s.deleteVolume(disk.Storage, s.dataVolume(disk.Machine, disk.Name))
	})
}

// PutSeed stores a machine's cloud-init ISO beside its OS disk.
func (d *Driver) PutSeed(ctx context.Context, seed hypervisor.Seed, iso []byte) error {
	return d.changeStorage(ctx, "storing the cloud-init ISO of "+seed.Machine, func(s session) error {
		_, err := s.upload(seed.Storage, s.seedVolume(seed.Machine), bytes.NewReader(iso), int64(len(iso)))
		return err
	})
}

// HasSeed reports whether a machine's cloud-init ISO is there.
func (d *Driver) HasSeed(ctx context.Context, seed hypervisor.Seed) (bool, error) {
	return query(ctx, d, callLimit, "reading the cloud-init ISO of "+seed.Machine, func(s session) (bool, error) {
		size, err := s.volumeSize(seed.Storage, s.seedVolume(seed.Machine))
		return size != 0, err
	})
}

// DeleteSeed removes a machine's cloud-init ISO.
func (d *Driver) DeleteSeed(ctx context.Context, seed hypervisor.Seed) error {
	return d.changeStorage(ctx, "deleting the cloud-init ISO of "+seed.Machine, func(s session) error {
		return s.deleteVolume(seed.Storage, s.seedVolume(seed.Machine))
	})
}
