package spec

// Guest is a VM or a container outside any cluster.
type Guest struct {
	Machine
	NIC
	Container
	// Kind is vm, the default, or lxc.
	Kind string `json:"kind"`
	// Hostname defaults to the guest's name.
	Hostname string `json:"hostname"`
	// VMID is the Proxmox id. Without it, a free one is taken.
	VMID *int `json:"vmId"`
	// Image is what the guest starts from. A VM's defaults to Debian 13.
	Image GuestImage `json:"image"`
	// Network carries the default route. It defaults to the only one.
	Network string `json:"network"`
	// ExtraNetworks puts the guest on further networks, by name.
	ExtraNetworks map[string]NIC `json:"extraNetworks"`
	// DNS lists DNS servers in place of the network's.
	DNS []string `json:"dns"`
	// UpgradePackages upgrades all packages once, when the guest is built or this is turned on.
	UpgradePackages bool `json:"upgradePackages"`
	// Power is running, the default, or stopped. It is for a VM that boots an installer.
	Power string `json:"power"`
}

// NIC is a guest's place on one network.
type NIC struct {
	// Address is the guest's IPv4 address there.
	Address string `json:"address"`
	// MAC defaults to one that is made from the address.
	MAC string `json:"mac"`
}

// Container holds the settings that only kind lxc has.
type Container struct {
	// Unprivileged keeps the container's root from being the host's. It defaults to true.
	Unprivileged *bool `json:"unprivileged"`
	// Nesting is what a current systemd, or Docker, needs in a container. It defaults to true if unprivileged.
	Nesting *bool `json:"nesting"`
	// Swap is a size with a unit. It defaults to 512MiB.
	Swap string `json:"swap"`
	// NICName names the container's first network card. It defaults to eth0.
	NICName string `json:"nicName"`
}

// GuestImage is an image, or an installer that a VM with a blank disk boots.
type GuestImage struct {
	Image
	// ISO is an installer: a URL, a path, or storage:iso/file on Proxmox.
	ISO string `json:"iso"`
	// Netboot boots an installer from the network.
	Netboot bool `json:"netboot"`
}
