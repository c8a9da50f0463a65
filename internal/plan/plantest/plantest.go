// Package plantest makes random sites for property tests.
package plantest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

// Site is one valid site after some random edits, which may make it invalid. The first edits of a seed
// are always the same, so two counts give a site before and after a change.
func Site(seed uint64, edits int) spec.Site {
	site := spec.Site{
		Hypervisors: map[string]spec.Hypervisor{"h1": {Proxmox: &spec.Proxmox{Node: "one"}}, "h2": {Proxmox: &spec.Proxmox{Node: "two"}}},
		Networks:    map[string]spec.Network{"lan": {CIDR: "10.1.0.0/24", Bridge: "vmbr0", Gateway: "10.1.0.1"}},
		Clusters:    map[string]spec.Cluster{"a": cluster(10), "b": cluster(50)},
	}
	site.Guests = map[string]spec.Guest{"g": guest(90)}
	e := editor{rand.New(rand.NewPCG(seed, 0)), &site}
	for range edits {
		e.edit()
	}
	return site
}

func address(last int) spec.Addressing {
	return spec.Addressing{FirstAddress: fmt.Sprint("10.1.0.", last)}
}

func pool(count, first int, disk string) spec.Pool {
	return spec.Pool{Count: &count, Addressing: address(first), Hypervisors: []string{"h1", "h2"}, Machine: spec.Machine{Disks: map[string]spec.Disk{disk: {Size: "10G"}}}}
}

func cluster(first int) spec.Cluster {
	return spec.Cluster{
		K3s: spec.K3s{Version: "v1.36.5+k3s1"}, Cilium: spec.Cilium{Release: spec.Release{Version: "1.20.0"}}, APIAddress: address(first).FirstAddress,
		Servers: pool(3, first+1, "etcd"), Workers: map[string]spec.Pool{"w": pool(2, first+10, "longhorn")},
	}
}

func guest(last int) spec.Guest {
	disks := map[string]spec.Disk{"data": {Size: "10G", Mount: "/srv/data"}}
	return spec.Guest{NIC: spec.NIC{Address: address(last).FirstAddress}, Machine: spec.Machine{Hypervisor: "h1", Disks: disks}}
}

type editor struct {
	*rand.Rand
	site *spec.Site
}

func pick[T any](e editor, choices ...T) T { return choices[e.IntN(len(choices))] }

// keyOf returns "" for an empty map.
func keyOf[V any](e editor, m map[string]V) string {
	if len(m) == 0 {
		return ""
	}
	return pick(e, slices.Sorted(maps.Keys(m))...)
}

func rename[V any](m map[string]V, from, to string) {
	if value, exists := m[from]; exists {
		delete(m, from)
		m[to] = value
	}
}

func (e editor) edit() {
	name := keyOf(e, e.site.Clusters)
	switch choice := e.IntN(23); {
	case choice >= 20:
		e.editGuests()
	case choice == 0 || name == "":
		e.site.Clusters[pick(e, "a", "c")] = cluster(pick(e, 10, 150))
	case choice == 1:
		delete(e.site.Clusters, name)
	case choice == 2:
		rename(e.site.Clusters, name, pick(e, "c", "a-w"))
	case choice < 6:
		e.site.AllowDelete = append(e.site.AllowDelete, pick(e, "a", "b", "w", "a.w", "longhorn", "etcd", "a-w-2", "b.w.longhorn", "g", "g.data"))
	default:
		c := e.site.Clusters[name]
		e.editCluster(name, &c)
		e.site.Clusters[name] = c
	}
}

func (e editor) editGuests() {
	name := keyOf(e, e.site.Guests)
	g, exists := e.site.Guests[name]
	if !exists || e.IntN(8) == 0 {
		e.site.Guests[pick(e, "g", "h", "a-w-2")] = guest(pick(e, 21, 90, 91))
		return
	}
	delete(e.site.Guests, name)
	pick(e,
		func() { name = pick(e, "", "h") },
		func() { g.Hypervisor = "h2" },
		func() { g.Memory, g.OSDisk = "1G", pick(e, "10G", "30G") },
		func() { g.Disks = nil },
		func() { g.Disks = map[string]spec.Disk{"data": {Size: pick(e, "5G", "20G"), Mount: "/srv/data"}} },
		func() { g.Kind, g.Disks, g.Image.Template = "lxc", nil, "local:vztmpl/a.tar.zst" },
	)()
	if name != "" {
		e.site.Guests[name] = g
	}
}

func (e editor) editCluster(name string, c *spec.Cluster) {
	poolName := keyOf(e, c.Workers)
	switch choice := e.IntN(12); {
	case choice == 0:
		c.Workers[pick(e, "w", "x")] = pool(1, pick(e, 20, 120), "longhorn")
	case choice == 1:
		delete(c.Workers, poolName)
	case choice == 2:
		rename(c.Workers, poolName, pick(e, "x", "y"))
		// This may keep the nodes' names through the rename.
		if p, exists := c.Workers["x"]; exists && e.IntN(2) == 0 {
			p.NamePrefix = name + "-" + poolName + "-"
			c.Workers["x"] = p
		}
	case choice == 3:
		c.Image.URL = "https://images.example.net/new.qcow2"
	case choice < 7 || poolName == "":
		e.editPool(name+"-cp-", &c.Servers)
	default:
		p := c.Workers[poolName]
		e.editPool(name+"-"+poolName+"-", &p)
		c.Workers[poolName] = p
	}
}

func (e editor) editPool(prefix string, p *spec.Pool) {
	disk := keyOf(e, p.Disks)
	pick(e,
		func() { p.Count = new(pick(e, 0, 1, 3, 5)) },
		func() { p.Addressing = address(pick(e, 11, 12, 21, 61, 200)) },
		func() { p.NamePrefix = pick(e, "n", "a-w-", "b-w-", "a-cp-") },
		func() { p.Hypervisors = pick(e, []string{"h1"}, []string{"h2", "h1"}, []string{"h1", "h2", "h1"}) },
		func() { p.CPUs, p.Memory = new(pick(e, 2, 4)), pick(e, "4G", "8G") },
		func() { p.OSDisk = pick(e, "10G", "20G", "30G") },
		func() { p.Storage = pick(e, "local-lvm", "tank") },
		func() { p.Nodes = map[string]spec.Node{prefix + pick(e, "1", "2"): {Absent: true}} },
		func() { p.Disks["data"] = spec.Disk{Size: pick(e, "5G", "9G"), Mount: pick(e, "/srv/a", "/srv/b")} },
		func() { delete(p.Disks, disk) },
		func() { rename(p.Disks, disk, "longhorn") },
		func() {
			if d, exists := p.Disks[disk]; exists {
				d.Size, d.Storage = pick(e, "5G", "10G", "20G"), pick(e, "", "", "tank")
				p.Disks[disk] = d
			}
		},
	)()
}
