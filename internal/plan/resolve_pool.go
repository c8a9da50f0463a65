package plan

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

const (
	lowestVMID  = 100
	highestVMID = 999_999_999
	maxNICs     = 8
)

// poolSize is how many places a pool has, absent nodes included.
func poolSize(pool spec.Pool) int { return max(0, orDefault(pool.Count, len(pool.Addresses))) }

// resolvePool adds a pool's nodes to the cluster. It returns how many are present, if that can be told.
func (r *resolver) resolvePool(c Cluster, role Role, name string, given spec.Pool, inherited settings) (present int, known bool) {
	at := poolPath(c.Name, role, name)
	size := poolSize(given)
	known = r.checkCount(at, given)
	names := r.nodeNames(at, c.Name, role, name, given)
	nics := r.poolNICs(at, c.Network, given)
	hypervisors := r.poolHypervisors(at, given)
	firstVMID := r.between(at.Key("firstVmId"), given.FirstVMID, lowestVMID, highestVMID-size, 0)
	shared := r.resolveScheduling(at, given.Scheduling, r.resolveSettings(at, role, given.Machine, inherited))
	maxUnavailable := r.between(at.Key("maxUnavailable"), given.MaxUnavailable, 1, MaxMachines, 1)
	if role == Server && maxUnavailable > 1 {
		r.Add(at.Key("maxUnavailable"), fmt.Sprintf("servers restart one at a time, never %d.", maxUnavailable), "Remove this key.")
	}

	unique := true
	for i, nodeName := range names {
		override, overridden := given.Nodes[nodeName]
		nodeAt, settings := at.Key("nodes", nodeName), shared
		if overridden {
			settings = r.resolveScheduling(nodeAt, override.Scheduling, r.resolveSettings(nodeAt, role, override.Machine, shared))
		}
		node := settings.node(c.Name, role)
		node.Name, node.Pool, node.Number, node.MaxUnavailable = nodeName, name, i+1, maxUnavailable
		node.Hypervisor = hypervisors[i%len(hypervisors)]
		if override.Hypervisor != "" {
			node.Hypervisor = choose(r, nodeAt.Key("hypervisor"), override.Hypervisor, "hypervisor", r.site.Hypervisors)
		}
		switch {
		case override.VMID != nil:
			node.VMID = r.between(nodeAt.Key("vmId"), override.VMID, lowestVMID, highestVMID, 0)
			r.claimVMID(nodeAt.Key("vmId"), node, override.Absent)
		case firstVMID != 0:
			node.VMID = firstVMID + i
			r.claimVMID(at.Key("firstVmId"), node, override.Absent)
		}
		if override.Absent {
			continue
		}
		present++
		for _, nic := range nics {
			node.NICs = append(node.NICs, NIC{Network: nic.network, Address: nic.addresses[i]})
			r.claimAddress(nic.pathOf(i), nodeName, nic.addresses[i])
			r.attach(nic.network, node.Hypervisor)
		}
		r.place(c.Path().Key("image"), c.Image, &node, settings.storage)
		unique = unique && r.claimName(at, nodeName)
		c.Nodes[nodeName] = node
	}
	return present, known
}

func (r *resolver) checkCount(at spec.Path, given spec.Pool) (known bool) {
	switch {
	case given.Count == nil && len(given.Addresses) == 0:
		r.Add(at.Key("count"), "the pool has no count.", "Set count and firstAddress, or list addresses.")
	case orDefault(given.Count, 0) < 0:
		r.Add(at.Key("count"), fmt.Sprintf("%d is below zero.", *given.Count), "Set the number of nodes.")
	default:
		return true
	}
	return false
}

func (r *resolver) nodeNames(at spec.Path, cluster string, role Role, pool string, given spec.Pool) []string {
	prefix := cluster + "-cp-"
	if role == Agent {
		prefix = cluster + "-" + pool + "-"
		require(r, at, pool, "worker", parseHostname)
		if pool == ServerPool {
			r.Add(at, "a worker pool can't be named servers: inventories use that name for the cluster's servers.", "Rename the pool.")
		}
	}
	names := make([]string, poolSize(given))
	isNode := make(map[string]bool, len(names))
	for i := range names {
		names[i] = fmt.Sprint(cmp.Or(given.NamePrefix, prefix), i+1)
		isNode[names[i]] = true
	}
	// A bad cluster or pool name has been reported under its own path.
	partsValid := labelPattern.MatchString(cluster) && labelPattern.MatchString(pool)
	if len(names) > 0 && (partsValid || given.NamePrefix != "") {
		parse(r, at.Key("namePrefix"), names[len(names)-1], parseHostname)
	}
	for name := range Sorted(given.Nodes) {
		if !isNode[name] {
			r.Add(at.Key("nodes", name), fmt.Sprintf("the pool has no node %s.", name),
				fmt.Sprintf("Remove the entry, or name one of the pool's nodes: %s.", cmp.Or(listed(names), "it has none")))
		}
	}
	return names
}

