package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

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
	// A VM's change may allocate disks, so it runs as a task. A container has no such call.
	method := map[string]string{qemu: http.MethodPost, lxc: http.MethodPut}[v.kind]
	if err := d.send(ctx, method, v.path("/config"), body); err != nil {
		return err
	}
	updated, err := d.read(ctx, v.place)
	if updated == nil {
		return cmp.Or(err, errAgain)
	}
	*v = *updated
	return nil
}

// EnsureMachine makes a VM or a container, or brings one that exists into line.
func (d *Driver) EnsureMachine(ctx context.Context, m hypervisor.Machine) error {
	if err := d.awaitNameless(ctx, m); err != nil {
		return err
	}
	_, err := d.ensureVM(ctx, kindOf(m), m.Name, m.VMID, func(id int) error {
		if err := d.checkNameFree(ctx, shownName(m)); err != nil {
			return err
		}
		switch {
		case m.Container != nil:
			return d.createContainer(ctx, m, id)
		case m.Image.IsInstaller():
			return d.createBlank(ctx, m, id)
		case m.Image.Template != "":
			return d.clone(ctx, m, id)
		default:
			return d.importImage(ctx, m, id)
		}
	})
	if err != nil {
		return errors.Join(err, d.do(ctx, "deleting the template of "+m.Name, func() error { return d.abandonTemplate(ctx, m) }))
	}
	return d.withVM(ctx, "configuring", m.Name, func(v *vm) error {
		if v.kind != kindOf(m) {
			return fmt.Errorf("it is %s, and a guest can't change its kind", v.place)
		}
		align := d.alignVM
		switch {
		case m.Container != nil:
			align = d.alignContainer
		case m.Image.IsInstaller():
			align = d.alignInstaller
		}
		if err := align(ctx, v, m); err != nil {
			return err
		}
		return d.growDisks(ctx, v, m)
	})
}

// create makes a guest with the planned options and the further parameters.
func (d *Driver) create(ctx context.Context, m hypervisor.Machine, id int, image string, more params) error {
	body := d.options(m, mark{owner: d.owner, machine: m.Name, id: id, image: image})
	maps.Copy(body, more)
	maps.DeleteFunc(body, func(_, value string) bool { return value == "" })
	body["vmid"] = strconv.Itoa(id)
	return d.writing(ctx, func() error {
		if err := d.send(ctx, http.MethodPost, fmt.Sprintf("/nodes/%s/%s", d.node, kindOf(m)), body); err != nil {
			return err
		}
		// Reading it records its claim on the image before ours ends.
		_, err := d.read(ctx, place{d.node, kindOf(m), id})
		return err
	})
}

// alignVM configures a VM that starts from a cloud image or a template.
func (d *Driver) alignVM(ctx context.Context, v *vm, m hypervisor.Machine) error {
	if v.mark.booted {
		return d.setHardware(ctx, v, m, v.mark, nil)
	}
	if err := d.joinPool(ctx, v); err != nil {
		return err
	}
	// This is a call of its own: with protection on, no drive can be removed.
	if err := d.configure(ctx, v, v.changes(params{"protection": ""})); err != nil {
		return err
	}
	if err := d.configure(ctx, v, leftovers(v, d.options(m, v.mark))); err != nil {
		return err
	}
	return d.setHardware(ctx, v, m, v.mark, d.seedDrive(v, m))
}

// setHardware sends a VM's changed options, its missing disks and the further changes in one call.
func (d *Driver) setHardware(ctx context.Context, v *vm, m hypervisor.Machine, mark mark, more params) error {
	changes := v.changes(d.options(m, mark))
	maps.Copy(changes, more)
	if !v.mark.booted && m.Hardware.UEFI && v.get("efidisk0") == "" {
		changes["efidisk0"] = m.OSDisk.Storage + ":1,efitype=4m,pre-enrolled-keys=0"
	}
	if err := d.addDataDisks(ctx, v, m, changes); err != nil {
		return err
	}
	return d.configure(ctx, v, changes)
}

// joinPool is no part of the creation: one that fails at this step leaves its disks behind.
func (d *Driver) joinPool(ctx context.Context, v *vm) error {
	if d.host.Proxmox.Pool == "" || v.mark.booted {
		return nil
	}
	err := d.send(ctx, http.MethodPut, "/pools", params{"poolid": d.host.Proxmox.Pool, "vms": strconv.Itoa(v.id)})
	if err != nil && strings.Contains(err.Error(), "already") {
		return nil
	}
	return err
}

// shownName is what Proxmox lists a machine as. A container has no name but its hostname.
func shownName(m hypervisor.Machine) string {
	if m.Container != nil {
		return m.Hostname()
	}
	return m.Name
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

func (d *Driver) seedDrive(v *vm, m hypervisor.Machine) params {
	drives := params{}
	seed := d.storedID("iso", d.seedFile(m.Name))
	if v.drives()[seedSlot][""] != seed {
		// If the order lacked the CD-ROM, Proxmox would add it at the eject, as a change that waits for a restart.
		drives[seedSlot], drives["boot"] = seed+",media=cdrom", "order="+v.bootSlot()+";"+seedSlot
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
		return fmt.Errorf("%s has no disk to boot from; delete it, and run `pulumi up --refresh`", v.place)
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

// Inspect compares a machine with its plan.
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
			Presence:     hypervisor.Presence{Exists: true, Running: power.Status == "running" && !power.isPaused()},
			FirstBoot:    !v.mark.booted && !m.Image.IsInstaller(),
			FirstHostKey: v.mark.hostKey,
			Drift:        slices.Sorted(maps.Keys(v.changes(d.options(m, v.mark)))),
			Pending:      slices.ContainsFunc(entries, func(e entry) bool { return e.Pending != nil || e.Delete != nil }),
			OSDisk:       driveSize(v.drives()[v.bootSlot()]),
			Disks:        slices.Sorted(maps.Keys(d.dataSlots(v))),
			Placement:    hypervisor.Placement{VMID: v.id, Host: v.node},
		}, err
	})
}

// EjectSeed empties the CD-ROM drive, which also frees the VM to be migrated. A container only has its mark changed.
func (d *Driver) EjectSeed(ctx context.Context, name string) error {
	return d.withVM(ctx, "ejecting the cloud-init ISO of", name, func(v *vm) error {
		if v.mark.booted {
			return nil
		}
		description, booted := readMark(v.get("description"))
		booted.booted, booted.hostKey = true, ""
		changes := params{"description": booted.under(description)}
		if v.get(seedSlot) != "" {
			changes[seedSlot] = emptyDrive
		}
		return d.configure(ctx, v, changes)
	})
}
