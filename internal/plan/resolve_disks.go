package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

const maxDataDisks = 12

var (
	// A disk's name is its serial, which holds 20 bytes.
	parseDiskName = matching(`^[a-z]([a-z0-9-]{0,18}[a-z0-9])?$`, "a disk name", "Use up to 20 of a-z, 0-9 and inner hyphens, and start with a letter.")
	mountPattern  = regexp.MustCompile(`^(/[A-Za-z0-9_.-]+)+$`)
	fixedMounts   = map[string]string{EtcdDisk: EtcdMount, LonghornDisk: LonghornMount}

	// A disk mounted at or above one of these would hide files that the machine runs on.
	systemPaths = []string{"/home", "/root", "/tmp", "/var/cache", "/var/log", "/var/tmp", "/var/lib/apt", "/var/lib/cloud", "/var/lib/dpkg", "/var/lib/k3svm", "/var/lib/systemd"}
	// These are closed to data disks at any depth. k3s's server folder holds etcd, which has a disk of its own.
	systemTrees = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/run", "/var/lib/rancher/k3s/server"}
)

// resolveDisks lays given disks over inherited ones, field by field.
func (r *resolver) resolveDisks(at spec.Path, role Role, given map[string]spec.Disk, s settings) map[string]Disk {
	inherited := s.Disks
	if len(given) == 0 {
		return inherited
	}
	if len(given) > maxDataDisks {
		r.Add(at, fmt.Sprintf("%d data disks are too many.", len(given)), fmt.Sprintf("Keep at most %d.", maxDataDisks))
		return inherited
	}
	disks := map[string]Disk{}
	maps.Copy(disks, inherited)
	for name, wanted := range Sorted(given) {
		diskAt := at.Key(name)
		require(r, diskAt, name, "data", parseDiskName)
		disk, isInherited := disks[name]
		if !isInherited || wanted.Size != "" {
			disk.Size = require(r, diskAt.Key("size"), wanted.Size, "40GiB", diskSizeFrom(GiB))
		}
		disk.Storage = cmp.Or(parse(r, diskAt.Key("storage"), wanted.Storage, parseName), disk.Storage)
		if fixed, isFixed := fixedMounts[name]; isFixed && !s.unmounted {
			disk.Mount = fixed
			if wanted.Mount != "" && path.Clean(wanted.Mount) != fixed {
				r.Add(diskAt.Key("mount"), fmt.Sprintf("a disk named %s mounts at %s, not at %s.", name, fixed, wanted.Mount), "Remove mount, or rename the disk.")
			}
		} else if !s.unmounted && (!isInherited || wanted.Mount != "") {
			disk.Mount = require(r, diskAt.Key("mount"), wanted.Mount, "/srv/data", parseMount)
		}
		if name == EtcdDisk && role != Server && !s.unmounted {
			r.Add(diskAt, "only a cluster's servers run its etcd.", "Move the disk to servers, or rename it and give it a mount.")
		}
		disks[name] = disk
	}
	r.checkMountsApart(at, disks)
	return disks
}

func (r *resolver) checkMountsApart(at spec.Path, disks map[string]Disk) {
	names := slices.Sorted(maps.Keys(disks))
	for i, name := range names {
		for _, other := range names[:i] {
			a, b := disks[name].Mount, disks[other].Mount
			if a != "" && b != "" && (within(a, b) || within(b, a)) {
				r.Add(at.Key(name, "mount"), fmt.Sprintf("%s overlaps %s, the mount of disk %s.", a, b, other), "Mount each disk in a folder of its own.")
			}
		}
	}
}

func within(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }

func parseMount(text string) (string, error) {
	mount := path.Clean(text)
	if !mountPattern.MatchString(mount) {
		return "", mistake{fmt.Sprintf("%q is not a folder that a disk can mount at.", text), "Write an absolute path of letters, digits and _ . - such as /srv/data."}
	}
	hides := func(system string) bool { return within(system, mount) }
	meets := func(tree string) bool { return within(mount, tree) || within(tree, mount) }
	if slices.ContainsFunc(systemPaths, hides) || slices.ContainsFunc(systemTrees, meets) {
		return "", mistake{fmt.Sprintf("a disk at %s would hide files that the system or k3s needs.", mount), "Choose a folder such as /srv/data. For etcd, name the disk etcd."}
	}
	return mount, nil
}
