package spec

// Cluster is one k3s cluster with Cilium.
type Cluster struct {
	Steps
	// Network carries the nodes' default route and all cluster traffic. It defaults to the only one.
	Network string `json:"network"`
	// Domain is the DNS zone for the cluster's records. It defaults to its network's.
	Domain string `json:"domain"`
	// K3s configures k3s on every node.
	K3s K3s `json:"k3s"`
	// Cilium configures the Helm release of Cilium.
	Cilium Cilium `json:"cilium"`
	// Image is what new nodes start from. It defaults to Debian 13.
	Image Image `json:"image"`
	// APIAddress is a spare address that follows a healthy server.
	APIAddress string `json:"apiAddress"`
	// LoadBalancerRange is the addresses for Services of type LoadBalancer, as first-last or a CIDR.
	LoadBalancerRange string `json:"loadBalancerRange"`
	// IngressAddress is a spare address for a default Gateway.
	IngressAddress string `json:"ingressAddress"`
	// Longhorn installs Longhorn on the disks named longhorn.
	Longhorn *Longhorn `json:"longhorn"`
	// GitOps installs Flux or Argo CD.
	GitOps *GitOps `json:"gitops"`
	// Tailscale joins every node to a tailnet.
	Tailscale *Tailscale `json:"tailscale"`
	// Secrets are Kubernetes Secrets by namespace/name, each with its values by key.
	Secrets map[string]map[string]Credential `json:"secrets"`
	// Charts are further Helm releases, by name.
	Charts map[string]Chart `json:"charts"`
	// Servers run the control plane. They are odd in number.
	Servers Pool `json:"servers"`
	// Workers are pools of agents, by name.
	Workers map[string]Pool `json:"workers"`
}

// K3s configures k3s on every node of a cluster.
type K3s struct {
	// Version is the release, such as v1.36.5+k3s1.
	Version string `json:"version"`
	// Mirror is a URL or folder laid out like k3s's releases: <version>/<asset>.
	Mirror string `json:"mirror"`
	// Airgap sends the release's image bundle to every node, so that k3s pulls nothing.
	Airgap bool `json:"airgap"`
	// PodCIDR defaults to 10.42.0.0/16. Each node takes a /24 of it.
	PodCIDR string `json:"podCidr"`
	// ServiceCIDR defaults to 10.43.0.0/16.
	ServiceCIDR string `json:"serviceCidr"`
	// Snapshots schedules etcd snapshots.
	Snapshots Snapshots `json:"snapshots"`
	// Registries are container registries by host, with their mirrors and logins.
	Registries map[string]Registry `json:"registries"`
	// DockerConfig is the content of a Docker config.json, whose logins every node gets.
	DockerConfig Credential `json:"dockerConfig"`
	// Config holds further keys of k3s's config.yaml.
	Config map[string]any `json:"config"`
}

// Registry says how nodes pull from one container registry.
type Registry struct {
	// Mirrors are URLs that are tried before the registry itself.
	Mirrors []string `json:"mirrors"`
	// Username logs in to the registry.
	Username string `json:"username"`
	// Password goes with the username.
	Password Credential `json:"password"`
	// CAFile is the path of the CA that signed the registry's certificate.
	CAFile string `json:"caFile"`
}

// Snapshots schedules etcd snapshots.
type Snapshots struct {
	// Schedule is a cron expression. It defaults to every 12 hours.
	Schedule string `json:"schedule"`
	// Retention is how many are kept. It defaults to 5.
	Retention *int `json:"retention"`
	// S3 is a bucket that gets a copy of each snapshot.
	S3 *S3 `json:"s3"`
}

// S3 is a bucket that gets a copy of each snapshot.
type S3 struct {
	// Endpoint is host or host:port, reached over HTTPS.
	Endpoint string `json:"endpoint"`
	// Bucket is the bucket's name.
	Bucket string `json:"bucket"`
	// Region is the bucket's region.
	Region string `json:"region"`
	// Folder is a path inside the bucket.
	Folder string `json:"folder"`
	// AccessKey is the key's id.
	AccessKey Credential `json:"accessKey"`
	// SecretKey is the key's secret.
	SecretKey Credential `json:"secretKey"`
}

// Pool is a numbered set of like nodes: a cluster's servers, or one group of its workers.
type Pool struct {
	Machine
	Scheduling
	Addressing
	// Count is the number of nodes, absent ones included.
	Count *int `json:"count"`
	// NamePrefix stands before each node's number. It defaults to <cluster>-cp- or <cluster>-<pool>-.
	NamePrefix string `json:"namePrefix"`
	// Hypervisors take the pool's nodes in turn.
	Hypervisors []string `json:"hypervisors"`
	// FirstVMID is the Proxmox VM id of the first node. Without it, free ids are taken.
	FirstVMID *int `json:"firstVmId"`
	// ExtraNetworks gives the nodes addresses on further networks, by name.
	ExtraNetworks map[string]Addressing `json:"extraNetworks"`
	// MaxUnavailable is how many of a worker pool's nodes may restart at once. It defaults to 1.
	MaxUnavailable *int `json:"maxUnavailable"`
	// Nodes overrides settings of single nodes, by name.
	Nodes map[string]Node `json:"nodes"`
}

// Addressing gives a pool's nodes their addresses on one network.
type Addressing struct {
	// FirstAddress is the first node's address. The others count up from it.
	FirstAddress string `json:"firstAddress"`
	// Addresses lists each node's address, in place of a first one.
	Addresses []string `json:"addresses"`
}

// Node overrides its pool's settings.
type Node struct {
	Machine
	Scheduling
	// Absent leaves a gap: the node is not built, and the others keep their names and addresses.
	Absent bool `json:"absent"`
	// VMID is the node's Proxmox VM id.
	VMID *int `json:"vmId"`
}

// Scheduling is what Kubernetes knows of a node beside its machine.
type Scheduling struct {
	// Labels are those of the Kubernetes Node.
	Labels map[string]string `json:"labels"`
	// Taints are written key=value:Effect or key:Effect.
	Taints []string `json:"taints"`
}
