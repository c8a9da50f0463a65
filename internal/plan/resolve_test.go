package plan_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
)

func TestDefaults(t *testing.T) {
	p := mustLoad(t)
	var got []string
	for _, n := range p.Nodes() {
		got = append(got, fmt.Sprint(n.Name, " ", n.Role, " ", n.Address(), " ", n.NICs[0].MAC(), " ", n.Hardware.CPUs, " ", n.Hardware.Memory, " ", n.OSDisk.Size, " ", n.Disks))
	}
	want := []string{
		"prod-cp-1 server 10.73.0.11 06:6b:0a:49:00:0b 2 6GiB 20GiB map[etcd:{16GiB k3svm /var/lib/rancher/k3s/server/db}]",
		"prod-cp-2 server 10.73.0.12 06:6b:0a:49:00:0c 2 6GiB 20GiB map[etcd:{16GiB k3svm /var/lib/rancher/k3s/server/db}]",
		"prod-cp-3 server 10.73.0.13 06:6b:0a:49:00:0d 2 6GiB 20GiB map[etcd:{16GiB k3svm /var/lib/rancher/k3s/server/db}]",
		"prod-big-1 agent 10.73.0.21 06:6b:0a:49:00:15 2 4GiB 20GiB map[longhorn:{40GiB k3svm /var/lib/longhorn}]",
		"prod-big-2 agent 10.73.0.22 06:6b:0a:49:00:16 2 4GiB 20GiB map[longhorn:{40GiB k3svm /var/lib/longhorn}]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the nodes are\n%s", strings.Join(got, "\n"))
	}
	cluster, lan := p.Clusters["prod"], p.Networks["lan"]
	summary := fmt.Sprintln(p.Protect, p.SSH.User, p.DefaultCluster, lan.Gateway, lan.DNS, cluster.K3s.PodCIDR, cluster.K3s.Release, cluster.Cilium.GatewayAPI.Version)
	if want := "true k3s prod 10.73.0.1 [10.73.0.1] 10.42.0.0/16 https://github.com/k3s-io/k3s/releases/download/v1.36.5%2Bk3s1 v1.6.1\n"; summary != want {
		t.Errorf("got %s", summary)
	}
}

func TestOtherSpellingsGiveTheSamePlan(t *testing.T) {
	want := mustLoad(t)
	for name, edits := range map[string][]string{
		"Gi":                 {"6GiB", "6Gi"},
		"G":                  {"6GiB", "6g"},
		"GB with a space":    {"6GiB", "6 GB"},
		"MiB":                {"6GiB", "6144MiB"},
		"a quoted number":    {"count: 3", `count: "3"`},
		"k3s without v":      {"v1.36.5", "1.36.5"},
		"Cilium with v":      {"1.20.0", "v1.20.0"},
		"spaces in a range":  {"200-10", "200 - 10"},
		"a prefix length":    {"10.73.0.11", "10.73.0.11/24"},
		"listed addresses":   {"count: 2\n          firstAddress: 10.73.0.21", "addresses: [10.73.0.21, 10.73.0.22]"},
		"a value for a list": {"cidr: 10.73.0.0/24", "cidr: 10.73.0.0/24\n      dns: 10.73.0.1"},
		"an empty block":     {`libvirt: {uri: "qemu:///system"}`, "libvirt:"},
		"a merge key":        {"config:", "x-common: &common {memory: 6GiB}\nconfig:", "        memory: 6GiB", "        <<: *common"},
		"YAML 1.1's yes":     {"", "  site:protect: yes"},
		"no namespace":       {"site:networks", "networks"},
		"a byte order mark":  {"config:", "\ufeffconfig:"},
		"others' keys":       {"", "  kubernetes:enableServerSideApply: true"},
	} {
		if got, err := load(edited(t, edits...)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: another plan, or %v", name, err)
		}
	}
	if got, err := load(strings.ReplaceAll(base, "\n", "\r\n")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("CRLF: another plan, or %v", err)
	}
}

