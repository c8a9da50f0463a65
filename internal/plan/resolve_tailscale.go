package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

const (
	tailscaleReleases = "https://pkgs.tailscale.com/stable"
	// defaultTailscale never changes, so that a new k3svm upgrades no node by itself.
	defaultTailscale = "1.102.5"
)

var managedTailscaleFlags = []managed{
	{[]string{"auth-key", "authkey", "client-secret", "id-token"}, "Set authKey, which is never on a command line."},
	{[]string{"hostname", "reset", "force-reauth", "timeout", "json", "qr"}, "k3svm names the nodes and logs them in."},
	{[]string{"accept-routes", "exit-node", "netfilter-mode"}, "It would take cluster traffic off the LAN, or clash with Cilium's packet marks."},
}

func (r *resolver) resolveTailscale(at spec.Path, given spec.Tailscale) *Tailscale {
	t := &Tailscale{
		Tailnet: require(r, at.Key("tailnet"), given.Tailnet, "example.ts.net", parseDomain),
		Version: parse(r, at.Key("version"), cmp.Or(given.Version, defaultTailscale), parseVersion),
		AuthKey: r.requireCredential(at.Key("authKey"), given.AuthKey),
	}
	t.Archive = Below(parse(r, at.Key("mirror"), cmp.Or(given.Mirror, tailscaleReleases), parseDownload), "tailscale_"+t.Version.Bare()+"_amd64.tgz")
	for typed, value := range Sorted(given.Values) {
		flag := require(r, at.Key("values", typed), strings.TrimLeft(typed, "-"), "advertise-tags", parseTailscaleFlag)
		for _, group := range managedTailscaleFlags {
			if slices.Contains(group.keys, flag) {
				r.Add(at.Key("values", typed), managedWhat, "Remove it. "+group.instead)
			}
		}
		t.Flags = append(t.Flags, "--"+flag+"="+value)
	}
	// Tailscale would otherwise take over the node's DNS, and it refuses a flag that is given twice.
	if !slices.ContainsFunc(t.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--accept-dns=") }) {
		t.Flags = append(t.Flags, "--accept-dns=false")
	}
	return t
}

var parseTailscaleFlag = matching(`^[a-z0-9]+(-[a-z0-9]+)*$`, "the name of a flag", "Write it as `tailscale up --help` does.")
