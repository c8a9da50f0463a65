package server

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/datastore"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/snapshot"
)

const resetFlag = "db/reset-flag"

// reset is `k3s server --cluster-reset`. As in k3s, a wrong token shows only once the data has been replaced.
func (s *server) reset() error {
	if err := inTurn(
		s.checkReset,
		s.ensureCredentials,
		s.issueCertificates,
		s.connect,
		s.listen, // fails beside a running server
		s.restore,
		func() error { return host.WriteFile(s.ServerPath(resetFlag), nil, 0o600) },
		func() error { return s.etcd.Reset(s.group) },
		s.bootstrapAfterReset,
		s.ensureCredentials,
		s.issueCertificates,
		s.writeTokens,
	); err != nil {
		return err
	}
	log.Print("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. " +
		"Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes")
	return host.ErrFinished
}

func (s *server) checkReset() error {
	switch flag, tokenFile := s.ServerPath(resetFlag), s.ServerPath("token"); {
	case s.RestorePath == "" && host.Exists(flag):
		return fmt.Errorf("cluster-reset was successfully performed, please remove the cluster-reset flag and start k3s normally, "+
			"if you need to perform another cluster reset, you must first manually delete the %s file", flag)
	case s.RestorePath != "" && s.Token == "" && !host.Exists(tokenFile):
		return fmt.Errorf("%s does not exist, please pass --token to complete the restoration", tokenFile)
	default:
		return nil
	}
}

func (s *server) restore() error {
	path := s.RestorePath
	if path == "" {
		return nil
	}
	// With S3 on, k3s takes even an absolute path for the name of an object.
	if s.Snapshots.S3 {
		return snapshot.ErrNoS3
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("etcd: snapshot path does not exist: %s", path)
	case info.IsDir():
		return fmt.Errorf("etcd: snapshot path must be a file, not a directory: %s", path)
	case strings.HasSuffix(path, snapshot.Zip):
		if path, err = snapshot.Decompress(path); err != nil {
			return err
		}
	}
	return s.etcd.Restore(path)
}

// bootstrapAfterReset takes the cluster's files from etcd, however new the ones on disk are.
func (s *server) bootstrapAfterReset() error {
	data, err := datastore.ReadBootstrap(s.Settings, s.serverToken().Password)
	if err != nil || data == nil {
		return err
	}
	backup := s.ServerPath(fmt.Sprintf("tls-%d", time.Now().Unix()))
	log.Printf("Cluster reset: backing up certificates directory to %s", backup)
	if err := errors.Join(os.MkdirAll(backup, 0o700), os.CopyFS(backup, os.DirFS(s.ServerPath("tls")))); err != nil {
		return err
	}
	return s.reconcile(data)
}

// finishReset forgets this node's password at the first start after a reset: the data may know another.
func (s *server) finishReset() error {
	if !host.Exists(s.ServerPath(resetFlag)) {
		return nil
	}
	if err := s.await("to delete the old node password", func(ctx context.Context) error {
		if err := s.api.Delete(ctx, secretsPath+"/"+passwordSecret(s.NodeName)); !kube.HasStatus(err, http.StatusNotFound) {
			return err
		}
		return nil
	}); err != nil {
		return err
	}
	return os.Remove(s.ServerPath(resetFlag))
}
