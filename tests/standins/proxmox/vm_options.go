package proxmox

import (
	"fmt"
	"strings"
)

const nicModels = "virtio e1000 e1000e rtl8139 vmxnet3"

var (
	vmID    = integer.from(100).to(999999999).as("pve-vmid")
	digest  = text.upTo(40)
	nicKeys = func() schema {
		keys := schema{
			"model": oneOf(nicModels).unnamed().must(), "macaddr": formatted("mac-addr"), "bridge": formatted("pve-bridge-id"),
			"tag": integer.from(1).to(4094), "mtu": integer.from(1).to(65520), "queues": integer.from(0).to(64),
			"rate": number.from(0), "firewall": boolean, "link_down": boolean,
		}
		for model := range strings.FieldsSeq(nicModels) {
			keys[model] = param{alias: "macaddr", keyAlias: "model"}
		}
		return keys
	}()
	agentKeys   = schema{"enabled": boolean.unnamed().must(), "fstrim_cloned_disks": boolean, "type": oneOf("virtio isa")}
	memoryKeys  = schema{"current": integer.from(16).unnamed().must()}
	machineKeys = schema{
		"type":   matching(`(pc|pc(-i440fx)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|q35|pc-q35-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(?:-\d+(\.\d+)+)?(\+pve\d+)?)`).upTo(40).unnamed(),
		"viommu": oneOf("intel virtio"),
	}
)

// driveKeys are the keys of a drive on that bus.
func driveKeys(bus string) schema {
	keys := schema{"file": formatted("pve-volume-id").unnamed().must(), "volume": {alias: "file"}}
	if bus == "unused" {
		return keys
	}
	keys = keys.with(schema{
		"file": formatted("pve-volume-id-or-qm-path").unnamed().must(), "size": formatted("disk-size"),
		"format": oneOf("raw qcow2 vmdk"), "import-from": formatted("pve-volume-id-or-absolute-path"),
	})
	if bus == "efidisk0" {
		return keys.with(schema{"efitype": oneOf("2m 4m"), "pre-enrolled-keys": boolean})
	}
	keys = keys.with(schema{
		"media": oneOf("cdrom disk"), "serial": formatted("urlencoded").upTo(60), "backup": boolean, "replicate": boolean, "shared": boolean,
		"aio": oneOf("native threads io_uring"), "cache": oneOf("none writethrough writeback unsafe directsync"),
		"discard": oneOf("ignore on"), "detect_zeroes": boolean,
		"mbps_rd": number, "mbps_wr": number, "iops_rd": integer, "iops_wr": integer,
	})
	if bus != "virtio" {
		keys = keys.with(schema{"ssd": boolean, "wwn": matching(`(?:^(0x)[0-9a-fA-F]{16})`)})
	}
	if bus == "scsi" || bus == "virtio" {
		keys = keys.with(schema{"iothread": boolean, "ro": boolean})
	}
	return keys
}

// vmOptions are what a VM's config can hold, grouped by the privilege that setting them takes.
var vmOptions = map[string]schema{
	"VM.Config.CPU": {
		"cores": integer.from(1), "sockets": integer.from(1), "vcpus": integer.from(1), "numa": boolean,
		"cpu": formatted("pve-vm-cpu-conf"), "cpulimit": number.from(0).to(128), "cpuunits": integer.from(1).to(262144),
	},
	"VM.Config.Memory": {"memory": properties(memoryKeys), "balloon": integer.from(0), "shares": integer.from(0).to(50000)},
	"VM.Config.HWType": {
		"acpi": boolean, "kvm": boolean, "tablet": boolean, "hotplug": formatted("pve-hotplug-features"),
		"machine": properties(machineKeys), "smbios1": formatted("pve-qm-smbios1").upTo(512), "rng0": formatted("pve-qm-rng"),
		"scsihw":    oneOf("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
		"serial[n]": matching(`(/dev/[^,]+|socket)`),
		"vga": properties(schema{
			"type":   oneOf("cirrus qxl none serial0 serial1 serial2 serial3 std virtio vmware").unnamed(),
			"memory": integer.from(4).to(512),
		}),
	},
	"VM.Config.Options": {
		"name": formatted("dns-name"), "description": text.upTo(8192), "tags": formatted("pve-tag-list"),
		"agent": properties(agentKeys), "bios": oneOf("seabios ovmf"), "ostype": oneOf("other l24 l26 win10 win11"),
		"onboot": boolean, "autostart": boolean, "protection": boolean, "reboot": boolean, "localtime": boolean, "template": boolean,
		"startup": formatted("pve-startup-order"), "keyboard": oneOf("de en-gb en-us es fr it"),
	},
	"VM.Config.Disk": {
		"boot": formatted("pve-qm-boot"), "bootdisk": matching(`(ide|sata|scsi|virtio)\d+`).as("pve-qm-bootdisk"),
		"unused[n]": properties(driveKeys("unused")),
	},
	"VM.Config.Network": {"net[n]": properties(nicKeys)},
	"VM.Config.Cloudinit": {
		"ciuser": text, "cipassword": text, "citype": oneOf("configdrive2 nocloud opennebula"), "ciupgrade": boolean,
		"cicustom": formatted("pve-qm-cicustom"), "sshkeys": formatted("urlencoded"),
		"ipconfig[n]": formatted("pve-qm-ipconfig"), "nameserver": formatted("address-list"), "searchdomain": text,
	},
	byMedium: {
		"ide[n]": properties(driveKeys("ide")), "sata[n]": properties(driveKeys("sata")), "scsi[n]": properties(driveKeys("scsi")),
		"virtio[n]": properties(driveKeys("virtio")), "efidisk0": properties(driveKeys("efidisk0")), "cdrom": formatted("pve-qm-ide"),
	},
	rootOnly: {
		"args": text, "hookscript": formatted("pve-volume-id"), "affinity": formatted("pve-cpuset"),
		"hugepages": oneOf("any 2 1024"), "arch": oneOf("x86_64 aarch64"),
		"lock":    oneOf("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
		"vmgenid": matching(`(?:[a-fA-F0-9]{8}(?:-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}|[01])`),
	},
}

// The groups of vmOptions that are not a privilege.
const (
	byMedium = "by medium"
	rootOnly = "root only"
)

var allVMOptions = flatten(vmOptions)

func flatten(groups map[string]schema) schema {
	var all schema
	for _, group := range groups {
		all = all.with(group)
	}
	return all
}

func optionGroup(option string) string { return groupIn(vmOptions, option) }

func groupIn(groups map[string]schema, option string) string {
	for group, options := range groups {
		if _, ok := options.lookup(option); ok {
			return group
		}
	}
	return ""
}

func isDrive(option string) bool  { return optionGroup(option) == byMedium }
func isUnused(option string) bool { return family(option) == "unused" }
func isNIC(option string) bool    { return family(option) == "net" }

// driveSlot is a parameter that names a drive on one of these buses.
func driveSlot(buses ...string) param {
	p := oneOf("efidisk0")
	for _, bus := range buses {
		for i := range slots[bus] {
			p.enum = append(p.enum, fmt.Sprint(bus, i))
		}
	}
	return p
}
