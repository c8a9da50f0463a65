package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/rehearsal"
	"github.com/k3svm/k3svm/internal/state"
)

const (
	fixUp      = "Run `pulumi up`."
	fixRefresh = "Run `pulumi up --refresh`."
)

func judge(stored state.State, seen sighting, now time.Time) Report {
	r := Report{Stack: stored.Stack, Machines: []Machine{}, Clusters: []Cluster{}, Findings: []Finding{}, Changes: append([]rehearsal.Change{}, seen.changes.value...)}
	silent := map[string]bool{}
	for _, m := range seen.machines {
		if m.host.err != nil && !silent[m.Hypervisor] {
			silent[m.Hypervisor] = true
			r.find(Warning, "hypervisor "+m.Hypervisor, "Run `k3svm doctor`.", "it could not be asked: %v", m.host.err)
		}
		r.Machines = append(r.Machines, r.judgeMachine(m, now))
	}
	for _, c := range seen.clusters {
		r.Clusters = append(r.Clusters, r.judgeCluster(c, now))
	}
	if seen.changes.err != nil {
		r.find(Warning, "stack", "", "its file could not be compared with what is built:\n%v", seen.changes.err)
	} else if len(r.Changes) > 0 {
		r.find(Warning, "stack", "Run `pulumi preview` to see the changes, and `pulumi up` to make them.", "its file is not fully applied: %s", summarize(r.Changes))
	}
	if stored.Unfinished {
		r.find(Warning, "stack", "Unless one is running, run `pulumi up`.", "an update has not finished")
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(b.Health, a.Health) })
	return r
}

func (r *Report) judgeMachine(seen *seenMachine, now time.Time) Machine {
	inside := seen.inside.value
	m := Machine{
		Name: seen.Name, Cluster: seen.Cluster, Role: seen.Role, Hypervisor: seen.Hypervisor, Address: seen.Address(), Power: seen.power(),
		K3s: inside.K3s, OS: inside.OS, Expires: inside.Expires, LastSnapshot: inside.LastSnapshot, Pending: []string{},
	}
	var mark kube.RestartMark
	if c := seen.cluster; c != nil && c.founded && c.membership.err == nil {
		if node, registered := c.membership.value.nodes[m.Name]; registered {
			mark, m.Cordoned, m.K3s = node.Mark(), node.Spec.Unschedulable, cmp.Or(m.K3s, plan.Version(node.Status.NodeInfo.KubeletVersion))
		}
		if m.Role == plan.Server {
			m.Etcd = etcdRole(c.membership.value.etcd, m)
		}
	}
	m.Ready = r.judgeReadiness(seen, m)
	if slices.ContainsFunc(r.Changes, func(c rehearsal.Change) bool { return c.Concerns(m.Name) }) {
		m.Pending = append(m.Pending, "edit")
	}
	if m.Power == On || m.Power == NotKnown {
		m.Pending = append(m.Pending, r.judgeWaiting(seen, mark)...)
	}
	if m.Cordoned {
		r.find(Warning, m.Name, "If that was not you, run `pulumi up`. Else run `kubectl uncordon "+m.Name+"`.", "it is cordoned")
	}
	if !m.Expires.IsZero() && m.Expires.Before(now) {
		r.find(Critical, m.Name, fixUp, "its certificates ended on %s", m.Expires.Format(time.DateOnly))
	}
	return m
}

func (m *seenMachine) power() Power {
	switch status := m.host.value; {
	case m.host.err == nil && status.Running:
		return On
	case m.host.err == nil && status.Exists:
		return Off
	case !m.isBuilt():
		return NotBuilt
	case m.host.err == nil:
		return Gone
	default:
		return NotKnown
	}
}

func etcdRole(members []kube.EtcdMember, server Machine) string {
	switch i := slices.IndexFunc(members, func(m kube.EtcdMember) bool { return m.Address == server.Address }); {
	case i < 0:
		return "none"
	case members[i].Learner:
		return "learner"
	default:
		return "voter"
	}
}

