package status

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/rehearsal"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/state"
	"github.com/k3svm/k3svm/internal/state/statetest"
)

var (
	now        = time.Now()
	errRefused = errors.New("connection refused")
)

// fakeWorld starts healthy. What is missing from its maps refuses the connection.
type fakeWorld struct {
	hosts   map[string]*hypervisor.Status
	insides map[string]*lifecycle.Inside
	serving map[string]bool
	membership
	edits []rehearsal.Change
	// delay is each machine's, and silent ones hang and don't heed their context.
	delay  time.Duration
	silent []string
}

func healthy(stored state.State) *fakeWorld {
	w := &fakeWorld{
		hosts: map[string]*hypervisor.Status{}, insides: map[string]*lifecycle.Inside{}, serving: map[string]bool{"192.0.2.10": true},
		membership: membership{nodes: map[string]kube.Node{}},
	}
	for _, m := range stored.Sites[0].Plan.Machines() {
		w.hosts[m.Name], w.insides[m.Name] = &hypervisor.Status{Presence: hypervisor.Presence{Exists: true, Running: m.Name != "spare"}}, &lifecycle.Inside{OS: "debian 13"}
		if m.Role == plan.GuestRole {
			continue
		}
		w.insides[m.Name] = &lifecycle.Inside{OS: "debian 13", K3s: "v1.36.5+k3s1", K3sRunning: true, Expires: time.Date(2099, 1, 2, 0, 0, 0, 0, time.UTC)}
		node := kube.Node{Node: &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}}
		if node.Name, w.nodes[m.Name] = m.Name, node; m.Role == plan.Server {
			w.etcd, w.serving[m.Address().String()] = append(w.etcd, kube.EtcdMember{Address: m.Address()}), true
			w.insides[m.Name].LastSnapshot = now.Add(-time.Duration(m.Number) * time.Hour)
		}
	}
	return w
}

func lookUp[T any](w *fakeWorld, in map[string]*T, name string) (value T, _ error) {
	time.Sleep(w.delay)
	if in[name] == nil {
		return value, errRefused
	}
	return *in[name], nil
}

func (w *fakeWorld) inspect(_ context.Context, _ *state.Site, m plan.Node) (hypervisor.Status, error) {
	return lookUp(w, w.hosts, m.Name)
}

func (w *fakeWorld) lookInside(_ context.Context, _ *state.Site, m plan.Node) (lifecycle.Inside, error) {
	if slices.Contains(w.silent, m.Name) {
		time.Sleep(time.Hour)
	}
	return lookUp(w, w.insides, m.Name)
}

func (w *fakeWorld) survey(context.Context, resources.Access) (membership, error) {
	if len(w.serving) == 0 {
		return membership{}, errRefused
	}
	return w.membership, nil
}

func (w *fakeWorld) serves(_ context.Context, _ resources.Access, address netip.Addr) error {
	if !w.serving[address.String()] {
		return errRefused
	}
	return nil
}

func (w *fakeWorld) changes(context.Context, state.State) ([]rehearsal.Change, error) {
	return w.edits, nil
}

func text(r Report) string { return r.Text(now, Health.String) }

