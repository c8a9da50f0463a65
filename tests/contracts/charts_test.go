package contracts

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// chartsVariable names a folder with the real charts, as `helm pull --untar` leaves them: cilium, longhorn, flux2 and argo-cd.
const chartsVariable = "K3SVM_CHARTS"

// fullReleases are those of a cluster that makes us set every value: all of its nodes are tainted.
func fullReleases(t *testing.T, engine string) []plan.Release {
	t.Helper()
	p, problems := resolve(func(c *spec.Cluster) {
		c.Servers.Taints = []string{"CriticalAddonsOnly=true:NoExecute"}
		workers := c.Workers["w"]
		workers.Taints = []string{"example.net/pool=w:NoSchedule"}
		c.Workers["w"] = workers
		c.Longhorn = &spec.Longhorn{Release: spec.Release{Version: "1.12.1"}, BackupTarget: "s3://backups@here/", BackupSecret: "backups"}
		c.GitOps = &spec.GitOps{Engine: engine}
	})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	cluster := p.Clusters["a"]
	cluster.Cilium.MTU = 1500
	cluster.GitOps.Repositories = map[string]plan.Repository{"root": {KnownHosts: []string{"a host key"}}}

	cilium := cluster.Cilium.Release
	cilium.Values = addons.CiliumValues(cluster)
	releases := []plan.Release{cilium}
	for _, step := range addons.Steps(cluster) {
		if step.Release != nil {
			releases = append(releases, *step.Release)
		}
	}
	return releases
}

// keysOutside finds the keys that a chart's defaults lack, which Helm would ignore. An empty map there takes any key.
func keysOutside(path string, values, defaults map[string]any) (unknown []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value, known := defaults[key]
		block, isBlock := values[key].(map[string]any)
		if below, takesBlock := value.(map[string]any); !known || isBlock != takesBlock && value != nil {
			unknown = append(unknown, path+key)
		} else if len(below) > 0 {
			unknown = append(unknown, keysOutside(path+key+".", block, below)...)
		}
	}
	return unknown
}

func TestKeysOutside(t *testing.T) {
	defaults := addons.Values{"a": addons.Values{"b": nil}, "free": addons.Values{}, "leaf": 1}
	values := addons.Values{"a": addons.Values{"b": 1, "c": 1}, "free": addons.Values{"any": 1}, "leaf": addons.Values{"d": 1}, "e": 1}
	if got := keysOutside("", values, defaults); !slices.Equal(got, []string{"a.c", "e", "leaf"}) {
		t.Errorf("found %v", got)
	}
}

func TestTheRealChartsHaveEveryValueThatWeSet(t *testing.T) {
	releases := map[string]plan.Release{}
	for _, release := range slices.Concat(fullReleases(t, plan.Flux), fullReleases(t, plan.ArgoCD)) {
		releases[release.Chart] = release
	}
	if len(releases) != 4 {
		t.Fatalf("the charts are %v", slices.Sorted(maps.Keys(releases)))
	}
	folder := os.Getenv(chartsVariable)
	if folder == "" {
		t.Skipf("%s names no folder of charts", chartsVariable)
	}
	for chart, release := range releases {
		t.Run(chart, func(t *testing.T) {
			var defaults map[string]any
			text, err := os.ReadFile(filepath.Join(folder, chart, "values.yaml"))
			if err == nil {
				err = yaml.Unmarshal(text, &defaults)
			}
			if err != nil {
				t.Fatal(err)
			}
			if unknown := keysOutside("", release.Values, defaults); len(unknown) > 0 {
				t.Errorf("the chart has no %v", unknown)
			}
		})
	}
}
