package proxmox

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

// DeleteMachine removes the guest with its OS disk, and an image that no other machine was made from.
func (d *Driver) DeleteMachine(ctx context.Context, m hypervisor.Machine) error {
	return d.do(ctx, "deleting "+m.Name, func() error {
		v, err := d.find(ctx, m.Name, m.VMID)
		if err != nil {
			return err
		}
		if v != nil {
			if v.get("protection") == "1" {
				return fmt.Errorf("%s is protected in Proxmox; turn that off under its options", v.place)
			}
			if err := againIf(d.stop(ctx, v, true), "does not exist"); err != nil {
				return err
			}
			destroy := func() error { return d.writing(ctx, func() error { return d.destroy(ctx, v) }) }
			if err := d.releaseTemplate(ctx, v.mark, destroy); err != nil {
				return err
			}
		}
		if err := d.abandonTemplate(ctx, m); err != nil {
			return err
		}
		return d.deleteUnusedImages(ctx)
	})
}

// destroy purges the guest from backup and HA jobs too, since its id will be given out again.
func (d *Driver) destroy(ctx context.Context, v *vm) error {
	// A VM's destroy only warns of a disk that it can't erase because the storage is locked. So its own disks go first,
	// in a call that fails and can be repeated. A disk that this refuses, such as one with snapshots, is left to the destroy.
	var own []string
	for slot, value := range plan.Sorted(v.config) {
		if v.kind == qemu && ownVolumePattern.MatchString(slot) && strings.Contains(string(value), fmt.Sprintf("vm-%d-", v.id)) {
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
