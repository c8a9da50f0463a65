package plan_test

import (
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/stackfile"
)

// base is a stack file as a user types it. Tests edit it by replacing text.
const base = `config:
  site:hypervisors:
    local:
      libvirt: {uri: "qemu:///system"}
  site:networks:
    lan:
      cidr: 10.73.0.0/24
  site:clusters:
    prod:
      k3s:
        version: v1.36.5+k3s1
      cilium:
        version: 1.20.0
      apiAddress: 10.73.0.10
      loadBalancerRange: 10.73.0.200-10.73.0.220
      servers:
        count: 3
        firstAddress: 10.73.0.11
        memory: 6GiB
        disks:
          etcd: {size: 16GiB}
      workers:
        big:
          count: 2
          firstAddress: 10.73.0.21
          disks:
            longhorn: {size: 40GiB}
`

// onProxmox are the edits that move the base to Proxmox.
var onProxmox = []string{`libvirt: {uri: "qemu:///system"}`, `proxmox: {node: pve}`, "cidr: 10.73.0.0/24", "cidr: 10.73.0.0/24\n      bridge: vmbr0\n      gateway: 10.73.0.1"}

// edited applies pairs of old and new text to the base. An empty old text appends.
func edited(t testing.TB, edits ...string) string {
	t.Helper()
	text := base
	for i := 0; i < len(edits); i += 2 {
		switch old := edits[i]; {
		case old == "":
			text += edits[i+1] + "\n"
		case !strings.Contains(text, old):
			t.Fatalf("the stack file has no %q", old)
		default:
			text = strings.Replace(text, old, edits[i+1], 1)
		}
	}
	return text
}

func load(text string) (plan.Plan, error) {
	config, err := stackfile.Parse([]byte(text))
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Load(config)
}

func mustLoad(t testing.TB, edits ...string) plan.Plan {
	t.Helper()
	p, err := load(edited(t, edits...))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// inServers, inWorkers and inCluster are edits that add lines to a block.
func inServers(lines string) []string { return []string{"count: 3", "count: 3\n        " + lines} }
func inWorkers(lines string) []string { return []string{"count: 2", "count: 2\n          " + lines} }
func inCluster(lines string) []string {
	return []string{"      servers:", "      " + lines + "\n      servers:"}
}
func inK3s(lines string) []string { return []string{"+k3s1", "+k3s1\n        " + lines} }
