package libvirt

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

const (
	agentChannel = "org.qemu.guest_agent.0"
	osTarget     = "vda"
	cdTarget     = "sda"
)

// newDomain is a machine without its hardware and data disks, which are laid over new and old domains alike.
// Disks are given as files: AppArmor's helper follows those and their backing chains, but not pool volumes.
func newDomain(m hypervisor.Machine, owner, osFile, seedFile string) libvirtxml.Domain {
	osDisk := fileDisk(osFile, osTarget, "virtio")
	osDisk.Boot = &libvirtxml.DomainDeviceBoot{Order: 1}
	domain := libvirtxml.Domain{
		Name:     m.Name,
		Metadata: &libvirtxml.DomainMetadata{XML: mark{Owner: owner}.String()},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: "x86_64", Machine: m.Hardware.Machine}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}, APIC: &libvirtxml.DomainFeatureAPIC{}},
		Clock:    &libvirtxml.DomainClock{Offset: "utc"},
		Devices: &libvirtxml.DomainDeviceList{
			Disks: []libvirtxml.DomainDisk{osDisk, cdDrive(seedFile)},
			// Cloud kernels lack AHCI, and SCSI takes new disks while the machine runs.
			Controllers: []libvirtxml.DomainController{{Type: "scsi", Model: "virtio-scsi"}, {Type: "usb", Model: "none"}},
			Serials:     []libvirtxml.DomainSerial{{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}},
			// Without a video card, the GRUB of Debian's cloud images resets for ever.
			Videos: []libvirtxml.DomainVideo{{Model: libvirtxml.DomainVideoModel{Type: "vga"}}},
			RNGs:   []libvirtxml.DomainRNG{{Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}}}},
		},
	}
	if m.Hardware.UEFI {
		domain.OS.Firmware = "efi"
		domain.OS.FirmwareInfo = &libvirtxml.DomainOSFirmwareInfo{Features: []libvirtxml.DomainOSFirmwareFeature{{Name: "secure-boot", Enabled: "no"}}}
	}
	for _, nic := range m.NICs {
		domain.Devices.Interfaces = append(domain.Devices.Interfaces, networkCard(nic, m.Networks[nic.Network]))
	}
	if m.Image.IsInstaller() {
		equipForInstaller(&domain)
	}
	return domain
}

func networkCard(nic plan.NIC, network plan.Network) libvirtxml.DomainInterface {
	card := libvirtxml.DomainInterface{
		MAC:    &libvirtxml.DomainInterfaceMAC{Address: nic.MAC()},
		Model:  &libvirtxml.DomainInterfaceModel{Type: "virtio"},
		Source: &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: network.Bridge}},
	}
	if network.IsNAT() {
		card.Source = &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: network.Name}}
	}
	if network.MTU != 0 {
		card.MTU = &libvirtxml.DomainInterfaceMTU{Size: uint(network.MTU)}
	}
	return card
}

func fileDisk(file, target, bus string) libvirtxml.DomainDisk {
	return libvirtxml.DomainDisk{
		Device: "disk",
		Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "qcow2", Discard: "unmap"},
		Source: medium(file),
		Target: &libvirtxml.DomainDiskTarget{Dev: target, Bus: bus},
	}
}

// cdDrive is empty if file is.
func cdDrive(file string) libvirtxml.DomainDisk {
	drive := fileDisk(file, cdTarget, "scsi")
	drive.Device, drive.ReadOnly = "cdrom", &libvirtxml.DomainDiskReadOnly{}
	drive.Driver = &libvirtxml.DomainDiskDriver{Name: "qemu", Type: "raw"}
	return drive
}

// medium is what a drive holds: nothing if file is empty.
func medium(file string) *libvirtxml.DomainDiskSource {
	if file == "" {
		return nil
	}
	return &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}}
}

// dataDisk takes the first SCSI unit that the domain leaves free.
func dataDisk(domain *libvirtxml.Domain, file, serial string) libvirtxml.DomainDisk {
	for unit := uint(1); ; unit++ {
		target := fmt.Sprintf("sd%c", 'a'+unit)
		if !slices.ContainsFunc(domain.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.Target.Dev == target }) {
			disk := fileDisk(file, target, "scsi")
			disk.Serial = serial
			// Left to itself, libvirt would ask for a second controller at the eighth disk.
			disk.Address = &libvirtxml.DomainAddress{Drive: &libvirtxml.DomainAddressDrive{Controller: new(uint), Unit: &unit}}
			return disk
		}
	}
}

