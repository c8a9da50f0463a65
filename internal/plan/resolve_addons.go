package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

const (
	ciliumRepository   = "https://helm.cilium.io"
	longhornRepository = "https://charts.longhorn.io"
	gatewayAPIReleases = "https://github.com/kubernetes-sigs/gateway-api/releases/download"

	oldestCilium   Version = "v1.19.0"
	oldestLonghorn Version = "v1.9.0"

	// longhornDiskLabel makes Longhorn keep replicas on a node.
	longhornDiskLabel = "node.longhorn.io/create-default-disk"
	ethernetMTU       = 1500
)

// gatewayAPIFor maps a minor release of Cilium to the Gateway API release that it is built against.
var gatewayAPIFor = map[int]Version{19: "v1.4.1", 20: "v1.6.1"}

// resolveAddons needs the cluster's nodes.
func (r *resolver) resolveAddons(c *Cluster, given spec.Cluster) {
	c.Cilium = r.resolveCilium(c.Path().Key("cilium"), given.Cilium)
	if given.Longhorn != nil {
		c.Longhorn = r.resolveLonghorn(*c, *given.Longhorn)
	}
	if given.GitOps != nil {
		c.GitOps = r.resolveGitOps(c.Path().Key("gitops"), *given.GitOps)
	}
	if given.Tailscale != nil {
		c.Tailscale = r.resolveTailscale(c.Path().Key("tailscale"), *given.Tailscale)
		// Cilium would take the smallest MTU that it finds, which is the tunnel's.
		c.Cilium.MTU = cmp.Or(r.plan.Networks[c.Network].MTU, ethernetMTU)
	}
	c.Secrets = r.resolveSecrets(c.Path().Key("secrets"), given.Secrets)
	r.resolveCharts(c, given.Charts)
	r.checkIngress(*c)
	r.checkSchedulable(*c)
}

func parseChartSource(text string) (string, error) { return parseSource(text, "https", "http", "oci") }

// resolveRelease reads the block of an add-on whose chart and repository are known.
func (r *resolver) resolveRelease(at spec.Path, ref ReleaseRef, chart, repository, example string, given spec.Release) Release {
	r.checkValueKeys(at.Key("values"), given.Values)
	return Release{
		ReleaseRef: ref, Path: at, Chart: chart, Values: given.Values,
		Source:       parse(r, at.Key("mirror"), cmp.Or(given.Mirror, repository), parseChartSource),
		ChartVersion: require(r, at.Key("version"), given.Version, example, parseVersion).Bare(),
	}
}

func (r *resolver) resolveCilium(at spec.Path, given spec.Cilium) Cilium {
	c := Cilium{Release: r.resolveRelease(at, CiliumRelease, "cilium", ciliumRepository, "1.20.0", given.Release)}
	r.checkManagedValues(at.Key("values"), given.Values, managedCiliumValues)
	supported := r.noOlderThan(at.Key("version"), c.Version(), oldestCilium)

	at = at.Key("gatewayApi")
	version := cmp.Or(given.GatewayAPI.Version, string(gatewayAPIFor[c.Version().Minor()]))
	if version == "" && supported {
		r.Add(at.Key("version"), fmt.Sprintf("k3svm doesn't know which Gateway API release goes with Cilium %s.", c.ChartVersion),
			"Set it to the one that this Cilium's documentation names.")
	}
	c.GatewayAPI.Version = parse(r, at.Key("version"), version, parseVersion)
	releases := parse(r, at.Key("mirror"), cmp.Or(given.GatewayAPI.Mirror, gatewayAPIReleases), parseDownload)
	c.GatewayAPI.Source = Below(Below(releases, string(c.GatewayAPI.Version)), "standard-install.yaml")
	c.GatewayAPI.Checksum = parse(r, at.Key("checksum"), given.GatewayAPI.Checksum, ParseChecksum)
	return c
}

func (r *resolver) checkIngress(c Cluster) {
	for _, keys := range [][]string{{"gatewayAPI", "enabled"}, {"l2announcements", "enabled"}, {"l7Proxy"}} {
		if c.IngressAddress.IsValid() && isOff(c.Cilium.Values, keys...) {
			r.Add(c.Cilium.Path.Key("values").Key(keys...), "this is off, and the Gateway on ingressAddress needs it.", "Remove one of the two.")
		}
	}
}

