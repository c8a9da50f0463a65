package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

func (d *Driver) withVM(ctx context.Context, doing, name string, work func(*vm) error) error {
	return d.do(ctx, doing+" "+name, func() error {
		v, err := d.find(ctx, name, 0)
		if err != nil {
			return err
		} else if v == nil {
			return hypervisor.ErrGone
		}
		return work(v)
	})
}

// configure sets options, and unsets those with an empty value. The digest makes it fail if the config
// has changed since it was read, so a new disk is never allocated twice.
func (d *Driver) configure(ctx context.Context, v *vm, changes params) error {
	if len(changes) == 0 {
		return nil
	}
	body := params{"digest": v.get("digest")}
	var unset []string
	for key, value := range plan.Sorted(changes) {
		if value == "" {
			unset = append(unset, key)
		} else {
			body[key] = value
		}
	}
	if len(unset) > 0 {
		body["delete"] = strings.Join(unset, ",")
	}
	if err := d.send(ctx, http.MethodPost, v.path("/config"), body); err != nil {
		return err
	}
	updated, err := d.read(ctx, v.place)
	if updated == nil {
		return cmp.Or(err, errAgain)
	}
	*v = *updated
	return nil
}

// EnsureMachine makes a VM, or brings one that exists into line.
func (d *Driver) EnsureMachine(ctx context.Context, m hypervisor.Machine) error {
	_, err := d.ensureVM(ctx, m.Name, m.VMID, func(id int) error {
		if err := d.checkNameFree(ctx, m.Name); err != nil {
			return err
		}
		if m.Image.Template != "" {
			return d.clone(ctx, m, id)
		}
		return d.importImage(ctx, m, id)
	})
	if err != nil {
		return err
	}
	return d.withVM(ctx, "configuring", m.Name, func(v *vm) error {
		wanted := options(m, v.mark)
		if !v.mark.booted {
			if err := d.joinPool(ctx, v); err != nil {
				return err
			}
			// This is a call of its own: with protection on, no drive can be removed.
			if err := d.configure(ctx, v, v.changes(params{"protection": ""})); err != nil {
				return err
			}
			if err := d.configure(ctx, v, leftovers(v, wanted)); err != nil {
				return err
			}
		}
		changes := v.changes(wanted)
		if !v.mark.booted {
			maps.Copy(changes, d.firstBootDrives(v, m))
		}
		if err := d.addDataDisks(ctx, v, m, changes); err != nil {
			return err
		}
		if err := d.configure(ctx, v, changes); err != nil {
			return err
		}
		return d.growDisks(ctx, v, m)
	})
}

// joinPool is no part of the creation: one that fails at this step leaves its disks behind.
func (d *Driver) joinPool(ctx context.Context, v *vm) error {
	if d.host.Proxmox.Pool == "" {
		return nil
	}
	err := d.send(ctx, http.MethodPut, "/pools", params{"poolid": d.host.Proxmox.Pool, "vms": strconv.Itoa(v.id)})
	if err != nil && strings.Contains(err.Error(), "already") {
		return nil
	}
	return err
}

// checkNameFree refuses a twin. Proxmox allows one, but people and their tools go by the name.
func (d *Driver) checkNameFree(ctx context.Context, name string) error {
	guests, err := d.guests(ctx)
	if slices.ContainsFunc(guests, func(g listed) bool { return g.Name == name }) {
		return hypervisor.ForeignError("guest", name)
	}
	return err
}

// leftovers unsets what a clone must not keep of its template: above all its cloud-init drive, which would compete with our seed.
func leftovers(v *vm, wanted params) params {
	unset := params{}
	for key := range v.config {
		if _, isOurs := wanted[key]; !isOurs && templateLeftovers.MatchString(key) {
			unset[key] = ""
		}
	}
	for slot, drive := range v.drives() {
		if drive["media"] == "cdrom" && slot != seedSlot {
			unset[slot] = ""
		}
	}
	return unset
}

func (d *Driver) firstBootDrives(v *vm, m hypervisor.Machine) params {
	drives := params{}
	seed := d.host.Proxmox.ImageStorage + ":iso/" + d.seedFile(m.Name)
	if v.drives()[seedSlot][""] != seed {
		// If the order lacked the CD-ROM, Proxmox would add it at the eject, as a change that waits for a restart.
		drives[seedSlot], drives["boot"] = seed+",media=cdrom", "order="+v.bootSlot()+";"+seedSlot
	}
	if m.Hardware.UEFI && v.get("efidisk0") == "" {
		drives["efidisk0"] = m.OSDisk.Storage + ":1,efitype=4m,pre-enrolled-keys=0"
	}
	return drives
}

func (d *Driver) addDataDisks(ctx context.Context, v *vm, m hypervisor.Machine, changes params) error {
	attached, next := d.dataSlots(v), 1
	for _, name := range m.DiskNames() {
		if attached[name] != "" {
			continue
		}
		found, err := d.findDataVolume(ctx, v.node, m.Disk(name))
		if err != nil {
			return err
		} else if found == nil {
			return fmt.Errorf("disk %s is gone from %s; run `pulumi up --refresh`", name, m.Disks[name].Storage)
		}
		for v.get(fmt.Sprint("scsi", next)) != "" {
			next++
		}
		changes[fmt.Sprint("scsi", next)] = found.VolID + diskOptions + ",serial=" + name
		next++
	}
	return nil
}

