package longhorn

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const (
	diskLabel   = "node.longhorn.io/create-default-disk"
	rebuildTime = 4 * time.Second
)

type node struct {
	kube.Metadata `json:"metadata"`
	Spec          struct{ AllowScheduling, EvictionRequested bool }
}

type replica struct {
	kube.Metadata `json:"metadata"`
	Spec          struct{ NodeID, VolumeName, FailedAt string }
}

type volume struct {
	kube.Metadata `json:"metadata"`
	Spec          struct{ NumberOfReplicas int }
}

// view is the cluster at one time.
type view struct {
	machines []kube.Node
	nodes    []node
	replicas []replica
	volumes  []volume
}

func (m *manager) syncNodes(ctx context.Context, now time.Time) error {
	var v view
	var errs [4]error
	v.machines, errs[0] = m.api.Nodes(ctx)
	v.nodes, errs[1] = list[node](ctx, m, "nodes")
	v.replicas, errs[2] = list[replica](ctx, m, "replicas")
	v.volumes, errs[3] = list[volume](ctx, m, "volumes")
	err := errors.Join(errs[:]...)
	if err != nil {
		return err
	}
	if v.machine(m.node) != nil && v.node(m.node) == nil {
		return m.create(ctx, "nodes", "Node", kube.Metadata{Name: m.node}, "spec", object{"name": m.node, "allowScheduling": true})
	}
	for _, name := range v.gone() {
		err = errors.Join(err, m.api.Discard(ctx, m.path("nodes/"+name)))
	}
	m.noteEvictions(v, now)
	for _, r := range m.due(v, now) {
		if v.isSurplus(r) {
			log.Printf("Dropping replica %s from %s", r.Name, r.Spec.NodeID)
			return errors.Join(err, m.api.Discard(ctx, m.path("replicas/"+r.Name)))
		}
	}
	for _, r := range v.roomFor(m.node, m.due(v, now)) {
		log.Printf("Moving replica %s from %s", r.Name, r.Spec.NodeID)
		// With the version, only one of the managers that want it succeeds.
		patch := object{"metadata": kube.Metadata{ResourceVersion: r.ResourceVersion}, "spec": object{"nodeID": m.node}}
		err = errors.Join(err, m.api.Merge(ctx, m.path("replicas/"+r.Name), patch))
	}
	return err
}

func (m *manager) noteEvictions(v view, now time.Time) {
	evicting := map[string]time.Time{}
	for _, n := range v.nodes {
		if since, known := m.evicting[n.Name]; n.Spec.EvictionRequested && known {
			evicting[n.Name] = since
		} else if n.Spec.EvictionRequested {
			evicting[n.Name] = now
		}
	}
	m.evicting = evicting
}

// due lists the sound replicas whose eviction has taken long enough.
func (m *manager) due(v view, now time.Time) (due []replica) {
	for _, r := range v.replicas {
		if since, evicted := m.evicting[r.Spec.NodeID]; evicted && now.Sub(since) >= rebuildTime && r.Spec.FailedAt == "" {
			due = append(due, r)
		}
	}
	return due
}

// isSurplus reports whether an evicted replica's volume has all that it wants on nodes that stay.
func (v view) isSurplus(evicted replica) bool {
	staying := 0
	for _, r := range v.replicas {
		if n := v.node(r.Spec.NodeID); n != nil && !n.Spec.EvictionRequested && r.Spec.VolumeName == evicted.Spec.VolumeName && r.Spec.FailedAt == "" {
			staying++
		}
	}
	return slices.ContainsFunc(v.volumes, func(of volume) bool {
		return of.Name == evicted.Spec.VolumeName && of.Spec.NumberOfReplicas > 0 && staying >= of.Spec.NumberOfReplicas
	})
}

// roomFor picks the replicas that a node can take: one of each volume that it lacks.
func (v view) roomFor(name string, evicted []replica) (taken []replica) {
	if !v.schedulable(name) {
		return nil
	}
	held := map[string]bool{}
	for _, r := range v.replicas {
		held[r.Spec.VolumeName] = held[r.Spec.VolumeName] || r.Spec.NodeID == name
	}
	for _, r := range evicted {
		if !held[r.Spec.VolumeName] {
			held[r.Spec.VolumeName] = true
			taken = append(taken, r)
		}
	}
	return taken
}

// gone names the nodes that have left the cluster. Longhorn keeps one that allows scheduling or has a replica.
func (v view) gone() (names []string) {
	for _, n := range v.nodes {
		used := slices.ContainsFunc(v.replicas, func(r replica) bool { return r.Spec.NodeID == n.Name })
		if v.machine(n.Name) == nil && !n.Spec.AllowScheduling && !used {
			names = append(names, n.Name)
		}
	}
	return names
}

func (v view) schedulable(name string) bool {
	machine, n := v.machine(name), v.node(name)
	return machine != nil && !machine.Spec.Unschedulable && machine.Labels[diskLabel] == "true" && n != nil && n.Spec.AllowScheduling
}

func (v view) machine(name string) *kube.Node {
	if i := slices.IndexFunc(v.machines, func(n kube.Node) bool { return n.Name == name }); i >= 0 {
		return &v.machines[i]
	}
	return nil
}

func (v view) node(name string) *node {
	if i := slices.IndexFunc(v.nodes, func(n node) bool { return n.Name == name }); i >= 0 {
		return &v.nodes[i]
	}
	return nil
}
