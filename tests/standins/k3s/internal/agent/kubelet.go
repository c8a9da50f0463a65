package agent

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

// ReleaseMark comes before the k3s release in the version that the kubelet reports. A kubelet lets only
// the suffix of its version be changed; the server cuts off the rest.
const ReleaseMark = "-stand-in."

// Images are never collected, since none could be pulled again.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: %q}}
tlsCertFile: %q
tlsPrivateKeyFile: %q
clusterDNS: [%s]
clusterDomain: %q
containerRuntimeEndpoint: unix://%s
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {imagefs.available: 5%%, nodefs.available: 5%%}
`

const emulatedKubeletConfig = `syncFrequency: 5m
fileCheckFrequency: 5m
cpuManagerReconcilePeriod: 5m
volumeStatsAggPeriod: 10m
`

// startKubelet passes labels and taints as k3s does, so the real kubelet refuses the ones that it should.
func startKubelet(g *host.Group, s *config.Settings, cluster ClusterConfig, credentials Credentials) error {
	settings := fmt.Appendf(nil, kubeletConfig,
		s.AgentPath("client-ca.crt"), s.AgentPath("serving-kubelet.crt"), s.AgentPath("serving-kubelet.key"),
		cluster.Critical["cluster-dns"], cluster.Critical["cluster-domain"], ContainerdSocket)
	if !host.InContainer() {
		settings = append(settings, emulatedKubeletConfig...)
	}
	kubeconfig := kube.Kubeconfig(config.APIAddress, cluster.ServerCA, credentials.Client.Cert, credentials.Client.Key)
	if err := errors.Join(
		host.WriteFile(s.AgentPath("server-ca.crt"), cluster.ServerCA, 0o600),
		host.WriteFile(s.AgentPath("client-ca.crt"), cluster.ClientCA, 0o600),
		credentials.Client.Write(s.AgentPath("client-kubelet")),
		credentials.Serving.Write(s.AgentPath("serving-kubelet")),
		host.WriteFile(s.AgentPath("kubelet.kubeconfig"), kubeconfig, 0o600),
		host.WriteFile(s.AgentPath("etc/kubelet.yaml"), settings, 0o600),
	); err != nil {
		return err
	}
	banner, err := exec.CommandContext(g, host.Part("kubelet"), "--version").Output()
	if err != nil {
		return fmt.Errorf("kubelet --version: %w", err)
	}
	args := []string{
		"--config=" + s.AgentPath("etc/kubelet.yaml"),
		"--kubeconfig=" + s.AgentPath("kubelet.kubeconfig"),
		"--hostname-override=" + s.NodeName,
		"--node-ip=" + s.NodeIP.String(),
		"--node-labels=" + strings.Join(s.Labels, ","),
		"--version=" + string(regexp.MustCompile(`v\d+\.\d+\.\d+`).Find(banner)) + ReleaseMark + s.Version,
	}
	if !host.InContainer() {
		args = append(args, "--housekeeping-interval=1m", "--feature-gates=DynamicResourceAllocation=false")
	}
	if len(s.Taints) > 0 {
		args = append(args, "--register-with-taints="+strings.Join(s.Taints, ","))
	}
	g.Spawn(host.Part("kubelet"), slices.Concat(args, config.Flags(s.KubeletArgs))...)
	return nil
}

func kubeletTLS(s *config.Settings) (*tls.Config, error) {
	bundle, err := os.ReadFile(s.AgentPath("server-ca.crt"))
	if err != nil {
		return nil, err
	}
	return pki.TLSConfig(bundle, s.AgentPath("client-kubelet"))
}
