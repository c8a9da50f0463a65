package longhorn

import (
	"slices"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

// eviction has one replica on the evicted node "old", and room on "new".
func eviction() view {
	v := view{machines: make([]kube.Node, 2), nodes: make([]node, 2), replicas: make([]replica, 1)}
	for i, name := range []string{"old", "new"} {
		v.machines[i].Metadata = kube.Metadata{Name: name, Labels: map[string]string{diskLabel: "true"}}
		v.nodes[i].Name = name
	}
	v.nodes[0].Spec.EvictionRequested, v.nodes[1].Spec.AllowScheduling = true, true
	v.replicas[0].Spec.NodeID, v.replicas[0].Spec.VolumeName = "old", "pvc"
	return v
}

func TestWhenAReplicaMoves(t *testing.T) {
	twin := func(v *view, node string) {
		v.replicas = append(v.replicas, v.replicas[0])
		v.replicas[1].Spec.NodeID = node
	}
	for name, test := range map[string]struct {
		edit func(*view)
		want int
	}{
		"there is room":         {func(*view) {}, 1},
		"two of one volume":     {func(v *view) { twin(v, "old") }, 1},
		"the target has one":    {func(v *view) { twin(v, "new") }, 0},
		"no eviction":           {func(v *view) { v.nodes[0].Spec.EvictionRequested = false }, 0},
		"no disk":               {func(v *view) { v.machines[1].Labels = nil }, 0},
		"a cordon":              {func(v *view) { v.machines[1].Spec.Unschedulable = true }, 0},
		"scheduling is refused": {func(v *view) { v.nodes[1].Spec.AllowScheduling = false }, 0},
		"the replica failed":    {func(v *view) { v.replicas[0].Spec.FailedAt = "then" }, 0},
	} {
		m, v, now := &manager{node: "new"}, eviction(), time.Now()
		test.edit(&v)
		m.noteEvictions(v, now)
		if early, late := m.due(v, now), v.roomFor(m.node, m.due(v, now.Add(rebuildTime))); len(early) != 0 || len(late) != test.want {
			t.Errorf("%s: took %v at once, then %v", name, early, late)
		}
	}
}

func TestAReplicaIsSurplusOnlyBeyondTheCount(t *testing.T) {
	v := eviction()
	v.replicas = append(v.replicas, v.replicas[0])
	v.replicas[1].Spec.NodeID = "new"
	v.volumes = []volume{{Metadata: kube.Metadata{Name: "pvc"}}}
	for count, want := range map[int]bool{0: false, 1: true, 2: false} {
		if v.volumes[0].Spec.NumberOfReplicas = count; v.isSurplus(v.replicas[0]) != want {
			t.Errorf("with a count of %d, want %t", count, want)
		}
	}
}

func TestOnlyAnEmptiedNodeIsForgotten(t *testing.T) {
	v := eviction()
	v.machines = nil
	if gone := v.gone(); gone != nil {
		t.Errorf("forgot %v", gone)
	}
	v.replicas = nil
	if gone := v.gone(); !slices.Equal(gone, []string{"old"}) {
		t.Errorf("forgot %v", gone)
	}
}
