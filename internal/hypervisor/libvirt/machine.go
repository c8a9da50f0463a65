package libvirt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/progress"
)

type domain struct {
	handle  virt.Domain
	defined libvirtxml.Domain
	// live is nil while the machine is off.
	live  *libvirtxml.Domain
	state virt.DomainState
	ours  bool
}

// findDomain returns nil if no domain has the name.
func (s session) findDomain(name string) (*domain, error) {
	handle, err := s.DomainLookupByName(name)
	if isCode(err, virt.ErrNoDomain) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	dom := &domain{handle: handle}
	if err := s.readXML(handle, virt.DomainXMLInactive, &dom.defined); err != nil {
		return nil, err
	}
	dom.ours = s.owner != "" && dom.defined.Metadata != nil && readMark(dom.defined.Metadata.XML).Owner == s.owner
	state, _, err := s.DomainGetState(handle, 0)
	if dom.state = virt.DomainState(state); err != nil || dom.state == virt.DomainShutoff {
		return dom, err
	}
	dom.live = &libvirtxml.Domain{}
	return dom, s.readXML(handle, 0, dom.live)
}

// readXML includes passwords, such as VNC's, so that defining the domain again keeps them.
func (s session) readXML(handle virt.Domain, flags virt.DomainXMLFlags, into *libvirtxml.Domain) error {
	text, err := s.DomainGetXMLDesc(handle, flags|virt.DomainXMLSecure)
	if err != nil {
		return err
	}
	return into.Unmarshal(text)
}

// ourDomain returns nil unless the stack has a domain of that name.
func (s session) ourDomain(name string) (*domain, error) {
	dom, err := s.findDomain(name)
	if err != nil || dom == nil || !dom.ours {
		return nil, err
	}
	return dom, nil
}

func (d *Driver) withDomain(ctx context.Context, doing, name string, work func(session, *domain) error) error {
	return d.do(ctx, doing+" "+name, func(s session) error {
		dom, err := s.ourDomain(name)
		if err != nil {
			return err
		} else if dom == nil {
			return hypervisor.ErrGone
		}
		return work(s, dom)
	})
}

func (s session) define(definition *libvirtxml.Domain) (virt.Domain, error) {
	text, err := definition.Marshal()
	if err != nil {
		return virt.Domain{}, err
	}
	return s.DomainDefineXML(text)
}

// EnsureMachine makes a machine, or brings one that exists into line.
func (d *Driver) EnsureMachine(ctx context.Context, m hypervisor.Machine) error {
	dom, err := query(ctx, d, callLimit, "reading machine "+m.Name, func(s session) (*domain, error) { return s.findDomain(m.Name) })
	switch {
	case err != nil:
		return err
	case dom == nil:
		if err := d.createOSDisk(ctx, m); err != nil {
			return err
		}
	case !dom.ours:
		return hypervisor.ForeignError("domain", m.Name)
	}
	return d.changeStorage(ctx, "defining machine "+m.Name, func(s session) error {
		if dom == nil {
			osFile, err := s.volumePath(m.OSDisk.Storage, s.osVolume(m.Name))
			var seedFile string
			if err == nil && !m.Image.IsInstaller() {
				seedFile, err = s.volumePath(m.Seed().Storage, s.seedVolume(m.Name))
			}
			if err != nil {
				return err
			}
			dom = &domain{defined: newDomain(m, s.owner, osFile, seedFile)}
		}
		if m.Image.IsInstaller() {
			if err := s.setInstaller(ctx, dom, m); err != nil {
				return err
			}
		}
		setHardware(&dom.defined, m.Hardware, d.host.Libvirt.Emulation)
		dom.defined.Description = description(m)
		if err := s.attachDisks(dom, m); err != nil {
			return err
		}
		handle, err := s.define(&dom.defined)
		if err != nil {
			return err
		}
		return errors.Join(
			s.DomainSetAutostart(handle, map[bool]int32{true: 1}[m.OnBoot]),
			s.grow(m.Name, m.OSDisk.Storage, s.osVolume(m.Name), m.OSDisk.Size),
			s.deleteUnusedISOs(m.OSDisk.Storage),
		)
	})
}

// attachDisks adds missing data disks to the definition, and plugs them into a running machine.
func (s session) attachDisks(dom *domain, m hypervisor.Machine) error {
	for _, name := range m.DiskNames() {
		file, err := s.volumePath(m.Disks[name].Storage, s.dataVolume(m.Name, name))
		if err != nil {
			return err
		}
		if findDisk(&dom.defined, file) == nil {
			dom.defined.Devices.Disks = append(dom.defined.Devices.Disks, dataDisk(&dom.defined, file, name))
		}
		if dom.live == nil || findDisk(dom.live, file) != nil {
			continue
		}
		text, err := findDisk(&dom.defined, file).Marshal()
		if err == nil {
			err = s.DomainAttachDeviceFlags(dom.handle, text, uint32(virt.DomainDeviceModifyLive))
		}
		if err != nil {
			return fmt.Errorf("attaching disk %s: %w", name, err)
		}
	}
	return nil
}

