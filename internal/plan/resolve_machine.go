package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

const (
	maxCPUs        = 512
	maxMemory      = 16 * TiB
	maxDisk        = 64 * TiB
	maxDescription = 2000
)

var (
	// A node's least sizes are what k3s and Cilium need before any workload.
	minMemory = map[Role]Size{Server: 2 * GiB, Agent: 1 * GiB, GuestRole: 64 * MiB}
	minOSDisk = map[Role]Size{Server: 8 * GiB, Agent: 8 * GiB, GuestRole: 1 * GiB}

	parseCPUType     = matching(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`, "a CPU model", "Write host, or a model such as x86-64-v3.")
	parseFirmware    = matching(`^(?i)(bios|uefi)$`, "a firmware", "Write bios or uefi.")
	parseMachineType = matching(`^(q35|pc|pc-(q35|i440fx)-[a-z0-9.+-]+)$`, "a machine type", "Write q35, pc, or a fixed version such as pc-q35-9.0.")
	parseTag         = matching(`^(?i)[a-z0-9_][a-z0-9_+.-]*$`, "a tag", "Use letters, digits and _ + . - only.")
)

// settings is what a pool or a node asks for, read but not yet tied to a hypervisor.
type settings struct {
	Machine
	storage string
	// unmounted is set where the data disks are left to the system that the user installs.
	unmounted bool
	labels    map[string]string
	taints    []Taint
}

func defaultSettings() settings {
	return settings{Machine: Machine{
		Hardware: Hardware{CPUs: 2, Memory: 4 * GiB, Sockets: 1, CPUType: HostCPU, Agent: true, Machine: "q35"},
		OSDisk:   OSDisk{Size: 20 * GiB, AtLeast: true},
		OnBoot:   true,
	}}
}

// resolveSettings lays a pool's settings over the defaults, or a node's over its pool's.
func (r *resolver) resolveSettings(at spec.Path, role Role, given spec.Machine, s settings) settings {
	s.Hardware = r.resolveHardware(at, role, given, s.Hardware)
	if size := parse(r, at.Key("osDisk"), given.OSDisk, diskSizeFrom(minOSDisk[role])); size != 0 {
		s.OSDisk = OSDisk{Size: size}
	}
	s.storage = cmp.Or(parse(r, at.Key("storage"), given.Storage, parseName), s.storage)
	s.Disks = r.resolveDisks(at.Key("disks"), role, given.Disks, s)
	s.Machine = r.addSteps(at, given.Steps, s.Machine)
	s.OnBoot = orDefault(given.OnBoot, s.OnBoot)
	if given.Tags != nil {
		s.Tags = nil
		for i, tag := range given.Tags {
			s.Tags = append(s.Tags, strings.ToLower(require(r, at.Key("tags").Index(i), tag, "prod", parseTag)))
		}
	}
	if len(given.Description) > maxDescription {
		r.Add(at.Key("description"), fmt.Sprintf("this has %d bytes.", len(given.Description)), fmt.Sprintf("Keep it to %d.", maxDescription))
	}
	s.Description = cmp.Or(given.Description, s.Description)
	return s
}

func (r *resolver) resolveScheduling(at spec.Path, given spec.Scheduling, s settings) settings {
	s.labels = r.resolveLabels(at.Key("labels"), given.Labels, s.labels)
	if given.Taints != nil {
		s.taints = r.resolveTaints(at.Key("taints"), given.Taints)
	}
	return s
}

func (r *resolver) resolveHardware(at spec.Path, role Role, given spec.Machine, h Hardware) Hardware {
	h.CPUs = r.between(at.Key("cpus"), given.CPUs, 1, maxCPUs, h.CPUs)
	h.Memory = cmp.Or(parse(r, at.Key("memory"), given.Memory, sizeBetween(minMemory[role], maxMemory)), h.Memory)

	at, more := at.Key("hardware"), given.Hardware
	h.Sockets = r.between(at.Key("sockets"), more.Sockets, 1, 4, h.Sockets)
	h.MaxCPUs = r.between(at.Key("maxCpus"), more.MaxCPUs, 1, maxCPUs, h.MaxCPUs)
	h.CPUType = cmp.Or(parse(r, at.Key("cpuType"), more.CPUType, parseCPUType), h.CPUType)
	h.Balloon = cmp.Or(parse(r, at.Key("balloon"), more.Balloon, sizeBetween(minMemory[role], maxMemory)), h.Balloon)
	h.Agent = orDefault(more.Agent, h.Agent)
	h.Machine = cmp.Or(parse(r, at.Key("machine"), more.Machine, parseMachineType), h.Machine)
	if firmware := parse(r, at.Key("firmware"), more.Firmware, parseFirmware); firmware != "" {
		h.UEFI = strings.EqualFold(firmware, "uefi")
	}

	if total := cmp.Or(h.MaxCPUs, h.CPUs); total < h.CPUs {
		r.Add(at.Key("maxCpus"), fmt.Sprintf("%d is less than the %d cpus.", total, h.CPUs), "Raise it, or remove it.")
	} else if total%h.Sockets != 0 {
		r.Add(at.Key("sockets"), fmt.Sprintf("%d CPUs don't divide among %d sockets.", total, h.Sockets), "cpus is the machine's total: make it a multiple of sockets.")
	}
	if h.Balloon > h.Memory {
		r.Add(at.Key("balloon"), fmt.Sprintf("%s is more than the %s of memory.", h.Balloon, h.Memory), "The balloon is the least that the machine keeps: lower it.")
	}
	return h
}

// node starts a node from the settings.
func (s settings) node(cluster string, role Role) Node {
	n := Node{Machine: s.Machine, Cluster: cluster, Role: role, Labels: s.labels, Taints: s.taints}
	n.Hardware.MaxCPUs = cmp.Or(n.Hardware.MaxCPUs, n.Hardware.CPUs)
	n.Disks = maps.Clone(s.Disks)
	n.Description = cmp.Or(s.Description, fmt.Sprintf("k3s %s node of cluster %s", role.Title(), cluster))
	n.Tags = []string{"k3svm", cluster, role.Title()}
	if role == GuestRole {
		n.Description, n.Tags = s.Description, n.Tags[:1]
	}
	for _, tag := range s.Tags {
		if !slices.Contains(n.Tags, tag) {
			n.Tags = append(n.Tags, tag)
		}
	}
	return n
}

// place gives the node's disks their storage, and refuses what its hypervisor can't do.
func (r *resolver) place(imageAt spec.Path, image Image, n *Node, storage string) {
	n.OSDisk.Storage = cmp.Or(storage, r.defaultStorage(n.Hypervisor))
	for name, disk := range n.Disks {
		disk.Storage = cmp.Or(disk.Storage, n.OSDisk.Storage)
		n.Disks[name] = disk
	}
	if r.plan.Hypervisors[n.Hypervisor].Libvirt == nil {
		return
	}
	if image.StoredISO != "" {
		r.Add(imageAt.Key("iso"), fmt.Sprintf("hypervisor %s is libvirt, and %s is a volume of Proxmox.", n.Hypervisor, image.StoredISO), "Give the ISO's URL or path.")
	}
	if image.Template != "" && n.Container == nil {
		r.Add(imageAt.Key("template"), fmt.Sprintf("hypervisor %s is libvirt, which has no templates such as %s.", n.Hypervisor, image.Template),
			"Give a cloud image by url or path.")
	}
	if n.Hardware.Balloon != 0 {
		r.Add(n.Path().Key("hardware", "balloon"), fmt.Sprintf("hypervisor %s is libvirt, which doesn't move a balloon by itself.", n.Hypervisor), "Remove balloon.")
	}
}

func sizeBetween(low, high Size) func(string) (Size, error) {
	return func(text string) (Size, error) {
		size, err := ParseSize(text)
		switch {
		case err != nil:
			return 0, err
		case size < low:
			return 0, mistake{text + " is too small to work.", fmt.Sprintf("Give at least %s.", low)}
		case size > high:
			return 0, mistake{text + " is too large.", fmt.Sprintf("Give at most %s, and check the unit.", high)}
		}
		return size, nil
	}
}

func diskSizeFrom(low Size) func(string) (Size, error) {
	return func(text string) (Size, error) {
		size, err := sizeBetween(low, maxDisk)(text)
		if size%GiB != 0 {
			return 0, mistake{text + " is not a whole number of GiB.", fmt.Sprintf("Write %s.", (size/GiB+1)*GiB)}
		}
		return size, err
	}
}
