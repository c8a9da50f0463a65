package resources

// HelmRelease is the Kubernetes provider's resource. It is registered by its token, because its
// SDK package imports every Kubernetes type and would slow down each preview.
const HelmRelease = "kubernetes:helm.sh/v3:Release"

// HelmReleaseArgs is the part of that resource's inputs that k3svm sets, besides values.
type HelmReleaseArgs struct {
	Name            string         `json:"name"`
	Namespace       string         `json:"namespace"`
	CreateNamespace bool           `json:"createNamespace"`
	Chart           string         `json:"chart"`
	RepositoryOpts  HelmRepository `json:"repositoryOpts"`
	Version         string         `json:"version"`
	// Timeout is in seconds.
	Timeout    int `json:"timeout"`
	MaxHistory int `json:"maxHistory"`
	// Replace lets an install follow one that failed. Helm never installs over a deployed release.
	Replace         bool `json:"replace"`
	AllowNullValues bool `json:"allowNullValues"`
	// Compat is a constant that the SDK sends.
	Compat string `json:"compat"`
}

// HelmRepository is where a chart comes from.
type HelmRepository struct {
	Repo string `json:"repo"`
}