// resolveLonghorn also labels the nodes that have a disk for it.
func (r *resolver) resolveLonghorn(c Cluster, given spec.Longhorn) *Longhorn {
	at := c.Path().Key("longhorn")
	l := &Longhorn{
		Release:      r.resolveRelease(at, LonghornRelease, "longhorn", longhornRepository, "1.12.1", given.Release),
		DefaultClass: !isOff(given.Values, "persistence", "defaultClass") && !isOff(given.Values, "persistence", "createStorageClass"),
		BackupTarget: parse(r, at.Key("backupTarget"), given.BackupTarget, parseBackupTarget),
		BackupSecret: parse(r, at.Key("backupSecret"), given.BackupSecret, parseObjectName),
	}
	r.noOlderThan(at.Key("version"), l.Version(), oldestLonghorn)
	r.checkManagedValues(at.Key("values"), given.Values, managedLonghornValues)
	if needsLogin := l.BackupTarget != "" && !strings.HasPrefix(l.BackupTarget, "nfs:"); needsLogin && given.BackupSecret == "" {
		r.Add(at.Key("backupSecret"), l.BackupTarget+" needs credentials.", "Name a Secret in longhorn-system. The cluster's secrets block can make it.")
	}
	for name, node := range c.Nodes {
		if _, has := node.Disks[LonghornDisk]; has {
			labels := map[string]string{longhornDiskLabel: "true"}
			maps.Copy(labels, node.Labels)
			node.Labels, l.Nodes = labels, l.Nodes+1
			c.Nodes[name] = node
		}
	}
	if !hasKey(given.Values, "taintToleration") {
		l.Taints = TaintsOf(c.NodeList())
	}
	if l.Nodes == 0 {
		r.Add(at, "no node has a disk named longhorn, so no volume could be stored.", "Give a pool `disks: {longhorn: {size: 100GiB}}`.")
	}
	return l
}

func parseBackupTarget(text string) (string, error) {
	const fix = "Write s3://bucket@region/folder, nfs://host:/folder, cifs://host/share or azblob://container@endpoint/."
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || !slices.Contains([]string{"s3", "nfs", "cifs", "azblob"}, u.Scheme) || strings.ContainsAny(text, " \n#") {
		return "", mistake{"this is not a URL that Longhorn can back up to.", fix}
	}
	if _, hasPassword := u.User.Password(); hasPassword {
		return "", mistake{"this URL holds a password, which would show in the state.", "Put the credentials in the Secret that backupSecret names."}
	}
	return text, nil
}

var (
	parseReleaseName  = matching(`^[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?$`, "the name of a Helm release", "Use up to 53 of a-z, 0-9 and inner hyphens.")
	parseChartVersion = matching(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`, "a chart's full version", "Write all three numbers, so that the chart changes only when you say so.")
)

func (r *resolver) resolveCharts(c *Cluster, given map[string]spec.Chart) {
	addons := c.Releases()
	c.Charts = map[string]Release{}
	for name, chart := range Sorted(given) {
		at := c.Path().Key("charts", name)
		r.checkValueKeys(at.Key("values"), chart.Values)
		release := Release{
			ReleaseRef: ReleaseRef{require(r, at, name, "cert-manager", parseReleaseName), cmp.Or(parse(r, at.Key("namespace"), chart.Namespace, parseHostname), name)},
			Path:       at, Chart: cmp.Or(parse(r, at.Key("chart"), chart.Chart, parseName), name), Values: chart.Values,
			Source:       require(r, at.Key("source"), chart.Source, "https://charts.example.net", parseChartSource),
			ChartVersion: require(r, at.Key("version"), chart.Version, "1.2.3", parseChartVersion),
		}
		if i := slices.IndexFunc(addons, func(addon Release) bool { return addon.Name == name }); i >= 0 {
			r.Add(at, fmt.Sprintf("%s already installs a release named %s.", addons[i].Path, name), "Remove this entry, and put its values there.")
		}
		c.Charts[name] = release
	}
}

// checkSchedulable refuses taints that would leave pods pending whose tolerations k3svm can't set.
func (r *resolver) checkSchedulable(c Cluster) {
	if len(c.Nodes) == 0 || c.HasUntaintedNode() {
		return
	}
	for _, chart := range Sorted(c.Charts) {
		if !hasKey(chart.Values, "tolerations") {
			r.Add(chart.Path.Key("values"), "every node of the cluster has a taint, and these values set no tolerations.", "Set the chart's tolerations, or leave a pool untainted.")
		}
	}
	coreDNSTolerates := func(t Taint) bool {
		return t.Key == "CriticalAddonsOnly" || t.Key == "node-role.kubernetes.io/control-plane" && t.Effect == "NoSchedule"
	}
	if (c.Longhorn != nil || c.GitOps != nil) && !c.hasNodeTolerating(coreDNSTolerates) {
		r.Add(c.Path().Key(ServerPool, "taints"), "k3s's CoreDNS tolerates the taints of no node, and the add-ons need it.",
			"Leave a pool untainted, or taint the servers with CriticalAddonsOnly=true:NoExecute alone.")
	}
}