func (d *Driver) growDisks(ctx context.Context, v *vm, m hypervisor.Machine) error {
	if v.bootSlot() == "" {
		return fmt.Errorf("VM %d has no disk to boot from; rebuild it with `k3svm replace %s`", v.id, m.Name)
	}
	if err := d.grow(ctx, v, v.bootSlot(), m.OSDisk.Size); err != nil {
		return err
	}
	for name, slot := range plan.Sorted(d.dataSlots(v)) {
		if err := d.grow(ctx, v, slot, m.Disks[name].Size); err != nil {
			return err
		}
	}
	return nil
}

type power struct{ Status, QMPStatus string }

func (d *Driver) power(ctx context.Context, v *vm) (power, error) {
	return get[power](ctx, d, v.path("/status/current"), nil)
}

func (p power) isPaused() bool { return p.QMPStatus == "paused" || p.QMPStatus == "io-error" }

// Inspect compares a VM with its plan.
func (d *Driver) Inspect(ctx context.Context, m hypervisor.Machine) (hypervisor.Status, error) {
	return step(ctx, d, "reading machine "+m.Name, func() (status hypervisor.Status, _ error) {
		v, err := d.find(ctx, m.Name, m.VMID)
		if err != nil || v == nil {
			return status, err
		}
		power, err := d.power(ctx, v)
		if err != nil {
			return status, err
		}
		type entry struct{ Pending, Delete *text }
		entries, err := get[[]entry](ctx, d, v.path("/pending"), nil)
		return hypervisor.Status{
			Presence:  hypervisor.Presence{Exists: true, Running: power.Status == "running" && !power.isPaused()},
			FirstBoot: !v.mark.booted,
			Drift:     slices.Sorted(maps.Keys(v.changes(options(m, v.mark)))),
			Pending:   slices.ContainsFunc(entries, func(e entry) bool { return e.Pending != nil || e.Delete != nil }),
			OSDisk:    driveSize(v.drives()[v.bootSlot()]),
			Disks:     slices.Sorted(maps.Keys(d.dataSlots(v))),
			Placement: hypervisor.Placement{VMID: v.id, Host: v.node},
		}, err
	})
}

// Start powers a VM on, which applies what is pending, or resumes one that is paused.
func (d *Driver) Start(ctx context.Context, name string) error {
	return d.withVM(ctx, "starting", name, func(v *vm) error {
		switch power, err := d.power(ctx, v); {
		case err == nil && power.isPaused():
			return d.send(ctx, http.MethodPost, v.path("/status/resume"), params{})
		case err == nil && power.Status != "running":
			return againIf(d.send(ctx, http.MethodPost, v.path("/status/start"), params{}), "already running")
		default:
			return err
		}
	})
}

// Shutdown presses the power button and waits, or pulls the plug.
func (d *Driver) Shutdown(ctx context.Context, name string, force bool) error {
	return d.withVM(ctx, "stopping", name, func(v *vm) error { return d.stop(ctx, v, force) })
}

func (d *Driver) stop(ctx context.Context, v *vm, force bool) error {
	switch power, err := d.power(ctx, v); {
	case err != nil || power.Status != "running":
		return err
	case force:
		return d.send(ctx, http.MethodPost, v.path("/status/stop"), params{})
	default:
		return d.send(ctx, http.MethodPost, v.path("/status/shutdown"), params{"timeout": strconv.Itoa(int(hypervisor.ShutdownLimit.Seconds()))})
	}
}

// EjectSeed empties the CD-ROM drive, which also frees the VM to be migrated.
func (d *Driver) EjectSeed(ctx context.Context, name string) error {
	return d.withVM(ctx, "ejecting the cloud-init ISO of", name, func(v *vm) error {
		if v.mark.booted {
			return nil
		}
		description, booted := readMark(v.get("description"))
		booted.booted = true
		return d.configure(ctx, v, params{seedSlot: "none,media=cdrom", "description": booted.under(description)})
	})
}

// DeleteMachine removes the VM with its OS disk, and an image that no other machine was made from.
func (d *Driver) DeleteMachine(ctx context.Context, m hypervisor.Machine) error {
	return d.do(ctx, "deleting "+m.Name, func() error {
		v, err := d.find(ctx, m.Name, m.VMID)
		if err != nil {
			return err
		}
		if v != nil {
			if v.get("protection") == "1" {
				return fmt.Errorf("VM %d is protected in Proxmox; turn that off under its options", v.id)
			}
			if err := againIf(d.stop(ctx, v, true), "does not exist"); err != nil {
				return err
			}
			if err := d.writing(ctx, func() error { return d.destroy(ctx, v) }); err != nil {
				return err
			}
		}
		return d.deleteUnusedImages(ctx)
	})
}

// destroy purges the VM from backup and HA jobs too, since its id will be given out again.
func (d *Driver) destroy(ctx context.Context, v *vm) error {
	// A destroy only warns of a disk that it can't erase because the storage is locked. So the VM's own disks go first,
	// in a call that fails and can be repeated. A disk that this refuses, such as one with snapshots, is left to the destroy.
	var own []string
	for slot, value := range plan.Sorted(v.config) {
		if ownVolumePattern.MatchString(slot) && strings.Contains(string(value), fmt.Sprintf("vm-%d-", v.id)) {
			own = append(own, slot)
		}
	}
	if len(own) > 0 {
		err := d.send(ctx, http.MethodPut, v.path("/unlink"), params{"idlist": strings.Join(own, ","), "force": "1"})
		if _, isAnswer := pve.AsAPIError(err); err != nil && (!isAnswer || busyText.MatchString(err.Error())) {
			return err
		}
	}
	if err := d.send(ctx, http.MethodDelete, v.path("?purge=1"), nil); err != nil {
		return againIf(err, "does not exist")
	}
	d.forget(v.id)
	return nil
}
