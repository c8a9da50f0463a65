package plan

import (
	"fmt"

	"github.com/k3svm/k3svm/internal/spec"
)

// compareAddons refuses the edits with which Helm or a GitOps controller would delete what runs in a cluster.
func (c *comparison) compareAddons(old, next Cluster) {
	for name, chart := range Sorted(old.Charts) {
		switch now, kept := next.Charts[name]; {
		case !kept:
			c.needsConsent(old.Name, chart.Path, "release "+name+" would be uninstalled, with the volumes and CRDs that its chart made", old.Name+"."+name)
		case now.Namespace != chart.Namespace:
			c.refuse(old.Name, chart.Path.Key("namespace"), fmt.Sprintf("this changes from %s to %s, but Helm can't move a release", chart.Namespace, now.Namespace),
				"Keep it, or add a second release under another name.")
		}
	}
	for key, secret := range Sorted(old.Secrets) {
		if now, kept := next.Secrets[key]; kept && now.Type != secret.Type {
			c.refuse(old.Name, old.Path().Key("secrets", key), fmt.Sprintf("its keys change its type from %s to %s, which Kubernetes forbids", secret.Type, now.Type),
				"Remove it in one `pulumi up`, and add it again in the next.")
		}
	}
	if old.GitOps != nil && next.GitOps != nil {
		c.compareGitOps(old.Name, old.Path().Key("gitops"), *old.GitOps, *next.GitOps)
	}
}

func (c *comparison) compareGitOps(cluster string, at spec.Path, old, next GitOps) {
	if old.Engine != next.Engine {
		c.refuse(cluster, at.Key("engine"), fmt.Sprintf("this changes from %s to %s, but both would run at once", old.Engine, next.Engine),
			"Remove gitops in one `pulumi up`, which leaves the workloads, and add it again in the next.")
	}
	for name, before := range Sorted(old.Repositories) {
		now := next.Repositories[name]
		if moved := before.URL != now.URL || before.Branch != now.Branch || before.Path != now.Path; moved && now.Prune {
			c.needsConsent(cluster, at, "repository "+name+" points elsewhere with prune on, which would delete all that is not there", cluster+".gitops")
		}
	}
}
