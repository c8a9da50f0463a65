package spec

// Release is what every Helm release can be given.
type Release struct {
	// Version is the chart's version.
	Version string `json:"version"`
	// Mirror is a Helm repository, an oci:// reference or a chart file, in place of the makers' repository.
	Mirror string `json:"mirror"`
	// Values holds further Helm values, laid over ours.
	Values map[string]any `json:"values"`
}

// Cilium configures a cluster's Helm release of Cilium.
type Cilium struct {
	Release
	// GatewayAPI says where the Gateway API's CRDs come from.
	GatewayAPI GatewayAPI `json:"gatewayApi"`
}

// GatewayAPI says where the Gateway API's CRDs come from.
type GatewayAPI struct {
	// Version defaults to the one that matches Cilium's.
	Version string `json:"version"`
	// Mirror is a URL or folder laid out like that project's releases: <version>/standard-install.yaml.
	Mirror string `json:"mirror"`
	// Checksum is that file's sha256:<hex> or sha512:<hex>.
	Checksum string `json:"checksum"`
}

// Longhorn configures a cluster's Helm release of Longhorn.
type Longhorn struct {
	Release
	// BackupTarget is an s3://, nfs://, cifs:// or azblob:// URL.
	BackupTarget string `json:"backupTarget"`
	// BackupSecret names the Secret in longhorn-system with the target's credentials.
	BackupSecret string `json:"backupSecret"`
}

// GitOps installs a controller, and points it at repositories.
type GitOps struct {
	Release
	Repository
	// Engine is flux or argocd.
	Engine string `json:"engine"`
	// Repositories are further repositories to sync, by name.
	Repositories map[string]Repository `json:"repositories"`
	// OwnsCilium hands Cilium's release, address pool, policy and CRDs to the controller once they are installed.
	OwnsCilium bool `json:"ownsCilium"`
}

// Repository is a folder of a Git repository that is synced into the cluster.
type Repository struct {
	// URL is https://host/path, ssh://user@host/path or user@host:path.
	URL string `json:"url"`
	// Branch defaults to main.
	Branch string `json:"branch"`
	// Path is the folder. It defaults to the repository's root.
	Path string `json:"path"`
	// Prune deletes from the cluster what leaves the folder.
	Prune bool `json:"prune"`
	// Username logs in over HTTPS. It defaults to git.
	Username string `json:"username"`
	// Password is a password or token for HTTPS.
	Password Credential `json:"password"`
	// SSHKey is the private key for SSH.
	SSHKey Credential `json:"sshKey"`
	// KnownHosts pins the server's host keys, as lines of a known_hosts file. SSH needs it.
	KnownHosts []string `json:"knownHosts"`
}

// Tailscale joins a cluster's nodes to a tailnet.
type Tailscale struct {
	// Tailnet is the tailnet's DNS name, such as example.ts.net.
	Tailnet string `json:"tailnet"`
	// AuthKey is a reusable auth key.
	AuthKey Credential `json:"authKey"`
	// Version is the release of Tailscale.
	Version string `json:"version"`
	// Mirror is a URL or folder with tailscale_<version>_amd64.tgz and its .sha256 file.
	Mirror string `json:"mirror"`
	// Values holds further flags of `tailscale up`, by name.
	Values map[string]string `json:"values"`
}

// Chart is a Helm release of the user's own.
type Chart struct {
	// Source is a Helm repository, an oci:// reference or a chart file.
	Source string `json:"source"`
	// Chart is the name in the repository. It defaults to the release's.
	Chart string `json:"chart"`
	// Version is the chart's version.
	Version string `json:"version"`
	// Namespace is made if it is absent. It defaults to the release's name.
	Namespace string `json:"namespace"`
	// Values holds the Helm values.
	Values map[string]any `json:"values"`
}
