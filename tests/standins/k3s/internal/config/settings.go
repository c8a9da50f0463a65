package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Fixed places of a k3s node.
const (
	AdminKubeconfig = "/etc/rancher/k3s/k3s.yaml"
	// SupervisorAddress is where a server reaches its own supervisor.
	SupervisorAddress = "127.0.0.1:6443"
	// APIAddress is kube-apiserver on a server and the balancer on an agent.
	APIAddress = "127.0.0.1:6444"
)

// Settings is the part of the configuration that the stand-in acts on.
type Settings struct {
	Version string
	DataDir string

	ServerURL   string
	Token       string
	AgentToken  string
	ClusterInit bool

	ClusterReset bool
	RestorePath  string
	Snapshots    Snapshots
	SnapshotCron string // empty if snapshots are off

	NodeName         string
	NodeIP           netip.Addr
	AdvertiseAddress string
	SANs             []string
	Labels           []string
	Taints           []string
	Registries       string // the file

	Critical      Critical
	APIServiceIP  netip.Addr
	NodePortRange string
	ExposeMetrics bool
	Disabled      []string

	Kubeconfig     string
	KubeconfigMode string

	KubeletArgs    []string
	APIServerArgs  []string
	ControllerArgs []string
	SchedulerArgs  []string
}

// Critical maps the flags on which all servers must agree to their effective values.
type Critical map[string]string

// Mismatches names the settings that differ.
func (c Critical) Mismatches(other Critical) []string {
	var names []string
	for name, value := range c {
		if other[name] != value {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ServerPath is a path under the data directory's server folder.
func (s *Settings) ServerPath(name string) string { return filepath.Join(s.DataDir, "server", name) }

// AgentPath is a path under the data directory's agent folder.
func (s *Settings) AgentPath(name string) string { return filepath.Join(s.DataDir, "agent", name) }

// Flags turns the items of a `*-arg` list into command-line flags.
func Flags(items []string) []string {
	flags := make([]string, len(items))
	for i, item := range items {
		flags[i] = "--" + strings.TrimLeft(item, "-")
	}
	return flags
}

func settle(v values) (*Settings, error) {
	for _, name := range unimplemented {
		if value := v.text(name); value != "" && value != "false" {
			return nil, fmt.Errorf("the k3s stand-in does not implement --%s", name)
		}
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	s := &Settings{
		DataDir:        cmp.Or(v.text("data-dir"), defaultDataDir),
		ServerURL:      v.text("server"),
		ClusterInit:    v.on("cluster-init"),
		NodeName:       strings.ToLower(cmp.Or(v.text("node-name"), hostname)),
		Labels:         v.split("node-label"),
		Taints:         v.split("node-taint"),
		Registries:     cmp.Or(v.text("private-registry"), "/etc/rancher/k3s/registries.yaml"),
		Disabled:       v.split("disable"),
		NodePortRange:  cmp.Or(v.text("service-node-port-range"), "30000-32767"),
		ExposeMetrics:  v.on("etcd-expose-metrics"),
		Kubeconfig:     cmp.Or(v.text("write-kubeconfig"), AdminKubeconfig),
		KubeconfigMode: cmp.Or(v.text("write-kubeconfig-mode"), "0600"),
		KubeletArgs:    v["kubelet-arg"],
		APIServerArgs:  v["kube-apiserver-arg"],
		ControllerArgs: slices.Concat(v["kube-controller-arg"], v["kube-controller-manager-arg"]),
		SchedulerArgs:  v["kube-scheduler-arg"],
	}
	if s.Token, err = v.secret("token"); err != nil {
		return nil, err
	}
	if s.AgentToken, err = v.secret("agent-token"); err != nil {
		return nil, err
	}
	if s.NodeIP, err = nodeIP(v.split("node-ip")); err != nil {
		return nil, err
	}
	if err := errors.Join(s.settleCritical(v), s.settleSnapshots(v)); err != nil {
		return nil, err
	}
	s.AdvertiseAddress = cmp.Or(v.text("advertise-address"), s.NodeIP.String())
	s.SANs = slices.Concat(v.split("tls-san"), v.split("node-external-ip"), []string{
		"127.0.0.1", "::1", "localhost", s.NodeName, s.NodeIP.String(), s.AdvertiseAddress, s.APIServiceIP.String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.Critical["cluster-domain"],
	})
	return s, nil
}

func (s *Settings) settleCritical(v values) error {
	s.Critical = Critical{"disable=servicelb": strconv.FormatBool(slices.Contains(s.Disabled, "servicelb"))}
	for name, fallback := range critical {
		value := v.text(name)
		if _, kind, _ := lookup(Server, name); kind == list {
			value = strings.Join(v.split(name), ",")
		}
		s.Critical[name] = cmp.Or(value, fallback)
	}
	if _, err := s.Critical.firstRange("cluster-cidr"); err != nil {
		return err
	}
	services, err := s.Critical.firstRange("service-cidr")
	if err != nil {
		return err
	}
	s.APIServiceIP = services.Addr().Next()
	if s.Critical["cluster-dns"] == "" {
		dns := services.Addr()
		for range 10 {
			dns = dns.Next()
		}
		s.Critical["cluster-dns"] = dns.String()
	}
	for address := range strings.SplitSeq(s.Critical["cluster-dns"], ",") {
		if _, err := netip.ParseAddr(address); err != nil {
			return fmt.Errorf("invalid cluster-dns address %s", address)
		}
	}
	return nil
}

func (c Critical) firstRange(name string) (netip.Prefix, error) {
	first, _, _ := strings.Cut(c[name], ",")
	prefix, err := netip.ParsePrefix(first)
	if err != nil {
		return prefix, fmt.Errorf("invalid %s %s: %w", name, first, err)
	}
	return prefix.Masked(), nil
}

func (v values) secret(name string) (string, error) {
	path := v.text(name + "-file")
	if path == "" {
		return v.text(name), nil
	}
	data, err := os.ReadFile(path)
	return strings.TrimSpace(string(data)), err
}

func nodeIP(configured []string) (netip.Addr, error) {
	if len(configured) > 0 {
		ip, err := netip.ParseAddr(configured[0])
		if err != nil {
			return ip, fmt.Errorf("invalid node-ip: %w", err)
		}
		return ip, nil
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return netip.Addr{}, err
	}
	for _, address := range addresses {
		if p, err := netip.ParsePrefix(address.String()); err == nil && p.Addr().Is4() && p.Addr().IsGlobalUnicast() {
			return p.Addr(), nil
		}
	}
	return netip.Addr{}, errors.New("unable to select an IP from default routes")
}