func diskFile(disk libvirtxml.DomainDisk) string {
	if disk.Source == nil || disk.Source.File == nil {
		return ""
	}
	return disk.Source.File.File
}

// findDisk returns the domain's disk or drive with that file, given by path or by name.
func findDisk(domain *libvirtxml.Domain, file string) *libvirtxml.DomainDisk {
	i := slices.IndexFunc(domain.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return path.Base(diskFile(d)) == path.Base(file) })
	if i < 0 {
		return nil
	}
	return &domain.Devices.Disks[i]
}

// dataDisks names the domain's data disks. A disk that someone added by hand is not among them.
func (s session) dataDisks(domain *libvirtxml.Domain) []string {
	var names []string
	for _, disk := range domain.Devices.Disks {
		if path.Base(diskFile(disk)) == s.dataVolume(domain.Name, disk.Serial) {
			names = append(names, disk.Serial)
		}
	}
	return names
}

// setHardware changes only what k3svm manages, so devices that were added by hand stay.
func setHardware(domain *libvirtxml.Domain, h plan.Hardware, emulation bool) {
	domain.Type = "kvm"
	cpu := &libvirtxml.DomainCPU{Mode: "host-passthrough"}
	if emulation {
		domain.Type, cpu.Mode = "qemu", "maximum"
	}
	if h.CPUType != plan.HostCPU {
		cpu = &libvirtxml.DomainCPU{Mode: "custom", Model: &libvirtxml.DomainCPUModel{Value: h.CPUType, Fallback: "forbid"}, Check: "none"}
	}
	cpu.Topology = &libvirtxml.DomainCPUTopology{Sockets: h.Sockets, Cores: h.MaxCPUs / h.Sockets, Threads: 1}
	domain.CPU, domain.VCPUs = cpu, nil
	domain.VCPU = &libvirtxml.DomainVCPU{Value: uint(h.MaxCPUs), Current: uint(h.CPUs)}
	domain.Memory = &libvirtxml.DomainMemory{Value: uint(h.Memory.Bytes() >> 10), Unit: "KiB"}
	domain.CurrentMemory = nil

	switch has := slices.ContainsFunc(domain.Devices.Channels, isAgent); {
	case h.Agent && !has:
		domain.Devices.Channels = append(domain.Devices.Channels, libvirtxml.DomainChannel{
			Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{Mode: "bind"}},
			Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: agentChannel}},
		})
	case !h.Agent:
		domain.Devices.Channels = slices.DeleteFunc(domain.Devices.Channels, isAgent)
	}
}

func isAgent(c libvirtxml.DomainChannel) bool {
	return c.Target != nil && c.Target.VirtIO != nil && c.Target.VirtIO.Name == agentChannel
}

// hardwareOf reads back what setHardware sets, by config key. libvirt gives memory in KiB.
func hardwareOf(domain *libvirtxml.Domain) map[string]string {
	h := map[string]string{
		"emulation": domain.Type,
		"memory":    fmt.Sprint(domain.Memory.Value),
		"cpus":      fmt.Sprint(cmp.Or(domain.VCPU.Current, domain.VCPU.Value)),
		"maxCpus":   fmt.Sprint(domain.VCPU.Value),
		"agent":     fmt.Sprint(slices.ContainsFunc(domain.Devices.Channels, isAgent)),
		"cpuType":   "", "sockets": "",
	}
	if cpu := domain.CPU; cpu != nil {
		h["cpuType"] = cpu.Mode
		if cpu.Mode == "custom" && cpu.Model != nil {
			h["cpuType"] = cpu.Model.Value
		}
		if cpu.Topology != nil {
			h["sockets"] = fmt.Sprint(cpu.Topology.Sockets)
		}
	}
	return h
}

func differences(a, b *libvirtxml.Domain) []string {
	var keys []string
	other := hardwareOf(b)
	for key, value := range plan.Sorted(hardwareOf(a)) {
		if other[key] != value {
			keys = append(keys, key)
		}
	}
	return keys
}

// description carries the tags too, since libvirt has none of its own.
func description(m hypervisor.Machine) string {
	return m.Description + "\ntags: " + strings.Join(m.Tags, ", ")
}
