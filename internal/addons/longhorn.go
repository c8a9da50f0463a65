package addons

import (
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
)

const mostReplicas = 3

// longhorn tolerates every pool's taints: a node can mount a volume only if Longhorn runs on it.
func longhorn(cluster plan.Cluster) []Step {
	l := cluster.Longhorn
	if l == nil {
		return nil
	}
	taints := plan.TaintsOf(cluster.NodeList())
	names := make([]string, len(taints))
	for i, taint := range taints {
		names[i] = taint.String()
	}
	replicas := min(l.Nodes, mostReplicas)
	values := Values{
		"global":      tolerating(Values{}, taints),
		"persistence": Values{"defaultClassReplicaCount": replicas},
		"defaultSettings": Values{
			"defaultReplicaCount": strconv.Itoa(replicas),
			"defaultDataPath":     plan.LonghornMount,
			"taintToleration":     strings.Join(names, ";"),
			// Without this, every OS disk would hold replicas too.
			"createDefaultDiskLabeledNodes": true,
			// Longhorn's own 30% is meant for a disk that the system shares.
			"storageReservedPercentageForDefaultDisk": 5,
		},
	}
	if replicas == 1 {
		// By default Longhorn blocks the drain of a node with a last replica, so the only one could never restart.
		values = merge(values, Values{"defaultSettings": Values{"nodeDrainPolicy": "always-allow"}})
	}
	if l.BackupTarget != "" {
		values["defaultBackupStore"] = Values{"backupTarget": l.BackupTarget, "backupTargetCredentialSecret": l.BackupSecret}
	}
	return []Step{install("longhorn", l.Release, values), {Name: "longhorn", GuardsVolumes: true}}
}