// judgeReadiness names only the first cause. A cluster goes on calling a dead node Ready for most of a minute, so its word comes last.
func (r *Report) judgeReadiness(seen *seenMachine, m Machine) *bool {
	down := func(fix, format string, args ...any) *bool {
		r.find(Critical, m.Name, fix, format, args...)
		return new(false)
	}
	look := "Look inside with `k3svm ssh " + m.Name + "`."
	switch {
	case !seen.isBuilt():
		return down(fixUp, "it is not built yet")
	case m.Power == Gone:
		return down(fixRefresh, "hypervisor %s no longer has it", m.Hypervisor)
	case seen.isMeantOff():
		if m.Power == On {
			r.find(Warning, m.Name, fixRefresh, "it runs, and the stack has it stopped")
		}
		return nil
	case m.Power == Off:
		return down(fixRefresh, "it is powered off")
	case !seen.hasLogin():
		return nil
	case m.Role == plan.GuestRole && seen.inside.err != nil:
		return down("Look at its console.", "SSH fails: %v", seen.inside.err)
	case m.Role == plan.GuestRole:
		return new(true)
	case seen.inside.err != nil:
		r.find(Warning, m.Name, "If it is only slow, raise --timeout.", "SSH fails: %v", seen.inside.err)
	}
	c := seen.cluster
	node, registered := c.membership.value.nodes[m.Name]
	switch {
	case !c.founded:
		return new(false)
	case seen.inside.err == nil && !seen.inside.value.K3sRunning:
		return down("Run `pulumi up`. "+look, "k3s is not running")
	case seen.api != nil:
		return down(look, "its API server is not ready: %v", seen.api)
	case c.membership.err != nil:
		return nil
	case !registered:
		return down(fixUp, "it is not a node of cluster %s", c.Name)
	case m.Role == plan.Server && m.Etcd != "voter":
		return down(fixUp, "it has no vote in etcd")
	case node.Ready() != nil:
		return down(look, "it%s", strings.TrimPrefix(node.Ready().Error(), m.Name))
	default:
		return new(true)
	}
}

func (r *Report) judgeWaiting(m *seenMachine, mark kube.RestartMark) (pending []string) {
	need := m.inside.value.Waiting(m.site.Plan, m.Node, m.host.value, mark)
	if need.Effect == plan.Live && mark != kube.Settled {
		need = plan.Restart{Effect: plan.RestartK3s, Reasons: []string{"its last restart didn't finish"}}
	}
	if need.Effect != plan.Live {
		word := map[plan.Effect]string{plan.RestartK3s: "restart", plan.StopAndStart: "reboot"}[need.Effect]
		pending = append(pending, word)
		r.find(Warning, m.Name, fixRefresh, "a %s waits, because %s", word, strings.Join(need.Reasons, "; "))
	}
	if drift := m.host.value.Drift; len(drift) > 0 && m.isBuilt() {
		pending = append(pending, "drift")
		r.find(Warning, m.Name, fixRefresh, "its hypervisor has other settings than the stack: %s", strings.Join(drift, ", "))
	}
	if m.inside.value.RebootRequired {
		fix := "Run `k3svm restart " + m.Name + "`."
		if m.Role == plan.GuestRole {
			fix = "Run `k3svm ssh " + m.Name + " sudo reboot`."
		}
		pending = append(pending, "os-reboot")
		r.find(Warning, m.Name, fix, "updates of its OS wait for a reboot")
	}
	return pending
}

func (r *Report) judgeCluster(seen *seenCluster, now time.Time) Cluster {
	c := Cluster{Name: seen.Name, APIReady: seen.founded && seen.api == nil, KubeconfigExpires: seen.site.Identities[seen.Name].Expires}
	for _, m := range r.Machines {
		if m.Cluster != c.Name || m.Role != plan.Server {
			continue
		}
		if c.Servers++; m.Ready != nil && *m.Ready {
			c.ReadyServers++
		}
		if m.LastSnapshot.After(c.LastSnapshot) {
			c.LastSnapshot = m.LastSnapshot
		}
	}
	subject := "cluster " + c.Name
	switch {
	case !seen.founded:
		r.find(Critical, subject, fixUp, "it is not founded yet")
	case seen.membership.err != nil:
		r.find(Critical, subject, "Start its servers with `pulumi up --refresh`. If they are lost, run `k3svm restore`.", "its nodes could not be listed: %v", seen.membership.err)
	case seen.api != nil && seen.APIAddress.IsValid():
		r.find(Critical, subject, "Look at `journalctl -u keepalived` on a server.", "the API doesn't answer on %s: %v", seen.APIAddress, seen.api)
	case seen.api != nil:
		r.find(Critical, subject, "Mend that server. With apiAddress, another would take over.", "the API doesn't answer on %s, where the kubeconfig points", seen.APIHost())
	}
	if pki.Due(c.KubeconfigExpires, now) {
		r.find(Warning, subject, "Run `pulumi up`, and then `k3svm kubeconfig` again.", "its kubeconfig ends on %s", c.KubeconfigExpires.Format(time.DateOnly))
	}
	return c
}