func TestWholeMessageWithAllProblemsAtOnce(t *testing.T) {
	_, err := load(edited(t, "memory: 6GiB", "memory: 6\n        cpu: 4", "count: 2", "count: two", "10.73.0.10", "10.73.0.12", "v1.36.5+k3s1", "1.36.5"))
	want := `site:clusters.prod.servers.cpu: "cpu" is not a known key.
  Did you mean cpus? The keys here are addresses, commands, count, cpus, description, disks, extraNetworks, firstAddress, firstVmId, hardware, hypervisor, hypervisors, labels, maxUnavailable, memory, namePrefix, nodes, onBoot, osDisk, packages, storage, tags, taints.
site:clusters.prod.workers.big.count: "two" is not a whole number that fits here.
  Write digits only, such as 3.
site:clusters.prod.k3s.version: "1.36.5" is not the name of a k3s release.
  Write it in full, such as v1.36.5+k3s1.
site:clusters.prod.servers.memory: 6 has no unit, so it is ambiguous.
  Write 6GiB or 6MiB.
site:clusters.prod.servers.firstAddress: 10.73.0.12, for prod-cp-2, collides with 10.73.0.12, for the API of prod (site:clusters.prod.apiAddress).
  Move one of them to addresses that nothing else has.`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v", err)
	}
}

