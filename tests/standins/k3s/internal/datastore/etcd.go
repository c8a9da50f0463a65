package datastore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

// LocalURL is where this server's own programs reach etcd.
const LocalURL = "https://127.0.0.1:2379"

// Etcd is this server's member.
type Etcd struct {
	// Self has the member's name and URLs.
	Self Member

	settings *config.Settings
	tls      *tls.Config
	client   *clientv3.Client
	server   *embed.Etcd
	learners map[uint64]time.Time // when each was first seen
}

// New names the member, after setting aside the data of one that was removed.
func New(s *config.Settings, mode Mode, clientTLS *tls.Config) (*Etcd, error) {
	if mode == Rejoin {
		log.Print("tombstone file has been detected, removing data dir to rejoin the cluster")
		if err := os.Rename(dataDir(s), fmt.Sprintf("%s-backup-%d", dataDir(s), time.Now().Unix())); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dataDir(s), 0o700); err != nil {
		return nil, err
	}
	name, err := host.Remember(nameFile(s), newName(s))
	if err != nil {
		return nil, err
	}
	e := &Etcd{settings: s, tls: clientTLS, learners: map[uint64]time.Time{}, Self: Member{
		Name:       name,
		PeerURLs:   []string{"https://" + net.JoinHostPort(s.NodeIP.String(), "2380")},
		ClientURLs: []string{"https://" + net.JoinHostPort(s.NodeIP.String(), "2379")},
	}}
	e.client, err = e.dial(LocalURL)
	return e, err
}

func newName(s *config.Settings) string { return s.NodeName + "-" + host.RandomHex(4) }

func (e *Etcd) dial(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: e.tls, Logger: zap.NewNop()})
}

// Start runs the member and returns once it votes in a cluster that has quorum.
// A joiner needs peer, the server that it joins through.
func (e *Etcd) Start(g *host.Group, mode Mode, peer *kube.Client) error {
	cfg := e.config()
	if mode == Join || mode == Rejoin {
		cluster, err := e.join(g, peer)
		if err != nil {
			return fmt.Errorf("etcd cluster join failed: %w", err)
		}
		cfg.InitialCluster, cfg.ClusterState = strings.Join(cluster, ","), embed.ClusterStateFlagExisting
	}
	log.Printf("Starting etcd as %s: %s", e.Self.Name, mode)

	var removed atomic.Bool
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(newLogger(&removed))
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	e.server = server
	g.Go(func() error {
		select {
		case <-g.Done():
			server.Server.Stop() // hands leadership on
			return nil
		case <-server.Server.StopNotify():
		}
		if !removed.Load() {
			return errors.New("etcd stopped")
		}
		return errors.Join(errors.New("this node has been removed from the cluster - please restart k3s to rejoin the cluster"),
			host.WriteFile(tombstone(e.settings), nil, 0o600))
	})
	e.electAlone(g)
	return host.Await(g, host.Pace(100*time.Millisecond, time.Second), "for etcd", func() error { return e.checkMembership(g) })
}

// electAlone spares a cluster's only member the election timeout.
func (e *Etcd) electAlone(ctx context.Context) {
	server := e.server.Server
	self := uint64(server.MemberID())
	for range 20 {
		if server.Leader() != 0 || len(server.Cluster().Members()) > 1 {
			return
		}
		// Raft ignores this until it has applied its log. The timeout still follows.
		_ = server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &self, To: &self})
		host.Sleep(ctx, 50*time.Millisecond)
	}
}

// newLogger also notices this member's removal, which etcd tells an embedder in no other way.
func newLogger(removed *atomic.Bool) *zap.Logger {
	encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
	core := zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.WarnLevel)
	return zap.New(zapcore.NewSamplerWithOptions(core, 10*time.Second, 2, 0), zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Message == "data-dir used by this member must be removed" {
			removed.Store(true)
		}
		return nil
	}))
}

func (e *Etcd) config() *embed.Config {
	cfg := embed.NewConfig()
	cfg.Name, cfg.Dir = e.Self.Name, dataDir(e.settings)
	cfg.InitialCluster = e.Self.Name + "=" + e.Self.PeerURLs[0]
	cfg.AdvertisePeerUrls = urls(e.Self.PeerURLs[0])
	cfg.AdvertiseClientUrls = urls(e.Self.ClientURLs[0])
	cfg.ListenPeerUrls = urls(e.Self.PeerURLs[0], "https://127.0.0.1:2380")
	cfg.ListenClientUrls = urls(e.Self.ClientURLs[0], LocalURL)
	cfg.ListenClientHttpUrls = urls("https://127.0.0.1:2382")
	cfg.ListenMetricsUrls = urls("http://127.0.0.1:2381")
	if e.settings.ExposeMetrics {
		cfg.ListenMetricsUrls = urls("http://127.0.0.1:2381", "http://"+net.JoinHostPort(e.Self.address(), "2381"))
	}
	cfg.ClientTLSInfo = e.tlsInfo("server-client", "server-ca")
	cfg.PeerTLSInfo = e.tlsInfo("peer-server-client", "peer-ca")
	cfg.TickMs, cfg.ElectionMs = 500, 5000
	cfg.EnableGRPCGateway = false
	cfg.WatchProgressNotifyInterval = 5 * time.Second
	cfg.BackendBatchInterval = host.Pace(100*time.Millisecond, 2*time.Second)
	// On an emulated CPU every request is slow, and saying so makes it slower.
	cfg.WarningApplyDuration, cfg.WarningUnaryRequestDuration = 5*time.Second, 5*time.Second
	return cfg
}

func (e *Etcd) tlsInfo(leaf, ca string) transport.TLSInfo {
	return transport.TLSInfo{
		CertFile:       e.settings.ServerPath("tls/etcd/" + leaf + ".crt"),
		KeyFile:        e.settings.ServerPath("tls/etcd/" + leaf + ".key"),
		TrustedCAFile:  e.settings.ServerPath("tls/etcd/" + ca + ".crt"),
		ClientCertAuth: true,
	}
}

func urls(texts ...string) []url.URL { return types.MustNewURLs(texts) }
