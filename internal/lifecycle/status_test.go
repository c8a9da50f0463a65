package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
)

func TestWhatWaitsOnAMachine(t *testing.T) {
	p := plan.Plan{Clusters: map[string]plan.Cluster{"c": {K3s: plan.K3s{Version: "v1.37.1+k3s1"}}}}
	server, guest := plan.Node{Cluster: "c", Role: plan.Server}, plan.Node{Role: plan.GuestRole}
	for _, c := range []struct {
		machine plan.Node
		facts   facts
		printed string
		want    string
	}{
		{server, facts{installed: true, version: "v1.37.1+k3s1"}, "", ""},
		{server, facts{installed: true, version: "v1.36.5+k3s1", newConfig: true}, "", "k3s goes to v1.37.1+k3s1; its config has changed"},
		{server, facts{newConfig: true}, "", ""},
		{guest, facts{}, "os debian 13\nnew-network\nnew-disks\n", "its network settings have changed; its disks have changed"},
	} {
		need := readInside(c.facts, c.printed).Waiting(p, c.machine, hypervisor.Status{}, kube.Settled)
		if got := strings.Join(need.Reasons, "; "); got != c.want {
			t.Errorf("%+v: got %q, want %q", c, got, c.want)
		}
	}
	inside := readInside(facts{}, "os ubuntu 24.04\nreboot-required\nsnapshot 1798891200\n")
	if inside.OS != "ubuntu 24.04" || !inside.RebootRequired || inside.LastSnapshot.Format(time.RFC3339) != "2027-01-02T12:00:00Z" {
		t.Errorf("got %+v", inside)
	}
}