func TestEachMistakeIsNamedOnce(t *testing.T) {
	for want, edits := range map[string][]string{
		"servers.count: the cluster would have 4 servers":                        {"count: 3", "count: 4"},
		"servers.count: the cluster would have 2 servers":                        inServers("nodes: {prod-cp-2: {absent: true}}"),
		"servers.count: the pool has no count":                                   {"count: 3", "cpus: 2"},
		"big.count: -1 is below zero":                                            {"count: 2", "count: -1"},
		"site:clusters: the stack declares 1000000003 machines":                  {"count: 2", "count: 1000000000"},
		"big.addresses: there are 1 addresses for a count of 2":                  {"firstAddress: 10.73.0.21", "addresses: 10.73.0.21"},
		"big.firstAddress: 2 addresses from 10.73.0.254 run to 10.73.0.255":      {"10.73.0.21", "10.73.0.254"},
		"big.firstAddress: 10.74.0.21 is not a host address of network lan":      {"10.73.0.21", "10.74.0.21"},
		`big.firstAddress: "10.73.0.021" is not an IPv4 address`:                 {"10.73.0.21", "10.73.0.021"},
		"big.firstAddress: 10.73.0.21/16 has another prefix length":              {"10.73.0.21", "10.73.0.21/16"},
		"10.73.0.12, for prod-big-1, collides with 10.73.0.12":                   {"10.73.0.21", "10.73.0.12"},
		"collides with 10.73.0.200-10.73.0.220, for the load balancers":          {"10.73.0.21", "10.73.0.210"},
		"collides with 10.73.0.1, for the gateway":                               {"10.73.0.10", "10.73.0.1"},
		"loadBalancerRange: 10.73.0.200-10.73.0.199 ends before it starts":       {"0.220", "0.199"},
		"cidr: 10.73.0.5/24 is an address inside a subnet":                       {"10.73.0.0/24", "10.73.0.5/24"},
		"podCidr: the pod range 10.64.0.0/10 overlaps network lan, 10.73.0.0/24": inK3s("podCidr: 10.64.0.0/10"),
		"the service range 10.42.8.0/22 overlaps the pod range 10.42.0.0/16":     inK3s("serviceCidr: 10.42.8.0/22"),
		"podCidr: 10.42.0.0/22 is too small: each of the 5 nodes":                inK3s("podCidr: 10.42.0.0/22"),
		"the pod range 10.42.0.0/16 holds the DNS server 10.42.0.53":             {"0/24", "0/24\n      dns: 10.42.0.53"},
		"site:networks.wide.cidr: 10.73.0.128/25 overlaps network lan":           slices.Concat([]string{"    lan:", "    wide: {cidr: 10.73.0.128/25}\n    lan:"}, inCluster("network: lan")),
		`prod.network: there is no network "lam"`:                                inCluster("network: lam"),
		`site:clusters.My_Prod: "My_Prod" can't be part of a hostname`:           {"prod:", "My_Prod:"},
		"has 64 characters, and a hostname has at most 63":                       inServers("namePrefix: " + strings.Repeat("a", 63)),
		"workers.big: the name prod-cp-1 is also given by":                       inWorkers("namePrefix: prod-cp-"),
		"nodes.prod-big-3: the pool has no node prod-big-3":                      inWorkers("nodes: {prod-big-3: {cpus: 4}}"),
		"servers.memory: 1GiB is too small to work":                              {"6GiB", "1GiB"},
		"servers.osDisk: 2G is too small to work":                                inServers("osDisk: 2G"),
		"servers.cpus: 0 is out of range":                                        inServers("cpus: 0"),
		"sockets: 3 CPUs don't divide among 2 sockets":                           inServers("cpus: 3\n        hardware: {sockets: 2}"),
		"disks.data.mount: a value is required here":                             {"longhorn:", "data:"},
		"mount: a disk at /var/lib would hide files":                             {"longhorn: {", "data: {mount: /var/lib/, "},
		"big.disks.etcd: only a cluster's servers run its etcd":                  {"longhorn:", "etcd:"},
		`cilium.version: "1.2" is not a full version`:                            {"1.20.0", "1.20"},
		"cilium.version: v1.15.0 is older than k3svm supports":                   {"1.20.0", "1.15.0"},
		"k3svm doesn't know which Gateway API release goes with Cilium 1.99.0":   {"1.20.0", "1.99.0"},
		"k3s.version: a value is required here":                                  {"version: v1.36.5+k3s1", "podCidr: 10.42.0.0/16"},
		"k3s.config.cluster-cidr: k3svm manages this setting":                    inK3s("config: {cluster-cidr: 10.1.0.0/16}"),
		"cilium.values.ipam.mode: k3svm manages this setting":                    {"1.20.0", "1.20.0\n        values: {ipam: {mode: kubernetes}}"},
		`snapshots.schedule: "hourly" is not a cron schedule`:                    inK3s("snapshots: {schedule: hourly}"),
		`taints[0]: "gpu=true" is not a taint`:                                   inWorkers("taints: gpu=true"),
		`labels["a.b/c"]: "x y" is not a Kubernetes label value`:                 inWorkers("labels: {a.b/c: x y}"),
		"authorizedKeys[0]: line 1 is not an SSH public key":                     {"", "  site:ssh: {authorizedKeys: ssh-ed25519 AAAAC3}"},
		"site:ssh.user: root is a system account":                                {"", "  site:ssh: {user: root}"},
		`site:protec: "protec" is not a known key`:                               {"", "  site:protec: false"},
		"k3svm:protect: this key is outside the project's namespace":             {"", "  k3svm:protect: false"},
		"servers.description: this value is encrypted":                           inServers("description: {secure: v1:abc}"),
		"firstVmId: hypervisor local is libvirt, which has no VM ids":            inServers("firstVmId: 200"),
		"balloon: hypervisor local is libvirt":                                   inServers("hardware: {balloon: 2G}"),
		"template: hypervisor local is libvirt":                                  inCluster("image: {template: debian}"),
		"bridge: hypervisor local is Proxmox, which makes no NAT network":        onProxmox[:2],
		"VM id 202, for prod-big-1, is also given to prod-cp-3":                  slices.Concat(onProxmox, inServers("firstVmId: 200"), inWorkers("firstVmId: 202")),
	} {
		_, err := load(edited(t, edits...))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "\n") != 1 {
			t.Errorf("want only %q, got:\n%v", want, err)
		}
	}
}

