package proxmox

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// What the driver needs, by the part of the permission tree where it needs it.
var (
	vmPrivileges = []string{
		"VM.Allocate", "VM.Audit", "VM.Clone", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit", "VM.Config.Disk",
		"VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options", "VM.PowerMgmt",
	}
	storagePrivileges = []string{"Datastore.Allocate", "Datastore.AllocateSpace", "Datastore.AllocateTemplate", "Datastore.Audit"}
	nodePrivileges    = []string{"Sys.AccessNetwork", "Sys.Audit"}
	networkPrivileges = []string{"SDN.Use"}
	poolPrivileges    = []string{"Pool.Allocate", "Pool.Audit"}
)

// Privileges lists all that a token needs.
func Privileges() []string {
	return slices.Sorted(slices.Values(slices.Concat(vmPrivileges, storagePrivileges, nodePrivileges, networkPrivileges, poolPrivileges)))
}

func (d *Driver) grantLines() string { return d.grantRole("K3svm", Privileges()) }

// grantRole covers a token with privilege separation, which holds only what its user holds too.
func (d *Driver) grantRole(role string, privileges []string) string {
	user, _, _ := strings.Cut(d.tokenID, "!")
	return fmt.Sprintf("Run this on the host:\n"+
		"  pveum role add %s; pveum role modify %[1]s --privs '%s'\n"+
		"  pveum acl modify / --roles %[1]s --users '%[3]s' --tokens '%s'", role, strings.Join(privileges, " "), user, d.tokenID)
}

// missing returns those of the privileges that the token lacks on a path.
func (d *Driver) missing(ctx context.Context, path string, privileges []string) ([]string, error) {
	held, err := get[map[string]map[string]text](ctx, d, "/access/permissions", params{"path": path})
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		propagates, isHeld := held[path][privilege]
		// What is granted on /vms is of use only if it reaches the VMs below.
		return isHeld && (path != "/vms" || propagates == "1")
	}), err
}

// require is for a privilege without which Proxmox hides things, where it might have refused.
func (d *Driver) require(ctx context.Context, path, privilege string) error {
	missing, err := d.missing(ctx, path, []string{privilege})
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("the token %s lacks %s on %s, so it can't tell what exists.\n  %s", d.tokenID, privilege, path, d.grantLines())
	}
	return err
}
