package config

import (
	"slices"
	"strings"
)

// Role is the k3s command that a flag belongs to.
type Role uint8

// The two daemons.
const (
	Server Role = 1 << iota
	Agent
)

type kind string

const (
	text     kind = "string"
	number   kind = "int"
	boolean  kind = "bool"
	list     kind = "stringSlice"
	duration kind = "duration"
)

// flagTable names every flag of `k3s server` and `k3s agent`.
var flagTable = []struct {
	roles Role
	kind  kind
	names string
}{
	{Agent, boolean, `disable-apiserver-lb`},
	{Server, boolean, `cluster-init cluster-reset disable-agent disable-apiserver disable-cloud-controller
		disable-controller-manager disable-etcd disable-helm-controller disable-kube-proxy
		disable-network-policy disable-scheduler embedded-registry etcd-disable-snapshots
		etcd-expose-metrics etcd-s3 etcd-s3-insecure etcd-s3-skip-ssl-verify etcd-snapshot-compress
		flannel-external-ip flannel-ipv6-masq kine-tls secrets-encryption supervisor-metrics
		tls-san-security`},
	{Server, duration, `etcd-s3-timeout etcd-snapshot-reconcile-interval`},
	{Server, number, `advertise-port apiserver-port etcd-s3-retention etcd-snapshot-retention https-listen-port
		supervisor-port`},
	{Server, text, `advertise-address agent-token agent-token-file apiserver-bind-address cluster-domain
		cluster-reset-restore-path datastore-cafile datastore-certfile datastore-endpoint
		datastore-keyfile default-local-storage-path egress-selector-mode etcd-s3-access-key
		etcd-s3-bucket etcd-s3-bucket-lookup-type etcd-s3-config-secret etcd-s3-endpoint
		etcd-s3-endpoint-ca etcd-s3-folder etcd-s3-proxy etcd-s3-region etcd-s3-secret-key
		etcd-s3-session-token etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-schedule-cron
		flannel-backend helm-job-image secrets-encryption-provider service-node-port-range
		servicelb-namespace system-default-registry write-kubeconfig write-kubeconfig-group
		write-kubeconfig-mode write-kubeconfig-name`},
	{Server, list, `cluster-cidr cluster-dns disable etcd-arg helm-controller-arg kube-apiserver-arg
		kube-cloud-controller-arg kube-cloud-controller-manager-arg kube-controller-arg
		kube-controller-manager-arg kube-scheduler-arg service-cidr tls-san`},
	{Server | Agent, boolean, `alsologtostderr debug disable-default-registry-endpoint docker enable-pprof nonroot-devices
		prefer-bundled-bin protect-kernel-defaults rootless selinux with-node-id`},
	{Server | Agent, number, `lb-server-port v`},
	{Server | Agent, text, `bind-address config container-runtime-endpoint data-dir default-runtime flannel-cni-conf
		flannel-conf flannel-iface image-credential-provider-bin-dir image-credential-provider-config
		image-service-endpoint log node-name pause-image private-registry resolv-conf server
		snapshotter token token-file vmodule vpn-auth vpn-auth-file`},
	{Server | Agent, list, `airgap-extra-registry kube-proxy-arg kubelet-arg node-external-dns node-external-ip
		node-internal-dns node-ip node-label node-taint`},
}

var aliases = map[string]string{
	"c": "config",
	"d": "data-dir",
	"i": "node-ip",
	"l": "log",
	"o": "write-kubeconfig",
	"s": "server",
	"t": "token",
}

// environment gives the variable that a flag falls back on.
var environment = map[string]string{
	"agent-token":           "K3S_AGENT_TOKEN",
	"agent-token-file":      "K3S_AGENT_TOKEN_FILE",
	"cluster-init":          "K3S_CLUSTER_INIT",
	"cluster-reset":         "K3S_CLUSTER_RESET",
	"datastore-endpoint":    "K3S_DATASTORE_ENDPOINT",
	"node-name":             "K3S_NODE_NAME",
	"server":                "K3S_URL",
	"token":                 "K3S_TOKEN",
	"token-file":            "K3S_TOKEN_FILE",
	"write-kubeconfig-mode": "K3S_KUBECONFIG_MODE",
}

// critical holds the settings that a joining server compares, with their defaults.
var critical = map[string]string{
	"cluster-cidr":                "10.42.0.0/16",
	"cluster-dns":                 "", // derived from service-cidr
	"cluster-domain":              "cluster.local",
	"disable-cloud-controller":    "false",
	"disable-helm-controller":     "false",
	"disable-network-policy":      "false",
	"egress-selector-mode":        "agent",
	"embedded-registry":           "false",
	"flannel-backend":             "vxlan",
	"flannel-external-ip":         "false",
	"flannel-ipv6-masq":           "false",
	"secrets-encryption":          "false",
	"secrets-encryption-provider": "aescbc",
	"service-cidr":                "10.43.0.0/16",
	"supervisor-metrics":          "false",
}

// unimplemented flags reshape a real node, so ignoring them would let a test pass on a cluster that can't exist.
var unimplemented = strings.Fields(`advertise-port apiserver-bind-address apiserver-port bind-address
	container-runtime-endpoint datastore-endpoint disable-agent disable-apiserver
	disable-apiserver-lb disable-controller-manager disable-etcd disable-scheduler docker https-listen-port
	lb-server-port rootless supervisor-port vpn-auth vpn-auth-file with-node-id`)

// lookup resolves an alias and says whether the role has such a flag.
func lookup(role Role, name string) (string, kind, bool) {
	if full, ok := aliases[name]; ok {
		name = full
	}
	for _, row := range flagTable {
		if row.roles&role != 0 && slices.Contains(strings.Fields(row.names), name) {
			return name, row.kind, true
		}
	}
	return name, "", false
}
