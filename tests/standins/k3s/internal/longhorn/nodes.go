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

// view is the cluster at one time.
type view struct {
	machines []kube.Node
	nodes    []node
	replicas []replica
}

func (m *manager) syncNodes(ctx context.Context, now time.Time) error {
	var v view
	var errs [3]error
	v.machines, errs[0] = m.api.Nodes(ctx)
	v.nodes, errs[1] = list[node](ctx, m, "nodes")
	v.replicas, errs[2] = list[replica](ctx, m, "replicas")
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
	for _, r := range m.toTake(v, now) {
		log.Printf("Moving replica %s from %s", r.Name, r.Spec.NodeID)
		// With the version, only one of the managers that want it succeeds.
		patch := object{"metadata": kube.Metadata{ResourceVersion: r.ResourceVersion}, "spec": object{"nodeID": m.node}}
		err = errors.Join(err, m.api.Merge(ctx, m.path("replicas/"+r.Name), patch))
	}
	return err
}

// toTake picks the evicted replicas that this manager's node has room for: one of each volume that it lacks.
func (m *manager) toTake(v view, now time.Time) (taken []replica) {
	evicting := map[string]time.Time{}
	for _, n := range v.nodes {
		if since, known := m.evicting[n.Name]; n.Spec.EvictionRequested && known {
			evicting[n.Name] = since
		} else if n.Spec.EvictionRequested {
			evicting[n.Name] = now
		}
	}
	m.evicting = evicting
	if !v.schedulable(m.node) {
		return nil
	}
	held := map[string]bool{}
	for _, r := range v.replicas {
		held[r.Spec.VolumeName] = held[r.Spec.VolumeName] || r.Spec.NodeID == m.node
	}
	for _, r := range v.replicas {
		since, evicted := evicting[r.Spec.NodeID]
		if evicted && now.Sub(since) >= rebuildTime && r.Spec.FailedAt == "" && !held[r.Spec.VolumeName] {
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