func (r *resolver) poolHypervisors(at spec.Path, given spec.Pool) []string {
	if len(given.Hypervisors) == 0 {
		return []string{choose(r, at.Key("hypervisor"), given.Hypervisor, "hypervisor", r.site.Hypervisors)}
	}
	if given.Hypervisor != "" {
		r.Add(at.Key("hypervisor"), fmt.Sprintf("%s stands beside hypervisors.", given.Hypervisor), "Keep one of the two keys.")
	}
	names := make([]string, len(given.Hypervisors))
	for i, name := range given.Hypervisors {
		names[i] = choose(r, at.Key("hypervisors").Index(i), name, "hypervisor", r.site.Hypervisors)
	}
	return names
}

func (r *resolver) claimVMID(at spec.Path, node Node, absent bool) {
	switch h := r.plan.Hypervisors[node.Hypervisor]; {
	case h.Libvirt != nil:
		r.Add(at, fmt.Sprintf("hypervisor %s is libvirt, which has no VM ids.", h.Name), "Remove this key.")
	case h.Proxmox != nil && node.VMID != 0:
		r.vmIDs = append(r.vmIDs, vmIDClaim{node.VMID, at, node.Name, h.Name, absent})
	}
}

// poolNIC is a pool's addresses on one network, one for each of its places.
type poolNIC struct {
	network   string
	addresses []netip.Addr
	pathOf    func(place int) spec.Path
}

func (r *resolver) poolNICs(at spec.Path, home string, given spec.Pool) []poolNIC {
	size := poolSize(given)
	nics := []poolNIC{r.poolNIC(at, home, given.Addressing, size)}
	for name, addressing := range extraNetworks(r, at, home, given.ExtraNetworks) {
		extraAt := at.Key("extraNetworks", name)
		nics = append(nics, r.poolNIC(extraAt, choose(r, extraAt, name, "network", r.site.Networks), addressing, size))
	}
	return nics
}

// extraNetworks ranges over those entries that a machine can have beside its home network.
func extraNetworks[T any](r *resolver, at spec.Path, home string, given map[string]T) iter.Seq2[string, T] {
	usable := maps.Clone(given)
	if _, repeated := given[home]; repeated {
		r.Add(at.Key("extraNetworks", home), home+" is already the first network.", "Name another network, or remove this entry.")
		delete(usable, home)
	}
	if len(given) >= maxNICs {
		r.Add(at.Key("extraNetworks"), fmt.Sprintf("%s are too many networks.", listed(slices.Sorted(maps.Keys(given)))), fmt.Sprintf("Keep at most %d.", maxNICs-1))
		clear(usable)
	}
	return Sorted(usable)
}

func (r *resolver) poolNIC(at spec.Path, networkName string, given spec.Addressing, size int) poolNIC {
	network := r.plan.Networks[networkName]
	firstAt := at.Key("firstAddress")
	nic := poolNIC{networkName, make([]netip.Addr, size), func(int) spec.Path { return firstAt }}
	switch {
	case len(given.Addresses) > 0 && given.FirstAddress != "":
		r.Add(firstAt, given.FirstAddress+" stands beside addresses.", "Keep one of the two keys.")
	case len(given.Addresses) > 0:
		if len(given.Addresses) != size {
			r.Add(at.Key("addresses"), fmt.Sprintf("there are %d addresses for a count of %d.", len(given.Addresses), size), "Make them agree.")
		}
		nic.pathOf = at.Key("addresses").Index
		for i, text := range given.Addresses[:min(size, len(given.Addresses))] {
			nic.addresses[i] = require(r, nic.pathOf(i), text, "a free address", hostOn(network))
		}
	case size > 0 || given.FirstAddress != "":
		first := require(r, firstAt, given.FirstAddress, "the first of a run of free addresses", hostOn(network))
		if !first.IsValid() || !network.CIDR.IsValid() || size == 0 {
			break
		}
		if last := Offset(first, size-1); !hosts(network.CIDR).Contains(last) {
			r.Add(firstAt, fmt.Sprintf("%d addresses from %s run to %s, past the hosts of network %s, %s.", size, first, last, network.Name, network.CIDR),
				"Start lower, or have fewer nodes.")
			break
		}
		for i := range nic.addresses {
			nic.addresses[i] = Offset(first, i)
		}
	}
	return nic
}