// Inspect compares a machine with its plan.
func (d *Driver) Inspect(ctx context.Context, m hypervisor.Machine) (hypervisor.Status, error) {
	return query(ctx, d, callLimit, "reading machine "+m.Name, func(s session) (hypervisor.Status, error) {
		dom, err := s.ourDomain(m.Name)
		if err != nil || dom == nil {
			return hypervisor.Status{}, err
		}
		wanted := newDomain(m, s.owner, "", "")
		setHardware(&wanted, m.Hardware, d.host.Libvirt.Emulation)
		status := hypervisor.Status{
			Presence:  hypervisor.Presence{Exists: true, Running: dom.state == virt.DomainRunning},
			FirstBoot: findDisk(&dom.defined, s.seedVolume(m.Name)) != nil,
			Drift:     differences(&wanted, &dom.defined),
			Pending:   dom.live != nil && (len(differences(&dom.defined, dom.live)) > 0 || netboots(&dom.defined) != netboots(dom.live)),
			Disks:     s.dataDisks(&dom.defined),
		}
		autostart, err := s.DomainGetAutostart(dom.handle)
		if err != nil {
			return status, err
		}
		status.Note("onBoot", (autostart == 1) != m.OnBoot)
		status.Note("description", dom.defined.Description != description(m))
		if m.Image.IsInstaller() {
			status.Note("iso", !s.holdsISO(&dom.defined, m))
			status.Note("netboot", netboots(&dom.defined) != m.Image.Netboot)
		}
		status.OSDisk, err = s.volumeSize(m.OSDisk.Storage, s.osVolume(m.Name))
		return status, err
	})
}

// Start powers a machine on, or resumes one that is paused.
func (d *Driver) Start(ctx context.Context, name string) error {
	return d.withDomain(ctx, "starting", name, func(s session, dom *domain) error {
		switch dom.state {
		case virt.DomainShutoff:
			return s.DomainCreate(dom.handle)
		case virt.DomainPaused:
			return s.DomainResume(dom.handle)
		default:
			return nil
		}
	})
}

// Shutdown presses the power button and waits, or pulls the plug.
func (d *Driver) Shutdown(ctx context.Context, name string, force bool) error {
	// A guest that is still booting misses the button, so it is pressed again.
	const pressEvery = 10 * time.Second
	var pressed time.Time
	return progress.Wait(ctx, name+" to power off", hypervisor.ShutdownLimit, func(ctx context.Context) error {
		return d.withDomain(ctx, "stopping", name, func(s session, dom *domain) error {
			switch {
			case dom.live == nil:
				return nil
			case force:
				return s.DomainDestroy(dom.handle)
			case time.Since(pressed) > pressEvery:
				pressed = time.Now()
				if err := s.DomainShutdownFlags(dom.handle, virt.DomainShutdownAcpiPowerBtn); err != nil {
					return err
				}
			}
			return errors.New("it still runs")
		})
	})
}

// EjectSeed empties the machine's CD-ROM drive, now and for later boots.
func (d *Driver) EjectSeed(ctx context.Context, name string) error {
	return d.withDomain(ctx, "ejecting the cloud-init ISO of", name, func(s session, dom *domain) error {
		drive := findDisk(&dom.defined, s.seedVolume(name))
		if drive == nil {
			return nil
		}
		flags := virt.DomainDeviceModifyConfig
		if dom.live != nil {
			flags |= virt.DomainDeviceModifyLive
		}
		return s.changeMedium(dom, *drive, "", flags)
	})
}

// changeMedium overrides a guest that has locked the tray.
func (s session) changeMedium(dom *domain, drive libvirtxml.DomainDisk, file string, flags virt.DomainDeviceModifyFlags) error {
	drive.Source, drive.BackingStore = medium(file), nil
	text, err := drive.Marshal()
	if err != nil {
		return err
	}
	return s.DomainUpdateDeviceFlags(dom.handle, text, flags|virt.DomainDeviceModifyForce)
}

// Detach takes a data disk out of a stopped machine.
func (d *Driver) Detach(ctx context.Context, machine, disk string) error {
	return d.withDomain(ctx, "detaching disk "+disk+" from", machine, func(s session, dom *domain) error {
		attached := findDisk(&dom.defined, s.dataVolume(machine, disk))
		if attached == nil {
			return nil
		}
		target := attached.Target.Dev
		dom.defined.Devices.Disks = slices.DeleteFunc(dom.defined.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.Target.Dev == target })
		_, err := s.define(&dom.defined)
		return err
	})
}

// DeleteMachine removes the domain, its OS disk, and a base image or ISO that nothing else uses.
func (d *Driver) DeleteMachine(ctx context.Context, m hypervisor.Machine) error {
	err := d.withDomain(ctx, "deleting", m.Name, func(s session, dom *domain) error {
		if dom.live != nil {
			if err := s.DomainDestroy(dom.handle); err != nil {
				return err
			}
		}
		return s.DomainUndefineFlags(dom.handle, virt.DomainUndefineManagedSave|virt.DomainUndefineSnapshotsMetadata|virt.DomainUndefineNvram)
	})
	if err != nil && !errors.Is(err, hypervisor.ErrGone) {
		return err
	}
	return d.changeStorage(ctx, "deleting the OS disk of "+m.Name, func(s session) error {
		if err := s.deleteVolume(m.OSDisk.Storage, s.osVolume(m.Name)); err != nil {
			return err
		}
		return errors.Join(s.deleteUnusedBases(m.OSDisk.Storage), s.deleteUnusedISOs(m.OSDisk.Storage))
	})
}
