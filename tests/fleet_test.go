//go:build lab && e2e

package tests

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/k3svm/k3svm/tests/lab"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

const (
	blue, green = "clusters.blue", "clusters.green"
	// playbook appends, so that the file counts the runs.
	playbook = "[{hosts: all, become: true, gather_facts: false, tasks: [{shell: echo %s >>/root/played}]}]"
)

// A user builds two clusters side by side with steps of their own, edits one, and adds and removes a third.
func TestFleet(t *testing.T) {
	s := fleetStack(t)
	played := s.write("site.yml", fmt.Sprintf(playbook, "one"))
	s.set("ansible.playbooks", played)
	endWatch := s.watchCommandLines(passwordMarker)
	s.up()
	endWatch()
	other := s.in("green")
	s.wantHealthy()
	other.wantHealthy()
	s.checkBlue()
	other.checkIngress("10.10.0.39")
	s.wantText(s.ssh("green-cp-1", "ctr --address /run/k3s/containerd/containerd.sock --namespace k8s.io images list --quiet"), "registry.k3svm.test/bundled:1")
	s.wantSettled()
	s.wantNoChanges(s.stack.Refresh(s.ctx))
	s.wantOnAll("cat /root/played", "one")

	t.Log("edits of one cluster")
	w, untouched := s.watch(), other.runs()
	s.set(blue+".charts", nil)
	s.previewRefuses("add blue.hello to site:allowDelete")
	s.set(blue+".charts.hello", block{"source": os.Getenv(lab.EnvMirror) + "/charts", "version": "1.1.0"})
	s.set(blue+".secrets", nil)
	s.set(blue+".commands", []any{"echo zeroth >>/root/ran", "echo first >>/root/ran"})
	s.stack.Env["REGISTRY_PASSWORD"] = "rotated-" + passwordMarker
	s.must(os.WriteFile(played, fmt.Appendf(nil, playbook, "two"), 0o600))
	s.wantText(s.printedBy(func() { s.up() }), "blue-worker-1: restarts k3s, because k3s.registries changes")
	w.acquits()
	s.wantText(s.ssh("blue-cp-3", "cat /etc/rancher/k3s/registries.yaml /root/ran"), "rotated-", "first\nzeroth")
	s.wantKubectl("", "get", "secrets", "--namespace", "vault", "--output", "name")
	s.wantKubectl("Active", "get", "namespace/vault", "--output", "jsonpath={.status.phase}")
	s.wantKubectl("1.1.0", "get", "configmap/hello", "--namespace", "hello", "--output", "jsonpath={.data.version}")
	s.wantOnAll("cat /root/played", "one\ntwo")

	maps.Copy(untouched, s.runs())
	s.set("ansible", nil)
	s.checkThirdCluster()
	s.wantUntouched(untouched)
	s.destroy()
	s.wantNoSecrets(passwordMarker, base64.StdEncoding.EncodeToString([]byte(password)))
}

func fleetStack(t *testing.T) *story {
	pve := newProxmox(t, proxmox.Options{
		Nodes: []proxmox.Node{{Name: "pve", Bridges: []proxmox.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "vmbr1", VLANAware: true, MTU: 9000}}}},
		VMs:   []proxmox.ExistingVM{proxmox.CloudTemplate(9000, "debian13-template", "local-zfs")},
	})
	s := newStory(t, pve)
	s.must(pve.guests.Connect(s.ctx, "vmbr0", 10, netip.MustParsePrefix("10.10.0.1/24")))
	s.use("fleet.yaml")
	s.set("hypervisors.pve.proxmox.endpoint", pve.sim.URL())
	s.set(blue+".workers.worker.count", 1)
	for _, name := range []string{"REGISTRY_PASSWORD", "GITOPS_PASSWORD", "AWS_CREDENTIALS"} {
		s.stack.Env[name] = password
	}

	s.set(blue+".commands", []any{"echo first >>/root/ran", block{"run": `printf '%s|' "$TOKEN" >/root/token; echo "$TOKEN"`, "env": block{"TOKEN": block{"env": "AWS_CREDENTIALS"}}}})
	s.set(blue+".workers.worker.packages", "keepalived")
	s.set(blue+".charts.hello", block{"source": os.Getenv(lab.EnvMirror) + "/charts", "version": "1.0.0", "values": block{"message": "{{ hi }}"}})
	s.stack.Config["clusters"].(block)["blue"].(block)["k3s"].(block)["registries"].(block)["registry.example.net"].(block)["caFile"] = s.write("ca.pem", string(pve.sim.CertificatePEM()))

	// Green has its own API address on the same LAN, and takes all from local files.
	files := filepath.Join(os.Getenv(lab.EnvDir), "mirror")
	s.set(green+".apiAddress", "10.10.0.30")
	s.set(green+".k3s.mirror", files+"/k3s")
	s.set(green+".k3s.airgap", true)
	s.set(green+".cilium.mirror", files+"/charts/cilium-1.20.0.tgz")
	s.set(green+".cilium.gatewayApi.mirror", files+"/gateway-api")
	return s
}

