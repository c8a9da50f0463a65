package plan

import (
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// ReleaseRef names a Helm release in a cluster.
type ReleaseRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// The releases have the names and namespaces that their makers' tools expect.
var (
	CiliumRelease   = ReleaseRef{"cilium", "kube-system"}
	LonghornRelease = ReleaseRef{"longhorn", "longhorn-system"}
	FluxRelease     = ReleaseRef{"flux", "flux-system"}
	ArgoCDRelease   = ReleaseRef{"argocd", "argocd"}
)

// Release is a Helm release.
type Release struct {
	ReleaseRef
	// Path is the config block that declares it.
	Path spec.Path `json:"path"`
	// Source is a Helm repository that has Chart, or else the chart itself: an oci:// reference, a URL or a path.
	Source string `json:"source"`
	Chart  string `json:"chart"`
	// ChartVersion is as Helm wants it.
	ChartVersion string `json:"version"`
	// Values may hold secrets, and the release stores them, so the plan does not.
	Values map[string]any `json:"-"`
}

// Version is the chart's version, for comparing.
func (r Release) Version() Version { return VersionOf(r.ChartVersion) }

// IsStepwise reports whether the makers forbid a downgrade or a skipped minor release.
func (r Release) IsStepwise() bool {
	return r.ReleaseRef == CiliumRelease || r.ReleaseRef == LonghornRelease
}

// Cilium is a cluster's Cilium release.
type Cilium struct {
	Release
	GatewayAPI GatewayAPI `json:"gatewayApi"`
	// MTU is 0 where Cilium finds it by itself.
	MTU int `json:"mtu"`
}

// GatewayAPI is the release of the Gateway API's CRDs that goes with Cilium.
type GatewayAPI struct {
	Version  Version  `json:"version"`
	Source   string   `json:"source"`
	Checksum Checksum `json:"checksum"`
}

// Longhorn is a cluster's Longhorn release.
type Longhorn struct {
	Release
	// Nodes is how many nodes have a disk for it.
	Nodes int `json:"nodes"`
	// Taints are those that its system pods are told to tolerate. There are none where the user's values say that.
	Taints []Taint `json:"taints"`
	// DefaultClass is unset where k3s's local-path stays the default storage class.
	DefaultClass bool   `json:"defaultClass"`
	BackupTarget string `json:"backupTarget"`
	BackupSecret string `json:"backupSecret"`
}

// IsDefaultClass reports whether there is a Longhorn that takes local-path's place.
func (l *Longhorn) IsDefaultClass() bool { return l != nil && l.DefaultClass }

// The GitOps engines.
const (
	Flux   = "flux"
	ArgoCD = "argocd"
)

// GitOps is a cluster's GitOps controller, and what it syncs.
type GitOps struct {
	Release
	Engine       string                `json:"engine"`
	Repositories map[string]Repository `json:"repositories"`
	OwnsCilium   bool                  `json:"ownsCilium"`
}

// RootRepository is the name of the repository that the gitops block itself gives.
const RootRepository = "root"

// Repository is a folder of a Git repository. The Secret that has its credentials stores them, so the plan does not.
type Repository struct {
	URL        string      `json:"url"`
	Branch     string      `json:"branch"`
	Path       string      `json:"path"`
	Prune      bool        `json:"prune"`
	KnownHosts []string    `json:"knownHosts"`
	Username   string      `json:"username"`
	Password   secret.Text `json:"-"`
	SSHKey     secret.Text `json:"-"`
}

// Secret is a Kubernetes Secret.
type Secret struct {
	Namespace string                 `json:"namespace"`
	Name      string                 `json:"name"`
	Type      string                 `json:"type"`
	Data      map[string]secret.Text `json:"-"`
}

// Tailscale is how a cluster's nodes join a tailnet.
type Tailscale struct {
	Tailnet string  `json:"tailnet"`
	Version Version `json:"version"`
	// Archive is the URL or path of the static binaries.
	Archive string `json:"archive"`
	// Flags are the user's own, and our defaults, for `tailscale up`, as --name=value.
	Flags   []string    `json:"flags"`
	AuthKey secret.Text `json:"-"`
}

// Registry is how nodes pull from one container registry.
type Registry struct {
	Mirrors       []string    `json:"mirrors"`
	Username      secret.Text `json:"username"`
	Password      secret.Text `json:"password"`
	IdentityToken secret.Text `json:"identityToken"`
	CAFile        string      `json:"caFile"`
	// CA is that file's content, which the program reads.
	CA string `json:"ca"`
}

// CiliumIsHandedOver reports whether the GitOps controller owns Cilium once it is installed.
func (c Cluster) CiliumIsHandedOver() bool { return c.GitOps != nil && c.GitOps.OwnsCilium }

// Releases lists the cluster's Helm releases, Cilium's first.
func (c Cluster) Releases() []Release {
	releases := []Release{c.Cilium.Release}
	if c.Longhorn != nil {
		releases = append(releases, c.Longhorn.Release)
	}
	for _, chart := range Sorted(c.Charts) {
		releases = append(releases, chart)
	}
	if c.GitOps != nil {
		releases = append(releases, c.GitOps.Release)
	}
	return releases
}

// OwnReleases lists the releases that k3svm keeps up.
func (c Cluster) OwnReleases() []Release {
	return slices.DeleteFunc(c.Releases(), func(r Release) bool { return r.ReleaseRef == CiliumRelease && c.CiliumIsHandedOver() })
}

// FindRelease returns the zero value if the list has no such release.
func FindRelease(releases []Release, ref ReleaseRef) (Release, bool) {
	if i := slices.IndexFunc(releases, func(r Release) bool { return r.ReleaseRef == ref }); i >= 0 {
		return releases[i], true
	}
	return Release{}, false
}

// HasUntaintedNode reports whether a pod with no tolerations can run in the cluster.
func (c Cluster) HasUntaintedNode() bool {
	return c.hasNodeTolerating(func(Taint) bool { return false })
}

func (c Cluster) hasNodeTolerating(tolerated func(Taint) bool) bool {
	for _, node := range c.Nodes {
		if !slices.ContainsFunc(node.Taints, func(t Taint) bool { return t.Effect != "PreferNoSchedule" && !tolerated(t) }) {
			return true
		}
	}
	return false
}

// TaintsOf lists the nodes' taints by key and effect, each once and in an order that a new node doesn't change.
func TaintsOf(nodes []Node) []Taint {
	var taints []Taint
	for _, node := range nodes {
		for _, taint := range node.Taints {
			taints = append(taints, Taint{Key: taint.Key, Effect: taint.Effect})
		}
	}
	slices.SortFunc(taints, func(a, b Taint) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(taints)
}
