package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

const (
	defaultImage = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2"
	k3sReleases  = "https://github.com/k3s-io/k3s/releases/download"

	oldestK3s Version = "v1.30.0"
	// nodePodBits is the length of the block of pod addresses that each node gets.
	nodePodBits = 24
)

func (r *resolver) resolveClusters() {
	r.plan.Clusters = map[string]Cluster{}
	for name, given := range Sorted(r.site.Clusters) {
		r.plan.Clusters[name] = r.resolveCluster(name, given)
	}
}

func (r *resolver) resolveCluster(name string, given spec.Cluster) Cluster {
	c := Cluster{Name: name, Nodes: map[string]Node{}}
	at := c.Path()
	require(r, at, name, "prod", parseHostname)
	c.Network = choose(r, at.Key("network"), given.Network, "network", r.site.Networks)
	network := r.plan.Networks[c.Network]
	r.requireGateway(c.Network, "cluster "+name)
	c.K3s = r.resolveK3s(at.Key("k3s"), given.K3s)
	c.Image = r.resolveImage(at.Key("image"), given.Image)
	c.APIAddress = parse(r, at.Key("apiAddress"), given.APIAddress, hostOn(network))
	c.LoadBalancerRange = parse(r, at.Key("loadBalancerRange"), given.LoadBalancerRange, rangeOn(network))
	c.IngressAddress = parse(r, at.Key("ingressAddress"), given.IngressAddress, hostOn(network))
	c.Domain = cmp.Or(parse(r, at.Key("domain"), given.Domain, parseDomain), network.Domain)
	r.addresses = append(r.addresses, c.claims()...)

	shared := defaultSettings()
	shared.Machine = r.addSteps(at, given.Steps, shared.Machine)
	if servers, known := r.resolvePool(c, Server, ServerPool, given.Servers, shared); known && servers%2 == 0 {
		r.Add(at.Key(ServerPool, "count"), fmt.Sprintf("the cluster would have %d servers, and etcd needs an odd number to gain from each.", servers),
			fmt.Sprintf("Have %d. A node that is absent doesn't count.", servers+1))
	}
	for pool, workers := range Sorted(given.Workers) {
		r.resolvePool(c, Agent, pool, workers, shared)
	}
	r.resolveAddons(&c, given)
	r.checkClusterRanges(c)
	return c
}

func (r *resolver) resolveK3s(at spec.Path, given spec.K3s) K3s {
	k := K3s{
		Version:     require(r, at.Key("version"), given.Version, "v1.36.5+k3s1", parseK3sVersion),
		PodCIDR:     parse(r, at.Key("podCidr"), cmp.Or(given.PodCIDR, "10.42.0.0/16"), parseCIDR),
		ServiceCIDR: parse(r, at.Key("serviceCidr"), cmp.Or(given.ServiceCIDR, "10.43.0.0/16"), parseCIDR),
		Snapshots:   r.resolveSnapshots(at.Key("snapshots"), given.Snapshots),
		Airgap:      given.Airgap,
		Registries:  r.resolveRegistries(at, given),
		Config:      r.resolveK3sConfig(at.Key("config"), given.Config),
	}
	r.noOlderThan(at.Key("version"), k.Version, oldestK3s)
	k.Release = Below(parse(r, at.Key("mirror"), cmp.Or(given.Mirror, k3sReleases), parseDownload), string(k.Version))
	return k
}

func (r *resolver) noOlderThan(at spec.Path, v, oldest Version) (supported bool) {
	if v != "" && v.Compare(oldest) < 0 {
		r.Add(at, fmt.Sprintf("%s is older than k3svm supports.", v), fmt.Sprintf("Choose %s or later.", oldest))
	}
	return v.Compare(oldest) >= 0
}

func (r *resolver) resolveImage(at spec.Path, given spec.Image) Image {
	if given.URL != "" && given.Path != "" || given.Template != "" && given.URL+given.Path+given.Checksum != "" {
		r.Add(at, "an image comes from one of url, path and template, and a template has no checksum.", "Keep one of them.")
	}
	if given.Template != "" {
		return Image{Template: parse(r, at.Key("template"), given.Template, parseName), LinkedClone: !orDefault(given.FullClone, true)}
	}
	if given.FullClone != nil {
		r.Add(at.Key("fullClone"), "only a template is cloned.", "Set template, or remove fullClone.")
	}
	sourceAt := at.Key("url")
	if given.Path != "" {
		sourceAt = at.Key("path")
	}
	image := Image{
		Source:   parse(r, sourceAt, cmp.Or(given.Path, given.URL, defaultImage), parseDownload),
		Checksum: parse(r, at.Key("checksum"), given.Checksum, ParseChecksum),
	}
	if ext := path.Ext(image.Source); slices.Contains([]string{".xz", ".gz", ".zst", ".bz2", ".zip", ".tar", ".iso", ".ova", ".vmdk"}, ext) {
		r.Add(sourceAt, fmt.Sprintf("%s is a %s file, not a disk image that can boot as it is.", image.Source, ext), "Give a cloud image in qcow2 or raw format.")
	}
	return image
}

func (r *resolver) checkClusterRanges(c Cluster) {
	podsAt, servicesAt := c.Path().Key("k3s", "podCidr"), c.Path().Key("k3s", "serviceCidr")
	pods, services := c.K3s.PodCIDR, c.K3s.ServiceCIDR
	r.checkUnrouted(podsAt, "pod", pods, r.plan.Networks[c.Network])
	r.checkUnrouted(servicesAt, "service", services, r.plan.Networks[c.Network])
	if pods.Overlaps(services) {
		r.Add(servicesAt, fmt.Sprintf("the service range %s overlaps the pod range %s.", services, pods), "Move one of them.")
	}
	if services.IsValid() && (services.Bits() < 12 || services.Bits() > 27) {
		r.Add(servicesAt, fmt.Sprintf("%s is a size that Kubernetes or its DNS service can't use.", services), "Choose a prefix length from /12 to /27.")
	}
	needed := nodePodBits
	for 1<<(nodePodBits-needed) < len(c.Nodes) {
		needed--
	}
	if pods.Bits() > needed {
		r.Add(podsAt, fmt.Sprintf("%s is too small: each of the %d nodes takes a /%d of it.", pods, len(c.Nodes), nodePodBits),
			fmt.Sprintf("Set a /%d or larger, with room to grow: it can't change later.", needed))
	}
}

// checkUnrouted refuses a range inside the cluster that would hide something outside it.
func (r *resolver) checkUnrouted(at spec.Path, noun string, inside netip.Prefix, home Network) {
	const fix = "Set it to a range that none of your networks uses."
	for _, n := range Sorted(r.plan.Networks) {
		if inside.Overlaps(n.CIDR) {
			r.Add(at, fmt.Sprintf("the %s range %s overlaps network %s, %s.", noun, inside, n.Name, n.CIDR), fix)
			return
		}
	}
	if i := slices.IndexFunc(home.DNS, inside.Contains); i >= 0 {
		r.Add(at, fmt.Sprintf("the %s range %s holds the DNS server %s.", noun, inside, home.DNS[i]), fix)
	}
}
