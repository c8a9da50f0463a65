package spec

// Cluster is one k3s cluster with Cilium.
type Cluster struct {
	Network string `json:"network"`
	K3s     K3s    `json:"k3s"`
	Cilium  Cilium `json:"cilium"`
	Image   Image  `json:"image"`
	// APIAddress is a spare address that follows a healthy server.
	APIAddress string `json:"apiAddress"`
	// LoadBalancerRange is the addresses for Services of type LoadBalancer, as first-last or a CIDR.
	LoadBalancerRange string          `json:"loadBalancerRange"`
	Servers           Pool            `json:"servers"`
	Workers           map[string]Pool `json:"workers"`
}

// K3s configures k3s on every node of a cluster.
type K3s struct {
	Version string `json:"version"`
	// Mirror is a URL or folder laid out like k3s's releases: <version>/<asset>.
	Mirror      string    `json:"mirror"`
	PodCIDR     string    `json:"podCidr"`
	ServiceCIDR string    `json:"serviceCidr"`
	Snapshots   Snapshots `json:"snapshots"`
	// Config holds further keys of k3s's config.yaml.
	Config map[string]any `json:"config"`
}

// Snapshots schedules etcd snapshots. By default k3s takes one every 12 hours and keeps five.
type Snapshots struct {
	// Schedule is a cron expression.
	Schedule  string `json:"schedule"`
	Retention *int   `json:"retention"`
	S3        *S3    `json:"s3"`
}

// S3 is a bucket that gets a copy of each snapshot.
type S3 struct {
	Endpoint  string     `json:"endpoint"`
	Bucket    string     `json:"bucket"`
	Region    string     `json:"region"`
	Folder    string     `json:"folder"`
	AccessKey Credential `json:"accessKey"`
	SecretKey Credential `json:"secretKey"`
}

// Cilium configures a cluster's Helm release of Cilium.
type Cilium struct {
	Version string `json:"version"`
	// Mirror is a Helm repository, an oci:// reference or a chart file.
	Mirror     string     `json:"mirror"`
	GatewayAPI GatewayAPI `json:"gatewayApi"`
	// Values holds further Helm values.
	Values map[string]any `json:"values"`
}

// GatewayAPI says where the Gateway API's CRDs come from.
type GatewayAPI struct {
	// Version defaults to the one that matches Cilium's.
	Version string `json:"version"`
	// Mirror is a URL or folder laid out like that project's releases: <version>/standard-install.yaml.
	Mirror   string `json:"mirror"`
	Checksum string `json:"checksum"`
}

// Image is what an OS disk starts from. At most one of URL, Path and Template is set.
type Image struct {
	URL  string `json:"url"`
	Path string `json:"path"`
	// Checksum is sha256:<hex> or sha512:<hex>. It defaults to the sums file beside the image.
	Checksum string `json:"checksum"`
	// Template is the name or id of a Proxmox template.
	Template  string `json:"template"`
	FullClone *bool  `json:"fullClone"`
}

// Pool is a numbered set of like nodes: a cluster's servers, or one group of its workers.
type Pool struct {
	Machine
	Addressing
	Count      *int   `json:"count"`
	NamePrefix string `json:"namePrefix"`
	// Hypervisors take the pool's nodes in turn.
	Hypervisors   []string              `json:"hypervisors"`
	FirstVMID     *int                  `json:"firstVmId"`
	ExtraNetworks map[string]Addressing `json:"extraNetworks"`
	// MaxUnavailable is how many of a worker pool's nodes may restart at once.
	MaxUnavailable *int `json:"maxUnavailable"`
	// Nodes overrides settings of single nodes, by name.
	Nodes map[string]Node `json:"nodes"`
}

// Addressing gives a pool's nodes their addresses on one network: counted up from the first, or listed.
type Addressing struct {
	FirstAddress string   `json:"firstAddress"`
	Addresses    []string `json:"addresses"`
}

// Node overrides its pool's settings.
type Node struct {
	Machine
	// Absent leaves a gap: the node is not built, and the others keep their names and addresses.
	Absent bool `json:"absent"`
	VMID   *int `json:"vmId"`
}

// Machine holds the settings that a pool gives to all its nodes, and that a node can override.
type Machine struct {
	Hypervisor string `json:"hypervisor"`
	CPUs       *int   `json:"cpus"`
	Memory     string `json:"memory"`
	OSDisk     string `json:"osDisk"`
	// Storage overrides the hypervisor's for this machine's disks.
	Storage     string            `json:"storage"`
	Disks       map[string]Disk   `json:"disks"`
	Hardware    Hardware          `json:"hardware"`
	OnBoot      *bool             `json:"onBoot"`
	Tags        []string          `json:"tags"`
	Description string            `json:"description"`
	Labels      map[string]string `json:"labels"`
	// Taints are written key=value:Effect or key:Effect.
	Taints []string `json:"taints"`
}

// Disk is a data disk. It outlives its machine.
type Disk struct {
	Size    string `json:"size"`
	Storage string `json:"storage"`
	// Mount is required unless the disk is named longhorn or etcd.
	Mount string `json:"mount"`
}

// Hardware holds the virtual hardware that most stacks leave alone.
type Hardware struct {
	Sockets *int `json:"sockets"`
	// MaxCPUs leaves room to plug CPUs into a running machine.
	MaxCPUs *int   `json:"maxCpus"`
	CPUType string `json:"cpuType"`
	// Balloon is the least memory that the host may leave the machine.
	Balloon string `json:"balloon"`
	Agent   *bool  `json:"agent"`
	// Firmware is bios or uefi.
	Firmware string `json:"firmware"`
	Machine  string `json:"machine"`
}
