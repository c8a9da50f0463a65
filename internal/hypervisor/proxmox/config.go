package proxmox

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

const (
	// ourTag is on every guest that we make, and so narrows the search for them.
	ourTag   = "k3svm"
	osSlot   = "scsi0"
	rootSlot = "rootfs"
	// seedSlot is SCSI because cloud kernels lack the AHCI that q35 has for IDE.
	seedSlot = "scsi30"
	// isoSlot is where Proxmox itself puts an installer.
	isoSlot    = "ide2"
	emptyDrive = "none,media=cdrom"
	// diskOptions keep a disk thin, and keep a slow disk from holding up the others.
	diskOptions = ",discard=on,iothread=1"
)

// defaults are the values that Proxmox leaves out of a config.
var defaults = map[string]params{
	qemu: {"cores": "1", "sockets": "1", "onboot": "0", "agent": "0", "bios": "seabios", "machine": "pc", "memory": "512"},
	lxc:  {"onboot": "0", "memory": "512", "swap": "512", "unprivileged": "0"},
}

func flag(on bool) string { return map[bool]string{true: "1", false: "0"}[on] }

// options is all that the plan says of a guest but its disks. An empty value is one that must be unset.
func (d *Driver) options(m hypervisor.Machine, mark mark) params {
	tags := m.Tags
	if !slices.Contains(tags, ourTag) {
		tags = append([]string{ourTag}, tags...)
	}
	wanted := params{
		"description": mark.under(m.Description), "tags": strings.Join(tags, ";"), "onboot": flag(m.OnBoot), "memory": fmt.Sprint(int64(m.Hardware.Memory)),
	}
	if m.Container != nil {
		maps.Copy(wanted, containerOptions(m))
		return wanted
	}
	maps.Copy(wanted, vmOptions(m))
	if m.Image.IsInstaller() {
		maps.Copy(wanted, d.installerOptions(m, mark))
	}
	return wanted
}

func vmOptions(m hypervisor.Machine) params {
	h := m.Hardware
	wanted := params{
		"sockets": strconv.Itoa(h.Sockets), "cores": strconv.Itoa(h.MaxCPUs / h.Sockets), "cpu": h.CPUType, "vcpus": "",
		"name": m.Name, "balloon": "", "agent": flag(h.Agent),
		"bios": map[bool]string{true: "ovmf", false: "seabios"}[h.UEFI], "machine": h.Machine,
		// A resized cloud image panics at its first boot without a serial port.
		"serial0": "socket", "ostype": "l26", "scsihw": "virtio-scsi-single",
	}
	if h.MaxCPUs > h.CPUs {
		wanted["vcpus"], wanted["hotplug"] = strconv.Itoa(h.CPUs), "network,disk,usb,cpu"
	}
	if h.Balloon != 0 {
		wanted["balloon"] = fmt.Sprint(int64(h.Balloon))
	}
	for i, nic := range m.NICs {
		wanted[fmt.Sprint("net", i)] = "virtio=" + strings.ToUpper(nic.MAC()) + attachment(m.Networks[nic.Network])
	}
	return wanted
}

// attachment is the part of a card's value that VMs and containers share.
func attachment(network plan.Network) string {
	card := ",bridge=" + network.Bridge
	if network.MTU != 0 {
		card += fmt.Sprint(",mtu=", network.MTU)
	}
	if network.VLAN != 0 {
		card += fmt.Sprint(",tag=", network.VLAN)
	}
	return card
}

// properties reads a value such as local-lvm:vm-1-disk-0,size=8G. The part without a name is under "".
func properties(value string) params {
	parsed := params{}
	for part := range strings.SplitSeq(value, ",") {
		if name, value, named := strings.Cut(part, "="); named {
			parsed[name] = value
		} else {
			parsed[""] = part
		}
	}
	return parsed
}

// same compares as Proxmox normalises. Of a value with several properties, only those that we set count.
func same(key, have, want string) bool {
	sorted := func(list string) []string { return slices.Sorted(slices.Values(splitTags(list))) }
	first := func(name string) string { p := properties(have); return cmp.Or(p[""], p[name]) }
	switch {
	case key == "tags" || key == "hotplug":
		return slices.Equal(sorted(have), sorted(want))
	case key == "description":
		return slices.Equal(strings.Fields(have), strings.Fields(want))
	case strings.HasPrefix(key, "net"):
		h, w := properties(have), properties(want)
		differs := func(name string) bool { return h[name] != w[name] }
		return strings.EqualFold(h["virtio"]+h["hwaddr"], w["virtio"]+w["hwaddr"]) &&
			!slices.ContainsFunc([]string{"bridge", "tag", "mtu", "name", "ip", "gw"}, differs)
	case key == "features":
		return (properties(have)["nesting"] == "1") == (properties(want)["nesting"] == "1")
	case key == "boot":
		return properties(have)["order"] == properties(want)["order"]
	case key == isoSlot:
		return first("file") == properties(want)[""]
	default:
		return first(map[string]string{"agent": "enabled", "cpu": "cputype", "memory": "current", "machine": "type"}[key]) == want
	}
}

// changes returns the options that differ, as the parameters that set them.
func (v *vm) changes(wanted params) params {
	changed := params{}
	for key, want := range wanted {
		if !same(key, cmp.Or(v.get(key), defaults[v.kind][key]), want) {
			changed[key] = want
		}
	}
	return changed
}

var (
	drivePattern     = regexp.MustCompile(`^((scsi|virtio|sata|ide)\d+|rootfs)$`)
	ownVolumePattern = regexp.MustCompile(`^(scsi|virtio|sata|ide|efidisk|unused)\d+$`)
	// templateLeftovers would make a clone boot with its template's cloud-init data, or its network cards.
	templateLeftovers = regexp.MustCompile(`^(net\d+|ipconfig\d+|ciuser|cipassword|cicustom|citype|ciupgrade|sshkeys|nameserver|searchdomain|protection)$`)
)

// drives returns the VM's disks and CD-ROMs by slot.
func (v *vm) drives() map[string]params {
	drives := map[string]params{}
	for key, value := range v.config {
		if drivePattern.MatchString(key) {
			drive := properties(string(value))
			drive[""] = cmp.Or(drive[""], drive["file"], drive["volume"])
			drives[key] = drive
		}
	}
	return drives
}

// bootSlot finds the OS disk, which a clone has wherever its template did.
func (v *vm) bootSlot() string {
	drives := v.drives()
	candidates := slices.Concat(strings.Split(properties(v.get("boot"))["order"], ";"), []string{v.get("bootdisk"), osSlot, "virtio0", "sata0", "ide0", rootSlot})
	for _, slot := range candidates {
		if drive, exists := drives[slot]; exists && drive["media"] != "cdrom" {
			return slot
		}
	}
	return ""
}

// driveSize reads a drive's size, which Proxmox gives in the largest unit that is exact.
func driveSize(drive params) plan.Size {
	size := drive["size"]
	number := strings.TrimRight(size, "KMGT")
	shift := 10 * (strings.Index("KMGT", cmp.Or(size[len(number):], "-")) + 1)
	n, _ := strconv.ParseFloat(number, 64)
	return plan.SizeOf(int64(n * float64(int64(1)<<shift)))
}

func gibibytes(size plan.Size) string { return fmt.Sprintf("%dG", size/plan.GiB) }
