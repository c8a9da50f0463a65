// Package server is `k3s server`: etcd, the control plane, the supervisor on 6443, and a node of its own.
package server

import (
	"context"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/agent"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/datastore"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

type server struct {
	*config.Settings
	group *host.Group

	mode      datastore.Mode
	peer      *kube.Client // the server named by `server`, if it answered
	passwords map[string]string
	serverCA  *pki.CA
	clientCA  *pki.CA
	etcdCA    *pki.CA
	etcd      *datastore.Etcd
	api       *kube.Client
	apiReady  atomic.Bool

	describedAt  time.Time // when this server's Node was last seen to be in order
	snapshotting sync.Mutex
}

// Run starts a server, and returns once systemd has been told that it is up.
func Run(g *host.Group, settings *config.Settings) error {
	s := &server{Settings: settings, group: g}
	if s.ClusterReset {
		return s.reset()
	}
	if err := inTurn(
		s.bootstrap,
		s.ensureCredentials,
		s.issueCertificates,
		s.writeTokens,
		s.writeKubeconfigs,
		s.connect,
		s.listen,
		s.startEtcd,
		s.startAPIServer,
		s.registerVersionHook,
		s.startControllers,
		s.finishReset,
	); err != nil {
		return err
	}
	s.apiReady.Store(true)
	s.watchNodes()
	s.scheduleSnapshots()
	g.Go(s.deployLocalStorage)
	// As in k3s, readiness waits neither for this server's Node nor for a CNI.
	g.Go(func() error {
		return agent.RunNode(g, settings, "https://"+config.SupervisorAddress, s.agentToken().String())
	})
	log.Print("k3s is up and running")
	return host.NotifyReady(g)
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) connect() error {
	apiTLS, err := pki.TLSConfig(s.serverCA.Bundle, s.ServerPath("tls/client-supervisor"))
	if err != nil {
		return err
	}
	s.api = kube.NewClient("https://"+config.APIAddress, apiTLS)
	etcdTLS, err := pki.TLSConfig(s.etcdCA.Bundle, s.ServerPath("tls/etcd/client"))
	if err != nil {
		return err
	}
	s.etcd, err = datastore.New(s.Settings, s.mode, etcdTLS)
	return err
}

func (s *server) startEtcd() error {
	if err := s.etcd.Start(s.group, s.mode, s.peer); err != nil {
		return err
	}
	s.group.Every(host.Pace(250*time.Millisecond, 2*time.Second), "manage etcd learners", func() error { return s.etcd.ManageLearners(s.group) })
	data, err := s.bootstrapFromDisk()
	if err != nil {
		return err
	}
	return s.await("to save bootstrap data", func(ctx context.Context) error {
		return s.etcd.SaveBootstrap(ctx, s.serverToken().Password, data)
	})
}

func (s *server) await(what string, try func(context.Context) error) error {
	if err := host.Await(s.group, host.Pace(100*time.Millisecond, 2*time.Second), what, func() error { return try(s.group) }); err != nil {
		return fmt.Errorf("start server: %w", err)
	}
	return nil
}
