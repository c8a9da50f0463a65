package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

func TestRefusals(t *testing.T) {
	_, workers, _ := strings.Cut(base, "      workers:")
	noWorkers := []string{workers, ""}
	for want, edits := range map[string][]string{
		"site:clusters.prod.servers.disks.etcd.size: this changes from 16GiB to 8GiB, but a disk can't shrink (prod-cp-1, prod-cp-2, prod-cp-3).\n" +
			"  Keep the larger size, or remove the disk and add a smaller one.": {"16GiB", "8GiB"},
		"servers.osDisk: this changes from 20GiB to 10GiB":                inServers("osDisk: 10G"),
		"big.firstAddress: this changes from 10.73.0.21 to 10.73.0.31":    {"10.73.0.21", "10.73.0.31"},
		"k3s.podCidr: this changes from 10.42.0.0/16 to 10.50.0.0/16":     inK3s("podCidr: 10.50.0.0/16"),
		"k3s.config: this changes, but k3s refuses a server that":         inK3s("config: {cluster-domain: x.local}"),
		"apiAddress: this changes from 10.73.0.10 to none":                {"apiAddress: 10.73.0.10", ""},
		"site:ssh.user: this changes from k3s to me":                      {"", "  site:ssh: {user: me}"},
		"site:networks.lan.mtu: this changes from 0 to 9000":              {"0/24", "0/24\n      mtu: 9000"},
		"servers.storage: this changes from k3svm to tank":                {"    local:", "    local:\n      storage: tank"},
		"servers.hypervisor: this changes from local to other":            {"    local:", "    other:"},
		"add prod to site:allowDelete":                                    {"    prod:", "    live:"},
		"add prod.big to site:allowDelete":                                noWorkers,
		"add prod-big-2 to site:allowDelete":                              {"count: 2", "count: 1"},
		"add prod.big.longhorn to site:allowDelete":                       {"longhorn: {", "data: {mount: /srv/data, "},
		"servers.namePrefix: this renames nodes":                          inServers("namePrefix: cp"),
		"an address would be given up and reused in one step (prod-big-1": {"big:", "large:", "", "  site:allowDelete: big"},
		"no present server would remain":                                  {"count: 3", "count: 4\n        nodes: {prod-cp-1: {absent: true}, prod-cp-2: {absent: true}, prod-cp-3: {absent: true}}"},
	} {
		if err := plan.Compare(mustLoad(t), mustLoad(t, edits...)).Refusals.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got:\n%v", want, err)
		}
	}
}

func TestRestarts(t *testing.T) {
	const servers, workers = "prod-cp-1 prod-cp-2 prod-cp-3", "prod-big-1 prod-big-2"
	for _, c := range []struct {
		edits      []string
		nodes, why string
	}{
		{slices.Concat(inWorkers("labels: {a: b}\n          osDisk: 30G"), []string{"40GiB", "50GiB", "count: 3", "count: 5"}, inCluster("image: {path: new.qcow2}")), "", ""},
		{[]string{"count: 3", "count: 1", "count: 2", "count: 1", "", "  site:allowDelete: prod-big-2"}, "", ""},
		{slices.Concat(inServers("cpus: 4"), []string{"6GiB", "8GiB"}), servers, "stops and starts the machine, because cpus changes from 2 to 4; memory changes from 6GiB to 8GiB"},
		{[]string{"v1.36.5", "v1.37.1"}, servers + " " + workers, "restarts k3s, because k3s.version changes from v1.36.5+k3s1 to v1.37.1+k3s1"},
		{inK3s("config: {kube-apiserver-arg: [secret=hunter2]}"), servers, "restarts k3s, because k3s.config changes"},
		{inK3s("config: {kubelet-arg: max-pods=200}"), servers + " " + workers, "restarts k3s, because k3s.config changes"},
		{[]string{"longhorn: {", "data: {mount: /srv/data, ", "", "  site:allowDelete: longhorn"}, workers, "stops and starts the machine, because disk longhorn is removed"},
	} {
		transition := plan.Compare(mustLoad(t), mustLoad(t, c.edits...))
		var nodes []string
		for _, restart := range transition.Restarts {
			if nodes = append(nodes, restart.Node); restart.String() != restart.Node+": "+c.why {
				t.Errorf("%q: %s", c.edits, restart)
			}
		}
		if strings.Join(nodes, " ") != c.nodes || len(transition.Refusals) > 0 {
			t.Errorf("%q restarts %v, and refuses %v", c.edits, nodes, transition.Refusals)
		}
	}
}

func TestANodeThatHoldsOnlyDisksBindsOnlyThose(t *testing.T) {
	before := mustLoad(t)
	for name, node := range before.Clusters["prod"].Nodes {
		node.OnlyDisks = true
		before.Clusters["prod"].Nodes[name] = node
	}
	err := plan.Compare(before, mustLoad(t, "10.73.0.21", "10.73.0.31", "40GiB", "30GiB")).Refusals.Err()
	if err == nil || !strings.Contains(err.Error(), "can't shrink") || strings.Contains(err.Error(), "firstAddress") {
		t.Errorf("got %v", err)
	}
}

func TestCheckUpgrade(t *testing.T) {
	for _, c := range []struct{ running, wanted, problem string }{
		{"v1.36.5+k3s1", "v1.37.1+k3s1", ""},
		{"v1.36.5+k3s1 v1.37.1+k3s1", "v1.37.2+k3s1", ""},
		{"v1.36.5+k3s2", "v1.36.5+k3s1", "downgraded"},
		{"v1.36.10+k3s1", "v1.36.9+k3s1", "downgraded"},
		{"v1.36.5+k3s1 v1.37.1+k3s1", "v1.36.5+k3s1", "downgraded"},
		{"v1.36.5+k3s1 v1.37.1+k3s1", "v1.38.0+k3s1", "Upgrade to a 1.37 release first"},
		{"v1.18.2", "v1.20.0", "skips a minor"},
	} {
		var running []plan.Version
		for v := range strings.FieldsSeq(c.running) {
			running = append(running, plan.Version(v))
		}
		problems := plan.CheckUpgrade(spec.Root("x"), running, plan.Version(c.wanted))
		if (len(problems) == 0) != (c.problem == "") || !strings.Contains(fmt.Sprint(problems), c.problem) {
			t.Errorf("%s to %s: %v", c.running, c.wanted, problems)
		}
	}
}
