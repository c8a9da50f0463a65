package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// managed lists pass-through keys that would break what k3svm manages, with what to do instead.
type managed struct {
	keys    []string
	instead string
}

var managedK3sKeys = []managed{
	{[]string{"token", "t", "token-file", "agent-token", "agent-token-file"}, "The stack makes its tokens: read the cluster_token output."},
	{[]string{"server", "s", "cluster-init", "cluster-reset", "cluster-reset-restore-path"}, "k3svm decides who founds and who joins."},
	{[]string{"datastore-endpoint", "datastore-cafile", "datastore-certfile", "datastore-keyfile", "disable-etcd", "disable-apiserver", "disable-controller-manager", "disable-scheduler", "disable-agent"}, "Every server runs the whole control plane on embedded etcd. Keep workloads off with taints."},
	{[]string{"node-name", "with-node-id"}, "Set the pool's namePrefix."},
	{[]string{"node-ip", "i", "node-external-ip", "advertise-address", "bind-address", "apiserver-bind-address", "vpn-auth", "vpn-auth-file"}, "Each node's address comes from its pool."},
	{[]string{"https-listen-port", "apiserver-port", "supervisor-port", "advertise-port", "lb-server-port", "disable-apiserver-lb"}, "Cilium and the API address rely on ports 6443 and 6444."},
	{[]string{"cluster-cidr"}, "Set k3s.podCidr."},
	{[]string{"service-cidr"}, "Set k3s.serviceCidr."},
	{[]string{"flannel-backend", "disable-network-policy", "disable-kube-proxy"}, "Cilium does this job."},
	{[]string{"secrets-encryption"}, "Secrets are always encrypted."},
	{[]string{"data-dir", "d", "config", "c", "rootless"}, "The disks and the unit rely on k3s's usual paths."},
	{[]string{"etcd-snapshot-schedule-cron", "etcd-snapshot-retention", "etcd-s3-access-key", "etcd-s3-secret-key"}, "Set k3s.snapshots."},
	{[]string{"node-label"}, "Set the pool's labels."},
	{[]string{"node-taint"}, "Set the pool's taints."},
}

var managedCiliumValues = []managed{
	{[]string{"kubeProxyReplacement"}, "The cluster has no kube-proxy, so Cilium must replace it."},
	{[]string{"k8sServiceHost", "k8sServicePort", "k8sServiceHostRef", "k8s.apiServerURLs"}, "Cilium talks to k3s on each node, so that no server is special."},
	{[]string{"ipam.mode", "ipam.operator.clusterPoolIPv4PodCIDRList", "ipam.operator.clusterPoolIPv4MaskSize"}, "Set k3s.podCidr."},
	{[]string{"cni.install", "cni.confPath", "cni.binPath", "agent", "operator.enabled", "ipv4.enabled", "preflight.enabled", "namespaceOverride"}, "Nodes would have no network."},
}

var managedLonghornValues = []managed{
	{[]string{"defaultSettings.defaultDataPath", "defaultSettings.createDefaultDiskLabeledNodes"}, "Replicas live on the disks named longhorn."},
	{[]string{"defaultSettings.deletingConfirmationFlag"}, "It keeps an uninstall from deleting volumes."},
	{[]string{"namespaceOverride"}, "k3svm looks for the volumes in longhorn-system."},
}

var managedGitOpsValues = []managed{{[]string{"namespaceOverride"}, "The repositories' credentials are made in the usual namespace."}}

const managedWhat = "k3svm manages this setting."

