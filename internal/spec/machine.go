package spec

// Machine holds the settings that nodes and guests share. A pool gives them to all its nodes.
type Machine struct {
	Steps
	// Hypervisor is the host. It defaults to the only one.
	Hypervisor string `json:"hypervisor"`
	// CPUs is the total over all sockets. It defaults to 2.
	CPUs *int `json:"cpus"`
	// Memory is a size with a unit. It defaults to 4GiB.
	Memory string `json:"memory"`
	// OSDisk is the size of the system's disk. It defaults to 20GiB.
	OSDisk string `json:"osDisk"`
	// Storage overrides the hypervisor's for this machine's disks.
	Storage string `json:"storage"`
	// Disks are data disks by name. They outlive a rebuild.
	Disks map[string]Disk `json:"disks"`
	// Hardware is the virtual hardware that most stacks leave alone.
	Hardware Hardware `json:"hardware"`
	// OnBoot starts the machine with its host. It defaults to true.
	OnBoot *bool `json:"onBoot"`
	// Tags show on the hypervisor, and become inventory groups.
	Tags []string `json:"tags"`
	// Description shows on the hypervisor.
	Description string `json:"description"`
}

// Steps are the user's own additions to a machine's set-up. A cluster's, a pool's and a node's add up.
type Steps struct {
	// Packages are installed with apt where they are missing.
	Packages []string `json:"packages"`
	// Commands run once on each machine, as root and in order, after the bootstrap.
	Commands []Command `json:"commands"`
}

// Command is a Bash script. Bare text stands for one with no variables.
type Command struct {
	// Run is the script.
	Run string `json:"run"`
	// Env holds secrets that the script gets as variables, by name.
	Env map[string]Credential `json:"env"`
}

// Disk is a data disk. It outlives its machine.
type Disk struct {
	// Size is whole GiB, with a unit. It can only grow.
	Size string `json:"size"`
	// Storage defaults to the machine's.
	Storage string `json:"storage"`
	// Mount is required unless the disk is named longhorn or etcd.
	Mount string `json:"mount"`
}

// Hardware holds the virtual hardware that most stacks leave alone.
type Hardware struct {
	// Sockets share the CPUs. It defaults to 1.
	Sockets *int `json:"sockets"`
	// MaxCPUs leaves room to plug CPUs into a running machine.
	MaxCPUs *int `json:"maxCpus"`
	// CPUType is a QEMU model. It defaults to host.
	CPUType string `json:"cpuType"`
	// Balloon is the least memory that Proxmox may leave the machine.
	Balloon string `json:"balloon"`
	// Agent gives the machine the QEMU guest agent. It defaults to true.
	Agent *bool `json:"agent"`
	// Firmware is bios, the default, or uefi.
	Firmware string `json:"firmware"`
	// Machine is q35, the default, or pc, or a fixed version of either.
	Machine string `json:"machine"`
}

// Image is what an OS disk starts from. It has at most one of url, path and template.
type Image struct {
	// URL locates a cloud image in qcow2 or raw format.
	URL string `json:"url"`
	// Path is a cloud image on this computer.
	Path string `json:"path"`
	// Checksum is sha256:<hex> or sha512:<hex>. It defaults to the sums file beside the image.
	Checksum string `json:"checksum"`
	// Template is the name or id of a Proxmox VM template, or a container's storage:vztmpl/file.
	Template string `json:"template"`
	// FullClone copies a template's disk instead of linking to it. It defaults to true.
	FullClone *bool `json:"fullClone"`
}