func (s *story) wantOnAll(script, want string) {
	s.Helper()
	for _, node := range append([]string{"green-cp-1"}, s.clients.NodeNames...) {
		if got := s.ssh(node, script); got != want {
			s.Errorf("on %s, %s prints %q, want %q", node, script, got, want)
		}
	}
}

func (s *story) checkIngress(address string) {
	s.Helper()
	s.wantKubectl(address+" "+address, "get", "gateway/default", "ciliumloadbalancerippool/k3svm-ingress", "--namespace", "kube-system",
		"--output", "jsonpath={.items[0].spec.addresses[0].value} {.items[1].spec.blocks[0].stop}")
	s.kubectl("get", "ciliuml2announcementpolicy/k3svm-ingress")
}

func (s *story) checkBlue() {
	s.Helper()
	s.checkIngress("10.10.0.19")
	s.kubectl("get", "nodes", "--tls-server-name", "api.blue.lab.example.net")
	s.wantKubectl("https://git.example.net/ops/blue.git main", "get", "application/root", "--namespace", "argocd", "--output", "jsonpath={.spec.source.repoURL} {.spec.source.targetRevision}")
	s.wantKubectl("{{ hi }}", "get", "configmap/hello", "--namespace", "hello", "--output", "jsonpath={.data.message}")
	s.wantSecret("argocd", "repository-root", "password", password)
	s.wantSecret("vault", "aws-cred", "credentials", password)
	s.wantText(s.ssh("blue-worker-1", "cat /root/token; dpkg-query --show --showformat '${db:Status-Status}' keepalived"), password+"|installed")

	var registries struct {
		Mirrors map[string]struct{ Endpoint []string }
		Configs map[string]struct {
			Auth struct{ Password string }
			TLS  map[string]string
		}
	}
	s.must(json.Unmarshal([]byte(s.ssh("blue-worker-1", `python3 -c 'import json, yaml; print(json.dumps(yaml.safe_load(open("/etc/rancher/k3s/registries.yaml"))))'`)), &registries))
	private := registries.Configs["registry.example.net"]
	if private.Auth.Password != password || fmt.Sprint(registries.Mirrors) != "map[docker.io:{[https://registry.example.net]}]" {
		s.Errorf("registries.yaml is %+v", registries)
	}
	s.wantText(s.ssh("blue-worker-1", "stat -c %a /etc/rancher/k3s/registries.yaml; cat "+private.TLS["ca_file"]), "600\n-----BEGIN CERTIFICATE")
}

// checkThirdCluster has every node tainted, and hands Cilium over from the start.
func (s *story) checkThirdCluster() {
	s.Log("a third cluster comes and goes")
	s.set("clusters.red", block{
		"network": "public", "k3s": block{"version": "v1.36.5+k3s1"}, "cilium": block{"version": "1.20.0"}, "gitops": block{"engine": "flux", "ownsCilium": true},
		"servers": block{"count": 1, "firstAddress": "10.10.0.51", "taints": "CriticalAddonsOnly=true:NoExecute"},
	})
	kept := s.stack.Config.Clone()["clusters"].(block)["green"]
	s.stack.Config.UseMirror()
	s.set(green, kept)
	s.up()
	red := s.in("red")
	red.wantHealthy()
	s.wantText(s.printedBy(func() { s.up() }), "red.cilium deleted", "retain")
	s.wantSettled()
	if releases := red.helm("list", "--all-namespaces", "--short", "--deployed"); releases != "cilium\nflux" {
		s.Errorf("the releases are %q", releases)
	}
	s.set("clusters.red", nil)
	s.set("allowDelete", "red")
	s.up()
}
