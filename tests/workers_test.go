//go:build lab && e2e

package tests

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/tests/lab"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
	"github.com/k3svm/k3svm/tests/standins/tailscale"
)

const (
	prod           = "clusters.prod"
	defaultClasses = `jsonpath={.items[?(@.metadata.annotations.storageclass\.kubernetes\.io/is-default-class=="true")].metadata.name}`
)

// A user builds a cluster with Longhorn, Flux and Tailscale, shrinks it, hands Cilium to Flux, and takes it all apart again.
func TestWorkersWithAddons(t *testing.T) {
	s, tailnet := workersStack(t)
	endWatch := s.watchCommandLines(passwordMarker, tailnet.Key)
	s.up()
	endWatch()
	s.wantHealthy()
	s.checkTailscale(tailnet, "prod-batch-1", "prod-cp-1", "prod-worker-1", "prod-worker-3")
	s.wantKubectl("longhorn", "get", "storageclass", "--output", defaultClasses)
	s.wantKubectl("2", "get", "storageclass/longhorn", "--output", "jsonpath={.parameters.numberOfReplicas}")
	s.wantKubectl("4 4", "get", "daemonset/longhorn-manager", "daemonset/longhorn-csi-plugin", "--namespace", "longhorn-system", "--output", "jsonpath={.items[*].status.numberReady}")
	s.wantKubectl("node/prod-worker-1\nnode/prod-worker-3", "get", "nodes", "--selector", "node.longhorn.io/create-default-disk=true", "--output", "name")
	s.wantKubectl("https://git.example.net/ops/cluster.git clusters/prod", "get", "gitrepository/root", "kustomization/root", "--namespace", "flux-system",
		"--output", "jsonpath={.items[0].spec.url} {.items[1].spec.path}")
	s.wantSecret("flux-system", "repository-root", "password", password)
	s.wantSettled()
	s.wantNoChanges(s.stack.Refresh(s.ctx))

	s.checkLonghornGuardsItsVolumes()
	s.checkTailscale(tailnet, "prod-batch-1", "prod-cp-1", "prod-worker-1")
	s.checkHandover()

	t.Log("Longhorn and Flux go, and Cilium is taken back")
	s.kubectl("delete", "volumes.longhorn.io,replicas.longhorn.io", "--all", "--namespace", "longhorn-system")
	s.set(prod+".longhorn", nil)
	s.set(prod+".gitops", nil)
	s.up()
	s.wantHealthy()
	s.wantKubectl("local-path", "get", "storageclass", "--output", defaultClasses)
	s.wantKubectl("", "get", "kustomizations", "--all-namespaces", "--output", "name")
	s.wantText(s.helm("get", "values", "cilium", "--namespace", "kube-system"), "MTU: 1500")
	if releases := s.helm("list", "--all-namespaces", "--short"); releases != "cilium" {
		t.Errorf("the releases are %q", releases)
	}
	s.wantSettled()

	s.destroy()
	if left := tailnet.LoggedIn(); len(left) > 0 {
		t.Errorf("%v are still logged in", left)
	}
	s.wantNoSecrets(passwordMarker, tailnet.Key, "s3-secret-key")
}

func workersStack(t *testing.T) (*story, *tailscale.Tailnet) {
	bridges := []proxmox.Bridge{{Name: "vmbr0", VLANAware: true}}
	pve := newProxmox(t, proxmox.Options{
		Nodes:    []proxmox.Node{{Name: "pve1", Bridges: bridges}, {Name: "pve2", Bridges: bridges}, {Name: "pve3", Bridges: bridges}},
		Storages: []proxmox.Storage{{Name: "local", Type: "dir", Content: []string{"iso", "import"}}, {Name: "local-lvm", Type: "lvmthin", Content: []string{"images"}}},
	})
	s := newStory(t, pve)
	s.must(pve.guests.Connect(s.ctx, "vmbr0", 27, netip.MustParsePrefix("10.27.27.1/24")))
	tailnet := &tailscale.Tailnet{Name: "example.ts.net", Key: "tskey-auth-4f9a1c"}
	control, err := tailnet.Start(s.ctx, "10.27.27.1:0")
	s.must(err)

	s.use("workers.yaml")
	caFile := filepath.Join(s.stack.Dir, "ca.pem")
	s.must(os.WriteFile(caFile, pve.sim.CertificatePEM(), 0o600))
	for _, host := range []string{"pve1", "pve2", "pve3"} {
		s.set("hypervisors."+host+".proxmox", block{"endpoint": pve.sim.URL(), "node": host, "caFile": caFile})
	}
	s.set("ssh.authorizedKeys", pki.ClientKey("the user's").Public())
	s.set(prod+".tailscale.values", block{"login-server": control})
	s.set(prod+".servers.count", 1)
	s.set(prod+".workers.worker.count", 3)
	s.set(prod+".workers.worker.nodes.prod-worker-5", nil)
	s.set(prod+".workers.worker.disks.longhorn.size", "1GiB")
	s.set(prod+".workers.batch.count", 1)
	for name, value := range map[string]string{"ETCD_S3_ACCESS_KEY": "id", "ETCD_S3_SECRET_KEY": "s3-secret-key", "TAILSCALE_AUTH_KEY": tailnet.Key, "GITOPS_PASSWORD": password} {
		s.stack.Env[name] = value
	}
	return s, tailnet
}

