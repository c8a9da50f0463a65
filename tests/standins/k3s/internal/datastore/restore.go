package datastore

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	save "go.etcd.io/etcd/client/v3/snapshot"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

// Snapshot writes this member's data to a file.
func (e *Etcd) Snapshot(ctx context.Context, path string) error {
	_, err := save.SaveWithVersion(ctx, zap.NewNop(), clientv3.Config{Endpoints: []string{LocalURL}, TLS: e.tls, Logger: zap.NewNop()}, path)
	return err
}

// Restore replaces a stopped member's data. As in k3s, the old data is moved before the snapshot is checked,
// and the revision goes back to the snapshot's.
func (e *Etcd) Restore(path string) error {
	dir := dataDir(e.settings)
	old := fmt.Sprintf("%s-old-%d", dir, time.Now().Unix())
	if err := os.Rename(dir, old); err != nil {
		return err
	}
	log.Printf("Pre-restore etcd database moved to %s", old)
	return snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath:   path,
		Name:           e.Self.Name,
		OutputDataDir:  dir,
		PeerURLs:       e.Self.PeerURLs,
		InitialCluster: e.Self.Name + "=" + e.Self.PeerURLs[0],
	})
}

// Reset makes this the only member, under a new name and at its present address, and leaves it stopped.
func (e *Etcd) Reset(ctx context.Context) error {
	e.Self.Name = newName(e.settings)
	if err := host.WriteFile(nameFile(e.settings), []byte(e.Self.Name), 0o600); err != nil {
		return err
	}
	cfg := e.config()
	cfg.ForceNewCluster = true
	cfg.LogLevel = "panic" // a clean close logs errors, which would bury a real one
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return fmt.Errorf("start etcd: %w", err)
	}
	defer server.Close()
	e.server = server
	return host.Await(ctx, time.Second, "for etcd", func() error {
		ctx, cancel := context.WithTimeout(ctx, requestLimit)
		defer cancel()
		if _, err := e.client.MemberUpdate(ctx, uint64(server.Server.MemberID()), e.Self.PeerURLs); err != nil {
			return err
		}
		return e.checkMembership(ctx)
	})
}