// resolveK3sConfig flattens each key to the values that k3s passes to its flag.
// No message repeats a value, since any may be a password.
func (r *resolver) resolveK3sConfig(at spec.Path, given map[string]any) map[string][]secret.Text {
	config := map[string][]secret.Text{}
	for typed, value := range Sorted(given) {
		// k3s's `key+` appends to another file's list. Ours are merged with the user's anyway.
		key := strings.TrimSuffix(strings.TrimLeft(typed, "-"), "+")
		require(r, at.Key(typed), key, "kubelet-arg", parseFlagName)
		for _, group := range managedK3sKeys {
			if slices.Contains(group.keys, key) {
				r.Add(at.Key(typed), managedWhat, "Remove it. "+group.instead)
			}
		}
		if _, isNumber := value.(float64); isNumber && key == "write-kubeconfig-mode" {
			r.Add(at.Key(typed), "a bare number is ambiguous here: YAML reads a leading 0 as octal.", `Put the mode in quotes, as in "0640".`)
		}
		items := []any{value}
		if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
			items = nil
			for _, item := range list.Seq2() {
				items = append(items, item.Interface())
			}
		}
		for _, item := range items {
			text, ok := flagText(item)
			if !ok {
				r.Add(at.Key(typed), "k3s takes a single value or a list of them here.", "Write each argument as text, such as max-pods=200.")
			}
			config[key] = append(config[key], secret.Text(text))
		}
	}
	return config
}

var parseFlagName = matching(`^[a-z0-9]+(-[a-z0-9]+)*$`, "the name of a k3s flag", "Write it as `k3s server --help` does, in lower case with hyphens.")

func flagText(value any) (string, bool) {
	switch v := value.(type) {
	case string, bool, int:
		return fmt.Sprint(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	default:
		return "", false
	}
}

func (r *resolver) checkValueKeys(at spec.Path, values map[string]any) {
	for key := range Sorted(values) {
		if strings.Contains(key, ".") {
			r.Add(at.Key(key), "Helm would ignore a key with dots here.", "Nest it, one level for each dot.")
		}
	}
}

func (r *resolver) checkManagedValues(at spec.Path, values map[string]any, groups []managed) {
	for _, group := range groups {
		for _, dotted := range group.keys {
			if keys, isSet := setsValue(values, strings.Split(dotted, ".")); isSet {
				r.Add(at.Key(keys...), managedWhat, "Remove it. "+group.instead)
			}
		}
	}
}

// setsValue reports whether values set the nested key, or wipe a block above it, and where.
func setsValue(values map[string]any, keys []string) ([]string, bool) {
	for i, key := range keys {
		value, present := values[key]
		if !present {
			return nil, false
		}
		block, isBlock := value.(map[string]any)
		if !isBlock {
			return keys[:i+1], true
		}
		values = block
	}
	return keys, true
}

// isOff reports whether values set the nested key to false.
func isOff(values map[string]any, keys ...string) bool {
	for _, key := range keys[:len(keys)-1] {
		values, _ = values[key].(map[string]any)
	}
	return values[keys[len(keys)-1]] == false
}

// hasKey reports whether values have the key at any depth.
func hasKey(values map[string]any, wanted string) bool {
	for key, value := range values {
		if block, _ := value.(map[string]any); key == wanted || hasKey(block, wanted) {
			return true
		}
	}
	return false
}

// agentKeys are the keys that `k3s agent` knows, less those that we manage. It aborts on any other.
var agentKeys = []string{
	"airgap-extra-registry", "alsologtostderr", "container-runtime-endpoint", "debug", "default-runtime",
	"disable-default-registry-endpoint", "docker", "enable-pprof", "flannel-cni-conf", "flannel-conf", "flannel-iface",
	"image-credential-provider-bin-dir", "image-credential-provider-config", "image-service-endpoint", "kube-proxy-arg",
	"kubelet-arg", "log", "node-external-dns", "node-internal-dns", "nonroot-devices", "pause-image", "prefer-bundled-bin",
	"private-registry", "protect-kernel-defaults", "resolv-conf", "selinux", "snapshotter", "v", "vmodule",
}

// ConfigFor returns the user's keys that a node of the role reads.
func (k K3s) ConfigFor(role Role) map[string][]secret.Text {
	config := maps.Clone(k.Config)
	maps.DeleteFunc(config, func(key string, _ []secret.Text) bool { return role == Agent && !slices.Contains(agentKeys, key) })
	return config
}
