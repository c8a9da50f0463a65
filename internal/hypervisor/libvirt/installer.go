package libvirt

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/progress"
)

// These follow the OS disk, which wins once the installer has filled it. A blank disk and an empty drive are passed over.
const (
	isoOrder     = 2
	networkOrder = 3
)

func (s session) isoPrefix() string { return "base." + s.owner + ".installer-" }

// equipForInstaller makes the drive bootable, and adds a screen. It has no password, so it listens only on loopback.
func equipForInstaller(domain *libvirtxml.Domain) {
	findDrive(domain).Boot = &libvirtxml.DomainDeviceBoot{Order: isoOrder}
	domain.Devices.Graphics = []libvirtxml.DomainGraphic{{VNC: &libvirtxml.DomainGraphicVNC{AutoPort: "yes", Listen: "127.0.0.1"}}}
	domain.Devices.Inputs = []libvirtxml.DomainInput{{Type: "tablet", Bus: "virtio"}}
}

// findDrive returns nil if our CD-ROM drive was removed by hand.
func findDrive(domain *libvirtxml.Domain) *libvirtxml.DomainDisk {
	for i, disk := range domain.Devices.Disks {
		if disk.Device == "cdrom" && disk.Target.Dev == cdTarget {
			return &domain.Devices.Disks[i]
		}
	}
	return nil
}

func netboots(domain *libvirtxml.Domain) bool {
	return len(domain.Devices.Interfaces) > 0 && domain.Devices.Interfaces[0].Boot != nil
}

func setNetboot(domain *libvirtxml.Domain, on bool) {
	if cards := domain.Devices.Interfaces; len(cards) > 0 {
		if cards[0].Boot = nil; on {
			cards[0].Boot = &libvirtxml.DomainDeviceBoot{Order: networkOrder}
		}
	}
}

// holdsISO reports whether the drive holds the planned ISO, or nothing where none is planned.
func (s session) holdsISO(domain *libvirtxml.Domain, m hypervisor.Machine) bool {
	var file string
	if drive := findDrive(domain); drive != nil {
		file = diskFile(*drive)
	}
	if m.Image.ISO == "" {
		return file == ""
	}
	return strings.HasPrefix(path.Base(file), s.isoPrefix()+m.ISOKey())
}

// setInstaller puts the planned ISO into the definition, and into a running machine's drive.
func (s session) setInstaller(ctx context.Context, dom *domain, m hypervisor.Machine) error {
	setNetboot(&dom.defined, m.Image.Netboot)
	drive := findDrive(&dom.defined)
	switch {
	case drive == nil && m.Image.ISO == "":
		return nil
	case drive == nil:
		return errors.New("its CD-ROM drive, " + cdTarget + ", is gone; add one again")
	}
	file, err := s.ensureISO(ctx, dom, m)
	if err != nil {
		return err
	}
	if drive.Source = medium(file); dom.live == nil {
		return nil
	}
	if live := findDrive(dom.live); live != nil && diskFile(*live) != file {
		return s.changeMedium(dom, *live, file, virt.DomainDeviceModifyLive)
	}
	return nil
}

// ensureISO returns the path of the machine's ISO, if it has one. As with a base image, one that nothing uses may be an upload that was cut short.
func (s session) ensureISO(ctx context.Context, dom *domain, m hypervisor.Machine) (string, error) {
	if m.Image.ISO == "" {
		return "", nil
	}
	pool := m.OSDisk.Storage
	if s.holdsISO(&dom.defined, m) {
		file := diskFile(*findDrive(&dom.defined))
		if size, err := s.volumeSize(pool, path.Base(file)); err != nil || size != 0 {
			return file, err
		}
	}
	iso, name, err := m.ISO(ctx)
	if err != nil {
		return "", err
	}
	name = s.isoPrefix() + name
	if err := s.deleteUnusedISOs(pool); err != nil {
		return "", err
	}
	if size, err := s.volumeSize(pool, name); err != nil {
		return "", err
	} else if size != 0 {
		return s.volumePath(pool, name)
	}
	content, size, err := iso.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	volume, err := s.upload(pool, name, progress.Meter(ctx, "storing "+iso.Name(), size, content), size)
	if err != nil {
		return "", err
	}
	return s.StorageVolGetPath(volume)
}

func (s session) deleteUnusedISOs(pool string) error {
	volumes, err := s.volumes(pool)
	volumes = slices.DeleteFunc(volumes, func(v virt.StorageVol) bool { return !strings.HasPrefix(v.Name, s.isoPrefix()) })
	if err != nil || len(volumes) == 0 {
		return err
	}
	used, err := s.filesInUse()
	if err != nil {
		return err
	}
	for _, volume := range volumes {
		file, err := s.StorageVolGetPath(volume)
		if err == nil && !used[file] {
			err = s.StorageVolDelete(volume, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// filesInUse looks at others' domains too: a clone that someone made by hand keeps its ISO.
func (s session) filesInUse() (map[string]bool, error) {
	handles, _, err := s.ConnectListAllDomains(1, 0)
	used := map[string]bool{}
	for _, handle := range handles {
		for _, flags := range []virt.DomainXMLFlags{virt.DomainXMLInactive, 0} {
			var definition libvirtxml.Domain
			if err := s.readXML(handle, flags, &definition); err != nil && !isCode(err, virt.ErrNoDomain) {
				return nil, err
			}
			if definition.Devices == nil {
				continue
			}
			for _, disk := range definition.Devices.Disks {
				used[diskFile(disk)] = true
			}
		}
	}
	return used, err
}
