package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/k3svm/k3svm/internal/spec"
)

var (
	taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	// ownLabels are set by k3s and the kubelet, and say what a node is.
	ownLabels = []string{"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", "node-role.kubernetes.io/etcd", "node-role.kubernetes.io/control-plane"}
)

func (r *resolver) resolveLabels(at spec.Path, given, inherited map[string]string) map[string]string {
	if len(given) == 0 {
		return inherited
	}
	labels := map[string]string{}
	maps.Copy(labels, inherited)
	for key, value := range Sorted(given) {
		require(r, at.Key(key), key, "example.net/zone", parseLabelKey)
		if slices.Contains(ownLabels, key) {
			r.Add(at.Key(key), "k3s sets this label itself.", "Remove it.")
		}
		labels[key] = parse(r, at.Key(key), value, parseLabelValue)
	}
	return labels
}

func (r *resolver) resolveTaints(at spec.Path, given []string) []Taint {
	var taints []Taint
	seen := map[Taint]bool{}
	for i, text := range given {
		taint := require(r, at.Index(i), text, "dedicated=batch:NoSchedule", parseTaint)
		identity := Taint{Key: taint.Key, Effect: taint.Effect}
		if taint.Key != "" && seen[identity] {
			r.Add(at.Index(i), text+" has the key and effect of an earlier taint.", "Keep one of them.")
		}
		seen[identity] = true
		taints = append(taints, taint)
	}
	return taints
}

func parseTaint(text string) (Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	if !slices.Contains(taintEffects, effect) {
		return Taint{}, mistake{fmt.Sprintf("%q is not a taint.", text), "Write key=value:Effect, with one of " + listed(taintEffects) + "."}
	}
	if _, err := parseLabelKey(key); err != nil {
		return Taint{}, err
	}
	_, err := parseLabelValue(value)
	return Taint{key, value, effect}, err
}

func parseLabelKey(text string) (string, error) {
	if len(content.IsLabelKey(text)) > 0 {
		return "", mistake{fmt.Sprintf("%q is not a Kubernetes key.", text), "Write name or domain/name, with up to 63 letters, digits and inner _ . - in the name."}
	}
	return text, nil
}

func parseLabelValue(text string) (string, error) {
	if len(content.IsLabelValue(text)) > 0 {
		return "", mistake{fmt.Sprintf("%q is not a Kubernetes label value.", text), "Use up to 63 letters, digits and inner _ . - only."}
	}
	return text, nil
}
