package addons_test

import (
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// rendered is all the steps of the edited cluster, on one line.
func rendered(t *testing.T, edit func(*spec.Cluster)) string {
	t.Helper()
	site := plantest.Site(0, 0)
	cluster := site.Clusters["a"]
	edit(&cluster)
	site.Clusters["a"] = cluster
	p, problems := plan.Resolve(site)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	var text string
	for _, step := range addons.Steps(p.Clusters["a"]) {
		if text += "[" + step.Name + "] " + step.Manifest + string(step.Secrets); step.Release != nil {
			text += yamltext.Of(step.Release.Values)
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

func TestStepsFitTheCluster(t *testing.T) {
	if got := rendered(t, func(*spec.Cluster) {}); got != "" {
		t.Errorf("a plain cluster gets %s", got)
	}
	longhorn := &spec.Longhorn{Release: spec.Release{Version: "1.12.1"}}
	taintAll := func(c *spec.Cluster) { c.Servers.Taints, c.Workers = []string{"CriticalAddonsOnly:NoExecute"}, nil }
	overSSH := spec.Repository{
		URL: "git@git.example.net:ops/a.git", SSHKey: spec.Credential{Value: pki.ClientKey("seed").Private()},
		KnownHosts: []string{"git.example.net " + pki.HostKey("seed", "git").Public()},
	}
	for want, edit := range map[string]func(*spec.Cluster){
		"defaultClassReplicaCount: 2": func(c *spec.Cluster) { c.Longhorn = longhorn },
		"defaultClassReplicaCount: 3": func(c *spec.Cluster) { c.Longhorn, c.Servers.Disks["longhorn"] = longhorn, spec.Disk{Size: "1G"} },
		"nodeDrainPolicy: always-allow": func(c *spec.Cluster) {
			c.Longhorn, c.Servers.Count, c.Servers.Disks["longhorn"], c.Workers = longhorn, new(1), spec.Disk{Size: "1G"}, nil
		},
		"taintToleration: a:NoSchedule;b:NoExecute global: tolerations: - effect: NoSchedule key: a": func(c *spec.Cluster) {
			c.Longhorn, c.Servers.Taints = longhorn, []string{"b=1:NoExecute", "a:NoSchedule"}
		},
		"[flux] crds: annotations: helm.sh/resource-policy: keep": func(c *spec.Cluster) {
			c.GitOps, c.Servers.Taints = &spec.GitOps{Engine: "flux"}, []string{"a:NoSchedule"}
		},
		"[flux] cli: tolerations: - effect: NoExecute key: CriticalAddonsOnly": func(c *spec.Cluster) { taintAll(c); c.GitOps = &spec.GitOps{Engine: "flux"} },
		"[argocd] global: tolerations:":                                        func(c *spec.Cluster) { taintAll(c); c.GitOps = &spec.GitOps{Engine: "argocd"} },
		"secretRef: name: repository-apps url: ssh://git@git.example.net/ops/a.git": func(c *spec.Cluster) {
			c.GitOps = &spec.GitOps{Engine: "flux", Repositories: map[string]spec.Repository{"apps": overSSH}}
		},
		"ssh: extraHosts: git.example.net ssh-ed25519": func(c *spec.Cluster) { c.GitOps = &spec.GitOps{Engine: "argocd", Repository: overSSH} },
		"name: a --- apiVersion: v1 kind: Secret metadata: name: b namespace: a type: kubernetes.io/dockerconfigjson data: .dockerconfigjson: e30= --- apiVersion: v1 kind: Secret": func(c *spec.Cluster) {
			c.Secrets = map[string]map[string]spec.Credential{"a/b": {".dockerconfigjson": {Value: "{}"}}, "a/c": {}}
		},
	} {
		if got := rendered(t, edit); !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
}