func (s *story) helm(args ...string) string {
	s.Helper()
	printed, err := s.clients.Helm(s.ctx, args...)
	s.must(err)
	return strings.TrimSpace(printed)
}

func (s *story) checkTailscale(tailnet *tailscale.Tailnet, nodes ...string) {
	s.Helper()
	if got := tailnet.LoggedIn(); !slices.Equal(got, nodes) {
		s.Errorf("%v are logged in, want %v", got, nodes)
	}
	s.kubectl("get", "nodes", "--tls-server-name", "prod-cp-1.example.ts.net")
	s.wantText(s.ssh("prod-cp-1", "cat "+tailscale.CommandLog+"; ls /run | grep -c k3svm-tailscale || true"), "--auth-key=file:", "--netfilter-mode=off", "\n0")
	s.wantText(string(s.clients.All["cilium_values"])+string(s.clients.All["tailscale_tailnet"]), `"MTU": 1500`, `"example.ts.net"`)
}

func volume(replicas int) string {
	return fmt.Sprintf(`
{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: pvc-1, namespace: longhorn-system}, spec: {numberOfReplicas: %d}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: pvc-1-r, namespace: longhorn-system}, spec: {volumeName: pvc-1, nodeID: prod-worker-3}}`, replicas)
}

func (s *story) checkLonghornGuardsItsVolumes() {
	s.Log("Longhorn's volumes hold back its removal, and a node's")
	s.apply(volume(2))
	whole := s.stack.Config.Clone()
	s.set(prod+".longhorn", nil)
	s.previewRefuses("site:clusters.prod.longhorn: removing Longhorn would delete its volumes, such as pvc-1")

	s.stack.Config = whole
	s.set(prod+".workers.worker.count", 2)
	s.set("allowDelete", "prod-worker-3")
	const taints = "example.net/workload=batch:NoSchedule"
	s.set(prod+".workers.batch.taints", []string{taints, "gpu:NoSchedule"})
	s.previewRefuses("volume pvc-1 has more replicas than there would be nodes", "tolerate the new taint gpu:NoSchedule")
	s.set(prod+".workers.batch.taints", taints)

	s.apply(volume(1))
	s.up()
	s.wantHealthy()
	s.wantKubectl("prod-worker-1", "get", "replicas.longhorn.io", "--namespace", "longhorn-system", "--output", "jsonpath={.items[*].spec.nodeID}")
	s.wantKubectl("prod-batch-1 prod-cp-1 prod-worker-1", "get", "nodes.longhorn.io", "--namespace", "longhorn-system", "--output", "jsonpath={.items[*].metadata.name}")
}

// checkHandover plays the controller, which upgrades the release with values of its own.
func (s *story) checkHandover() {
	s.Log("Flux owns Cilium")
	before := s.runs()
	s.set(prod+".gitops.ownsCilium", true)
	s.up()
	s.helm("upgrade", "cilium", filepath.Join(os.Getenv(lab.EnvDir), "mirror", "charts", "cilium-1.20.0.tgz"), "--namespace", "kube-system",
		"--reuse-values", "--set", "MTU=1400", "--server-side=false")
	s.set(prod+".loadBalancerRange", nil)
	s.up(optup.Refresh())
	s.wantText(s.helm("get", "values", "cilium", "--namespace", "kube-system"), "MTU: 1400")
	s.kubectl("get", "ciliumloadbalancerippool/k3svm", "ciliuml2announcementpolicy/k3svm", "crd/gateways.gateway.networking.k8s.io")
	s.wantNoChanges(s.stack.Up(s.ctx, optup.Refresh()))
	s.wantUntouched(before)
}
