package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

// Transition is what it takes to go from one plan to the next.
type Transition struct {
	// Refusals are the edits that can't be made safely.
	Refusals spec.Problems
	// Restarts are the nodes that will go down, in the order of the roll.
	Restarts []Restart
}

// Restart is one node's downtime, and the edits that ask for it.
type Restart struct {
	Node    string
	Effect  Effect
	Reasons []string
}

func (r Restart) String() string {
	return fmt.Sprintf("%s: %s, because %s", r.Node, r.Effect, strings.Join(r.Reasons, "; "))
}

// Compare judges the edit from before to after.
func Compare(before, after Plan) Transition {
	c := comparison{before: before, after: after, refused: map[refusal][]string{}}
	c.oldNodes, c.newNodes = before.MachinesByName(), after.MachinesByName()
	for _, node := range after.Machines() {
		if old, existed := c.oldNodes[node.Name]; existed {
			c.compareNode(old, node)
		}
	}
	for _, cluster := range before.ClusterList() {
		c.checkRemovals(cluster)
		if next, kept := after.Clusters[cluster.Name]; kept {
			c.compareAddons(cluster, next)
		}
	}
	for name, guest := range Sorted(before.Guests) {
		if next, kept := c.newNodes[name]; kept {
			c.checkDiskRemovals(guest.Node(), next, true)
		} else {
			c.needsConsent(name, guest.Path(), "guest "+name+" would be deleted with all its data", name)
		}
	}
	c.checkAddressReuse()
	for _, r := range c.order {
		c.Refusals.Add(r.path, fmt.Sprintf("%s (%s).", r.what, listed(c.refused[r])), r.fix)
	}
	return c.Transition
}

type comparison struct {
	Transition
	before, after      Plan
	oldNodes, newNodes map[string]Node
	// refused gathers the nodes that one refusal concerns, so that it is reported once.
	refused map[refusal][]string
	order   []refusal
}

type refusal struct {
	path      spec.Path
	what, fix string
}

func (c *comparison) refuse(node string, path spec.Path, what, fix string) {
	r := refusal{path, what, fix}
	if c.refused[r] == nil {
		c.order = append(c.order, r)
	}
	c.refused[r] = append(c.refused[r], node)
}

func (c *comparison) compareNode(old, node Node) {
	restart := Restart{Node: node.Name}
	needs := func(effect Effect, reason string) {
		restart.Effect, restart.Reasons = max(restart.Effect, effect), append(restart.Reasons, reason)
	}
	apply := func(scope Scope, at spec.Path, before, after subject) {
		for _, rule := range Rules {
			if rule.Scope != scope || rule.serversOnly && node.Role != Server || old.OnlyDisks && scope != DiskScope && !rule.movesDisks {
				continue
			}
			key, instead := rule.wording(node.Role)
			switch edit := rule.edit(before, after); {
			case edit == "":
			case rule.Effect == Refused:
				c.refuse(node.Name, at.Key(strings.Split(key, ".")...), fmt.Sprintf("this %s, but %s", edit, rule.Note), instead)
			default:
				needs(rule.Effect, key+" "+edit)
			}
		}
	}

	before, after := c.before.subject(old), c.after.subject(node)
	// What an installer has put on a machine takes nothing from us but its hardware.
	hasLogin := !after.guest.Image.IsInstaller()
	if hasLogin {
		apply(SiteScope, "", before, after)
	}
	apply(HypervisorScope, after.hypervisor.Path(), before, after)
	apply(ClusterScope, after.cluster.Path(), before, after)
	apply(PoolScope, node.Path(), before, after)
	if old.Role == GuestRole && node.Role == GuestRole {
		apply(GuestScope, node.Path(), before, after)
	}
	oldNetworks := c.before.NetworksOf(old)
	for name, network := range Sorted(c.after.NetworksOf(node)) {
		var existed bool
		if before.network, existed = oldNetworks[name]; existed {
			after.network = network
			apply(NetworkScope, network.Path(), before, after)
		}
	}
	for name, disk := range Sorted(node.Disks) {
		var existed bool
		if before.disk, existed = old.Disks[name]; existed {
			after.disk = disk
			apply(DiskScope, node.Path().Key("disks", name), before, after)
		} else if name == EtcdDisk && node.Role == Server {
			needs(StopAndStart, "etcd's data moves to a disk of its own")
		} else if name == LonghornDisk && before.cluster.Longhorn != nil {
			needs(StopAndStart, "Longhorn's folder moves to a disk of its own")
		}
	}
	for name := range Sorted(old.Disks) {
		if _, kept := node.Disks[name]; !kept {
			needs(StopAndStart, "disk "+name+" is removed")
		}
	}
	if restart.Effect != Live && !old.OnlyDisks && !after.guest.Stopped {
		c.Restarts = append(c.Restarts, restart)
	}
}

