//go:build lab && e2e

package tests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/scenario"
)

// A user grows the control plane and shrinks it again.
func TestScaleServers(t *testing.T) {
	s := newStory(t, onProxmox(t))
	s.set(servers+".count", 1)
	s.up()
	w := s.watch()
	scale := func(count int) {
		t.Helper()
		t.Logf("to %d servers", count)
		s.set(servers+".count", count)
		s.up()
		s.wantHealthy()
	}
	before := s.runs(first)
	scale(3)
	scale(5)

	t.Log("servers 2 and 4 leave in one edit")
	s.set(servers+".nodes", block{second: block{"absent": true}, "k3s-dev-4": block{"absent": true}})
	s.previewRefuses("add " + second + " to site:allowDelete")
	s.set("allowDelete", "k3s-dev.servers")
	s.up()
	if s.wantHealthy(); strings.Join(s.clients.Servers, " ") != "k3s-dev-1 k3s-dev-3 k3s-dev-5" {
		t.Fatalf("the servers are %v", s.clients.Servers)
	}
	s.set(servers+".nodes", nil)
	scale(5)
	scale(3)
	scale(1)
	s.wantUntouched(before)
	w.acquits()
	s.destroy()
}

// workload runs pods on the worker pool, with a disruption budget.
func workload(replicas, minAvailable int, node string) string {
	image := "registry.k3svm.test/workload:1"
	if scenario.IsReal() {
		image = "registry.k8s.io/pause:3.10"
	}
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: %q}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec: {minAvailable: %d, selector: {matchLabels: {app: app}}}
`, replicas, image, node, minAvailable)
}

// longhornKind stands in for Longhorn, of which k3svm reads one field.
const longhornKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumes.longhorn.io}
spec:
  group: longhorn.io
  scope: Namespaced
  names: {kind: Volume, plural: volumes}
  versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func longhornVolume(robustness string) string {
	return "---\n{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: pvc-1}, status: {robustness: " + robustness + "}}"
}

func (s *story) awaitPodOn(accept func(node string) bool) (pod string) {
	s.Helper()
	s.eventually(2*time.Minute, func() error {
		found := strings.Fields(s.kubectl("get", "pods", "--selector", "app=app", "--field-selector", "status.phase=Running", "--output", "jsonpath={.items[*].metadata.name} {.items[*].spec.nodeName}"))
		if len(found) != 2 || !accept(found[1]) {
			return fmt.Errorf("the running pods are %v", found)
		}
		pod = found[0]
		return nil
	})
	return pod
}

// A user takes a worker out of the middle while it runs a pod, and rolls the rest in a batch.
func TestScaleWorkers(t *testing.T) {
	const middle = "k3s-dev-w-2"
	s := newStory(t, onProxmox(t))
	s.set(servers+".count", 1)
	s.addWorkers(3)
	s.set("timeouts.drain", "10s")
	s.up()
	w := s.watch()
	s.apply(workload(1, 1, middle))
	pod := s.awaitPodOn(func(node string) bool { return node == middle })

	t.Log("a blocked drain")
	before := s.runs()
	s.set(workers+".nodes", block{middle: block{"memory": "3GiB"}})
	s.upFails(middle+" still runs default/"+pod, "stays in service")
	s.set(workers+".nodes", block{middle: block{"absent": true}})
	s.upFails(middle+" stays in the cluster", pod)
	if s.nodes()[middle].Spec.Unschedulable {
		t.Fatal("the node is left cordoned")
	}
	s.wantUntouched(before)

	t.Log("a Longhorn volume that lacks a replica")
	s.apply(workload(1, 0, middle))
	s.apply(longhornKind)
	s.kubectl("wait", "--for", "condition=established", "crd/volumes.longhorn.io")
	s.apply(longhornVolume("degraded"))
	s.upFails("Longhorn's volumes to be healthy: volume pvc-1 is degraded")
	s.apply(longhornVolume("healthy"))

	t.Log("the removal")
	s.up()
	s.wantHealthy()
	s.awaitPodOn(func(node string) bool { return node != middle })
	if s.clients.Nodes["k3s-dev-w-3"] != "192.168.1.73" || s.clients.Nodes[middle] != "" {
		t.Fatalf("the nodes are %v", s.clients.Nodes)
	}
	delete(before, middle)
	s.wantUntouched(before)

	for _, most := range []int{1, 2} {
		t.Logf("a roll with maxUnavailable %d", most)
		s.set(workers+".maxUnavailable", most)
		s.set(workers+".cpus", 2+most)
		printed := s.printedBy(func() { s.up() })
		lastBegun := max(strings.Index(printed, "draining k3s-dev-w-1"), strings.Index(printed, "draining k3s-dev-w-3"))
		if overlap := lastBegun < strings.Index(printed, "waiting for SSH on k3s-dev-w"); overlap != (most == 2) {
			t.Errorf("both workers were down at once: %t", overlap)
		}
	}
	w.acquits()
}