func TestAHealthyStack(t *testing.T) {
	stored := statetest.State(t, statetest.File)
	report := judge(stored, observe(t.Context(), healthy(stored), stored, time.Minute), now)
	want := fmt.Sprintf(`NAME        ROLE    ADDRESS     POWER  READY  K3S           OS         ETCD   PENDING  CERTS END   SNAPSHOT
prod-cp-1   server  192.0.2.11  on     yes    v1.36.5+k3s1  debian 13  voter  -        2099-01-02  1h ago
prod-cp-2   server  192.0.2.12  on     yes    v1.36.5+k3s1  debian 13  voter  -        2099-01-02  2h ago
prod-cp-3   server  192.0.2.13  on     yes    v1.36.5+k3s1  debian 13  voter  -        2099-01-02  3h ago
prod-app-1  agent   192.0.2.21  on     yes    v1.36.5+k3s1  debian 13  -      -        2099-01-02  -
dns         guest   192.0.2.3   on     yes    -             debian 13  -      -        -           -
nas         guest   192.0.2.4   on     -      -             -          -      -        -           -
spare       guest   192.0.2.5   off    -      -             -          -      -        -           -

cluster prod: API up, 3 of 3 servers ready, kubeconfig ends %s, last snapshot 1h ago
stack dev: ok
`, date(stored.Sites[0].Identities["prod"].Expires))
	if got := text(report); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestEachFaultHasItsFindingAndHealth(t *testing.T) {
	stored := statetest.State(t, statetest.File)
	const server, worker = "prod-cp-2", "prod-app-1"
	for want, harm := range map[string]func(w *fakeWorld){
		"critical: prod-cp-2: it is powered off":                func(w *fakeWorld) { w.hosts[server].Running, w.insides[server] = false, nil },
		"critical: dns: hypervisor pve no longer has it":        func(w *fakeWorld) { w.hosts["dns"] = &hypervisor.Status{} },
		"critical: dns: SSH fails":                              func(w *fakeWorld) { w.insides["dns"] = nil },
		"critical: prod-app-1: k3s is not running":              func(w *fakeWorld) { w.insides[worker].K3sRunning = false },
		"critical: prod-app-1: it is not Ready":                 func(w *fakeWorld) { w.nodes[worker].Status.Conditions = nil },
		"critical: prod-app-1: it is not a node of cluster":     func(w *fakeWorld) { delete(w.nodes, worker) },
		"critical: prod-cp-2: it has no vote in etcd":           func(w *fakeWorld) { w.etcd[1].Learner = true },
		"critical: prod-cp-2: its API server is not ready":      func(w *fakeWorld) { delete(w.serving, "192.0.2.12") },
		"critical: cluster prod: the API doesn't answer on 192": func(w *fakeWorld) { delete(w.serving, "192.0.2.10") },
		"critical: prod-cp-2: its certificates ended":           func(w *fakeWorld) { w.insides[server].Expires = now.Add(-time.Hour) },
		"warning: prod-app-1: SSH fails":                        func(w *fakeWorld) { w.insides[worker] = nil },
		"warning: hypervisor pve: it could not be asked":        func(w *fakeWorld) { w.hosts = nil },
		"warning: prod-cp-2: a reboot waits, because its hard":  func(w *fakeWorld) { w.hosts[server].Pending = true },
		"warning: dns: a reboot waits, because its hardware":    func(w *fakeWorld) { w.hosts["dns"].Pending = true },
		"warning: prod-cp-2: a reboot waits, because a reboot":  func(w *fakeWorld) { w.nodes[server].SetMark(kube.RebootWanted) },
		"warning: prod-cp-2: a restart waits, because its last": func(w *fakeWorld) { w.nodes[server].SetMark(kube.Unfinished) },
		"warning: prod-cp-2: it is cordoned":                    func(w *fakeWorld) { w.nodes[server].Spec.Unschedulable = true },
		"warning: prod-cp-2: updates of its OS wait":            func(w *fakeWorld) { w.insides[server].RebootRequired = true },
		"warning: dns: its hypervisor has other settings":       func(w *fakeWorld) { w.hosts["dns"].Drift = []string{"memory"} },
		"warning: spare: it runs, and the stack has it stopped": func(w *fakeWorld) { w.hosts["spare"].Running = true },
		"warning: stack: its file is not fully applied: 1 to u": func(w *fakeWorld) { w.edits = []rehearsal.Change{{Action: rehearsal.Update}} },
	} {
		w := healthy(stored)
		harm(w)
		report := judge(stored, observe(t.Context(), w, stored, time.Minute), now)
		if len(report.Findings) != 1 || !strings.Contains(text(report), "\n"+want) || !strings.HasPrefix(want, report.Health.String()) || report.Findings[0].Fix == "" {
			t.Errorf("want only %q, with a fix:\n%s", want, text(report))
		}
	}
}

func TestALostQuorumAndAnEndingKubeconfig(t *testing.T) {
	stored := statetest.State(t, statetest.File)
	w := healthy(stored)
	w.serving = nil
	got := text(judge(stored, observe(t.Context(), w, stored, time.Minute), now.AddDate(0, 11, 0)))
	for _, want := range []string{"API down, 0 of 3 servers ready", "k3svm restore", "warning: cluster prod: its kubeconfig ends", "stack dev: critical"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestDeadMachinesCostOneLimitBetweenThem(t *testing.T) {
	stored := statetest.State(t, strings.Replace(statetest.File, "count: 1,", "count: 24,", 1))
	w := healthy(stored)
	w.delay, w.silent = 300*time.Millisecond, []string{"prod-cp-2", "prod-app-7"}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		report := judge(stored, observe(t.Context(), w, stored, DefaultLimit), now)
		if took := time.Since(start); took >= 3*time.Second || len(report.Machines) != 30 || len(report.Findings) != 2 || !strings.Contains(report.Findings[0].What, "no answer in 2.5s") {
			t.Errorf("after %s:\n%s", took, text(report))
		}
		time.Sleep(time.Hour)
	})
}