// subject is all that the rules see of a node. A worker reads only part of k3s's config.
func (p Plan) subject(n Node) subject {
	cluster := p.Clusters[n.Cluster]
	cluster.K3s.Config = cluster.K3s.ConfigFor(n.Role)
	return subject{ssh: p.SSH, hypervisor: p.Hypervisors[n.Hypervisor], cluster: cluster, node: n, guest: p.Guests[n.Name]}
}

// checkRemovals refuses to delete data that site:allowDelete doesn't name.
func (c *comparison) checkRemovals(old Cluster) {
	cluster, clusterKept := c.after.Clusters[old.Name]
	type place struct {
		pool   string
		number int
	}
	pools, places := map[string]bool{}, map[place]bool{}
	for _, node := range cluster.Nodes {
		pools[node.Pool], places[place{node.Pool, node.Number}] = true, true
	}
	serverKept := false
	for _, node := range old.NodeList() {
		next, nodeKept := c.newNodes[node.Name]
		serverKept = serverKept || nodeKept && node.Role == Server
		switch {
		case !clusterKept:
			c.needsConsent(node.Name, old.Path(), "cluster "+old.Name+" would be deleted with all its data", old.Name)
		case !nodeKept && !pools[node.Pool] && len(node.Disks) > 0:
			c.needsConsent(node.Name, node.Path(), "pool "+node.Pool+" would be deleted with its data disks", old.Name+"."+node.Pool, node.Pool)
		case !nodeKept && places[place{node.Pool, node.Number}]:
			c.refuse(node.Name, node.Path().Key("namePrefix"), "this renames nodes, which would delete them and build others", "Keep the names. "+newNodes)
		default:
			c.checkDiskRemovals(node, next, nodeKept)
		}
	}
	if servers := old.WithRole(Server); clusterKept && len(servers) > 0 && !serverKept {
		c.refuse(servers[0].Name, old.Path().Key(ServerPool), "no present server would remain to hand the cluster on", "Add the new servers in one step, and remove the old ones in the next.")
	}
}

func (c *comparison) checkDiskRemovals(old, next Node, nodeKept bool) {
	pool := old.Cluster + "." + old.Pool
	for _, disk := range old.DiskNames() {
		names := []string{pool + "." + disk, old.Name + "." + disk, disk}
		if old.Role == GuestRole {
			names = names[1:]
		}
		switch _, kept := next.Disks[disk]; {
		case kept:
		case nodeKept:
			c.needsConsent(old.Name, old.Path().Key("disks", disk), "disk "+disk+" would be deleted with its data", names...)
		case disk != EtcdDisk: // A leaving server's etcd disk holds only a copy of what the others keep.
			c.needsConsent(old.Name, old.Path(), "a node would be deleted with its disk "+disk, append([]string{old.Name, pool, old.Pool}, names...)...)
		}
	}
}

// needsConsent refuses unless site:allowDelete has one of the names. The first is the one suggested.
func (c *comparison) needsConsent(holder string, path spec.Path, what string, names ...string) {
	if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(c.after.AllowDelete, name) }) {
		c.refuse(holder, path, what, fmt.Sprintf("If you mean that, add %s to %s. If this is a rename, keep the old name.", names[0], spec.Root("allowDelete")))
	}
}

// checkAddressReuse refuses to hand an address on in one step: Pulumi creates before it deletes,
// so two holders would have it at once.
func (c *comparison) checkAddressReuse() {
	held := slices.SortedFunc(slices.Values(c.before.Claims()), func(a, b Claim) int { return a.First.Compare(b.First) })
	for _, claim := range c.after.Claims() {
		i, _ := slices.BinarySearchFunc(held, claim, func(old, next Claim) int { return old.Last.Compare(next.First) })
		for ; i < len(held) && !claim.Last.Less(held[i].First); i++ {
			if held[i].Holder != claim.Holder {
				c.refuse(held[i].Holder, claim.Path, "an address would be given up and reused in one step", "Free it in one `pulumi up` and use it in the next, or choose another. If this is a rename, keep the old name.")
			}
		}
	}
}

// CheckUpgrade refuses a downgrade or a skipped minor release. running holds the versions in use.
func CheckUpgrade(at spec.Path, running []Version, wanted Version) spec.Problems {
	var problems spec.Problems
	if len(running) == 0 {
		return nil
	}
	oldest, newest := slices.MinFunc(running, Version.Compare), slices.MaxFunc(running, Version.Compare)
	switch {
	case wanted.Compare(newest) < 0:
		problems.Add(at, fmt.Sprintf("%s is older than the running %s, and a cluster can't be downgraded.", wanted, newest), fmt.Sprintf("Keep %s or later.", newest))
	case wanted.Minor() > oldest.Minor()+1:
		problems.Add(at, fmt.Sprintf("%s skips a minor release after the running %s.", wanted, oldest), fmt.Sprintf("Upgrade to a 1.%d release first.", oldest.Minor()+1))
	}
	return problems
}