func TestMessagesHoldNoSecret(t *testing.T) {
	for _, edits := range [][]string{
		{"qemu:///system", "qemu+ssh://me:hunter2@host/system"},
		inK3s("mirror: https://me:hunter2@mirror.example.net/k3s"),
		inK3s("config: {token: hunter2}"),
		inK3s("snapshots: {s3: hunter2}"),
		{"", "  site:ssh: {authorizedKeys: \"-----BEGIN OPENSSH PRIVATE KEY-----\\nhunter2\"}"},
		{`libvirt: {uri: "qemu:///system"}`, "proxmox: {node: pve, token: [hunter2]}"},
	} {
		if _, err := load(edited(t, edits...)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", edits[1], err)
		}
	}
}

func TestNodesOverrideTheirPool(t *testing.T) {
	p := mustLoad(t, slices.Concat(onProxmox,
		[]string{"    local:", "    other: {proxmox: {node: two}, storage: tank}\n    local:"},
		inServers("hypervisors: [local, other]\n        firstVmId: 200"),
		inWorkers("hypervisor: other\n          labels: {a: b}\n          nodes: {prod-big-1: {absent: true}, prod-big-2: {memory: 16G, vmId: 300, labels: {c: d}, disks: {longhorn: {size: 1T}}}}"),
	)...)
	var got []string
	for _, n := range p.Nodes() {
		got = append(got, fmt.Sprint(n.Name, " ", n.Hypervisor, " ", n.VMID, " ", n.OSDisk.Storage, " ", n.Hardware.Memory, " ", n.Disks["longhorn"].Size, " ", n.Labels))
	}
	want := []string{
		"prod-cp-1 local 200 local-lvm 6GiB 0GiB map[]", "prod-cp-2 other 201 tank 6GiB 0GiB map[]", "prod-cp-3 local 202 local-lvm 6GiB 0GiB map[]",
		"prod-big-2 other 300 tank 16GiB 1TiB map[a:b c:d]",
	}
	if ids := p.DeclaredIDs; !slices.Equal(got, want) || fmt.Sprint(ids) != "[{200 202} {300 300}]" {
		t.Errorf("the declared ids are %v, and the nodes\n%s", ids, strings.Join(got, "\n"))
	}
}

func TestProxmoxEndpoints(t *testing.T) {
	for typed, want := range map[string]string{
		"pve": "https://pve:8006", "PVE:8006": "https://pve:8006", "https://pve/": "https://pve:8006", "10.0.0.5:443": "https://10.0.0.5:443",
		"https://pve:8006/api2/json/": "https://pve:8006", "https://proxy:443/pve/api2/json": "https://proxy:443/pve", "https://pve:8006/#v1:0:18": "https://pve:8006",
		"[fd00::1]": "https://[fd00::1]:8006",
	} {
		if got, err := plan.ParseProxmoxEndpoint(typed); got != want+"/api2/json" {
			t.Errorf("%s: got %s, %v", typed, got, err)
		}
	}
}

func largeStack(t testing.TB, workers int) string {
	return edited(t, slices.Concat([]string{"10.73.0.0/24", "10.73.0.0/16", "10.73.0.21", "10.73.1.0", "count: 2", fmt.Sprint("count: ", workers)}, inK3s("podCidr: 10.128.0.0/12"))...)
}

func TestTheLimitItselfIsAllowed(t *testing.T) {
	if p, err := load(largeStack(t, plan.MaxMachines-3)); err != nil || len(p.Nodes()) != plan.MaxMachines {
		t.Errorf("%d nodes, %v", len(p.Nodes()), err)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, workers := range []int{97, 997} {
		text := largeStack(b, workers)
		b.Run(fmt.Sprint(workers+3), func(b *testing.B) {
			for b.Loop() {
				if _, err := load(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
