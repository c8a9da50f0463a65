package server

import (
	"context"
	"slices"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/datastore"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

func (s *server) tlsFlag(flag, file string) string {
	return "--" + flag + "=" + s.ServerPath("tls/"+file)
}

func (s *server) startAPIServer() error {
	issuer := "https://kubernetes.default.svc." + s.Critical["cluster-domain"]
	args := []string{
		"--bind-address=127.0.0.1", "--secure-port=6444", "--advertise-address=" + s.AdvertiseAddress,
		// Unpatched, it would publish its loopback port as the cluster's endpoint.
		"--endpoint-reconciler-type=none",
		"--anonymous-auth=false", "--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--allow-privileged=true", "--profiling=false",
		"--service-cluster-ip-range=" + s.Critical["service-cidr"], "--service-node-port-range=" + s.NodePortRange,
		"--service-account-issuer=" + issuer, "--api-audiences=" + issuer + ",k3s",
		s.tlsFlag("service-account-key-file", "service.key"), s.tlsFlag("service-account-signing-key-file", "service.key"),
		s.tlsFlag("tls-cert-file", "serving-kube-apiserver.crt"), s.tlsFlag("tls-private-key-file", "serving-kube-apiserver.key"),
		s.tlsFlag("client-ca-file", "client-ca.crt"),
		"--etcd-servers=" + datastore.LocalURL, s.tlsFlag("etcd-cafile", "etcd/server-ca.crt"),
		s.tlsFlag("etcd-certfile", "etcd/client.crt"), s.tlsFlag("etcd-keyfile", "etcd/client.key"),
		"--kubelet-preferred-address-types=InternalIP", s.tlsFlag("kubelet-certificate-authority", "server-ca.crt"),
		s.tlsFlag("kubelet-client-certificate", "client-kube-apiserver.crt"), s.tlsFlag("kubelet-client-key", "client-kube-apiserver.key"),
		s.tlsFlag("requestheader-client-ca-file", "request-header-ca.crt"), "--requestheader-allowed-names=" + authProxyName,
		"--requestheader-username-headers=" + userHeader, "--requestheader-group-headers=" + groupHeader,
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		s.tlsFlag("proxy-client-cert-file", "client-auth-proxy.crt"), s.tlsFlag("proxy-client-key-file", "client-auth-proxy.key"),
	}
	if s.encrypts() {
		args = append(args, "--encryption-provider-config="+s.ServerPath(encryptionFile))
	}
	if !host.InContainer() {
		args = append(args, emulatedAPIServerArgs...)
	}
	s.group.Spawn(host.Part("kube-apiserver"), slices.Concat(args, config.Flags(s.APIServerArgs))...)
	return s.await("for the API server", func(ctx context.Context) error {
		_, err := s.api.Raw(ctx, "/readyz")
		return err
	})
}

func (s *server) startControllers() error {
	// Longer than k3s's 15 s, since losing the lease ends the server and the lab's guests share two cores.
	common := []string{"--leader-elect-lease-duration=60s", "--leader-elect-renew-deadline=50s", "--leader-elect-retry-period=8s"}
	controllerArgs, schedulerArgs := emulatedControllerArgs, emulatedSchedulerArgs
	if host.InContainer() {
		controllerArgs, schedulerArgs = nil, nil
		common = []string{"--leader-elect-lease-duration=25s", "--leader-elect-renew-deadline=20s", "--leader-elect-retry-period=3s"}
	}
	common = append(common, "--secure-port=0", "--profiling=false")

	s.group.Spawn(host.Part("kube-controller-manager"), slices.Concat(common, controllerArgs, []string{
		"--kubeconfig=" + s.ServerPath("cred/controller.kubeconfig"),
		"--allocate-node-cidrs=true", "--cluster-cidr=" + s.Critical["cluster-cidr"],
		"--service-cluster-ip-range=" + s.Critical["service-cidr"],
		s.tlsFlag("root-ca-file", "server-ca.crt"), s.tlsFlag("service-account-private-key-file", "service.key"),
	}, config.Flags(s.ControllerArgs))...)
	s.group.Spawn(host.Part("kube-scheduler"), slices.Concat(common, schedulerArgs, []string{
		"--kubeconfig=" + s.ServerPath("cred/scheduler.kubeconfig"),
	}, config.Flags(s.SchedulerArgs))...)
	return nil
}
