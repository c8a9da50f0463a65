package server

import (
	"errors"
	"io/fs"
	"log"
	"os"
	"strconv"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

const authProxyName = "system:auth-proxy"

// issueCertificates keeps the CAs that it finds and renews the leaves that are due. It runs only at start-up.
func (s *server) issueCertificates() error {
	var requestCA, peerCA *pki.CA
	for _, ca := range []struct {
		into       **pki.CA
		file, name string
	}{
		{&s.serverCA, "server-ca", "k3s-server"},
		{&s.clientCA, "client-ca", "k3s-client"},
		{&requestCA, "request-header-ca", "k3s-request-header"},
		{&s.etcdCA, "etcd/server-ca", "etcd-server"},
		{&peerCA, "etcd/peer-ca", "etcd-peer"},
	} {
		var err error
		if *ca.into, err = pki.EnsureCA(s.ServerPath("tls/"+ca.file), ca.name); err != nil {
			return err
		}
	}
	master := func(name string) pki.Subject {
		return pki.Subject{Name: name, Groups: []string{"system:masters"}, Client: true}
	}
	for _, leaf := range []struct {
		ca      *pki.CA
		file    string
		subject pki.Subject
	}{
		{s.clientCA, "client-admin", master("system:admin")},
		{s.clientCA, "client-supervisor", master("system:k3s-supervisor")},
		{s.clientCA, "client-kube-apiserver", master("system:apiserver")},
		// One identity for all controllers spares an emulated CPU forty service account tokens.
		{s.clientCA, "client-controller", master("system:kube-controller-manager")},
		{s.clientCA, "client-scheduler", pki.Subject{Name: "system:kube-scheduler", Client: true}},
		{s.serverCA, "serving-kube-apiserver", pki.Subject{Name: "kube-apiserver", SANs: s.SANs}},
		{requestCA, "client-auth-proxy", pki.Subject{Name: authProxyName, Client: true}},
		{s.etcdCA, "etcd/client", pki.Subject{Name: "etcd-client", Client: true}},
		{s.etcdCA, "etcd/server-client", pki.Subject{Name: "etcd-server", SANs: s.SANs, Client: true}},
		{peerCA, "etcd/peer-server-client", pki.Subject{Name: "etcd-peer", SANs: s.SANs, Client: true}},
	} {
		if err := leaf.ca.EnsureLeaf(s.ServerPath("tls/"+leaf.file), leaf.subject); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) writeKubeconfigs() error {
	mode, err := strconv.ParseUint(s.KubeconfigMode, 8, 32)
	if err != nil {
		log.Printf("Failed to set %s to mode %s: %v", s.Kubeconfig, s.KubeconfigMode, err)
		mode = 0o600
	}
	return errors.Join(
		s.writeKubeconfig(s.Kubeconfig, config.SupervisorAddress, "client-admin", fs.FileMode(mode)),
		s.writeKubeconfig(s.ServerPath("cred/controller.kubeconfig"), config.APIAddress, "client-controller", 0o600),
		s.writeKubeconfig(s.ServerPath("cred/scheduler.kubeconfig"), config.APIAddress, "client-scheduler", 0o600),
	)
}

func (s *server) writeKubeconfig(path, address, leaf string, mode fs.FileMode) error {
	cert, certErr := os.ReadFile(s.ServerPath("tls/" + leaf + ".crt"))
	key, keyErr := os.ReadFile(s.ServerPath("tls/" + leaf + ".key"))
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	return host.WriteFile(path, kube.Kubeconfig(address, s.serverCA.Bundle, cert, key), mode)
}
