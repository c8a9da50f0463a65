package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/agent"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/datastore"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/token"
)

const (
	bootstrapPath = "/v1-k3s/server-bootstrap"
	clockSkew     = 3 * time.Second
)

// sharedFiles are the same on every server of a cluster.
var sharedFiles = []string{
	"tls/server-ca.crt", "tls/server-ca.key", "tls/client-ca.crt", "tls/client-ca.key",
	"tls/request-header-ca.crt", "tls/request-header-ca.key", "tls/service.key",
	"tls/etcd/server-ca.crt", "tls/etcd/server-ca.key", "tls/etcd/peer-ca.crt", "tls/etcd/peer-ca.key",
	passwdFile, encryptionFile,
}

type sharedFile struct {
	Timestamp time.Time
	Content   []byte
}

// bootstrap settles how this server starts, and brings the cluster's shared files to its disk.
func (s *server) bootstrap() error {
	var err error
	if s.Token != "" {
		if _, err = token.Parse(s.Token); err != nil {
			return err
		}
	}
	if s.mode, err = datastore.Decide(s.Settings); err != nil {
		return err
	}
	var data []byte
	switch s.mode {
	case datastore.Found:
	case datastore.Resume:
		data, err = s.bootstrapAsMember()
	case datastore.Join, datastore.Rejoin:
		data, err = s.bootstrapFromPeer()
	}
	if err != nil || data == nil {
		return err
	}
	return s.reconcile(data)
}

// bootstrapAsMember tolerates a dead `server`, or no cluster could start from cold.
func (s *server) bootstrapAsMember() ([]byte, error) {
	if s.ServerURL != "" {
		data, err := s.bootstrapFromPeer()
		if err == nil {
			return data, nil
		}
		log.Printf("Unable to reconcile with remote datastore: %v", err)
	}
	stored, _ := os.ReadFile(s.ServerPath("token")) // only a fallback
	t, err := token.Parse(cmp.Or(s.Token, strings.TrimSpace(string(stored))))
	if err != nil {
		return nil, err
	}
	return datastore.ReadBootstrap(s.Settings, t.Password)
}

func (s *server) bootstrapFromPeer() ([]byte, error) {
	var err error
	if s.peer, err = token.Connect(s.group, s.ServerURL, s.Token, token.ServerUser); err != nil {
		return nil, fmt.Errorf("failed to validate token: %w", err)
	}
	// k3s compares only at joining, so a member whose settings are edited later is not stopped.
	if s.mode == datastore.Join {
		if err := s.compareConfig(); err != nil {
			return nil, fmt.Errorf("failed to validate server configuration: %w", err)
		}
	}
	return s.peer.Raw(s.group, bootstrapPath)
}

func (s *server) compareConfig() error {
	peer, err := token.Connect(s.group, s.ServerURL, cmp.Or(s.AgentToken, s.Token), token.NodeUser)
	if err != nil {
		return err
	}
	defer peer.Close()
	var theirs agent.ClusterConfig
	if err := peer.Get(s.group, agent.ConfigPath, &theirs); err != nil {
		// So a wrong agent-token gets a server past the comparison, as it does in k3s.
		log.Printf("Skipping cluster configuration validation: %v", err)
		return nil
	}
	mismatches := s.Critical.Mismatches(theirs.Critical)
	for _, name := range mismatches {
		log.Printf("critical configuration mismatched: %s", name)
	}
	if len(mismatches) > 0 {
		return errors.New("critical configuration value mismatch between servers")
	}
	return nil
}

// reconcile writes the cluster's files, but refuses to overwrite a newer one on a server that has run before,
// unless it is being reset.
func (s *server) reconcile(data []byte) error {
	var files map[string]sharedFile
	if err := json.Unmarshal(data, &files); err != nil {
		return fmt.Errorf("read bootstrap data: %w", err)
	}
	guarded := !s.ClusterReset && host.Exists(s.ServerPath(passwdFile)) && host.Exists(s.ServerPath("tls/etcd"))
	var stale, newer []string
	for _, name := range sharedFiles {
		theirs, shared := files[name]
		ours, err := readShared(s.ServerPath(name))
		switch {
		case !shared || bytes.Equal(ours.Content, theirs.Content):
		case err == nil && guarded && ours.Timestamp.Sub(theirs.Timestamp) >= clockSkew:
			newer = append(newer, s.ServerPath(name))
		default:
			stale = append(stale, name)
		}
	}
	if len(newer) > 0 {
		return fmt.Errorf("%s newer than datastore and could cause a cluster outage. Remove the file(s) from disk and restart to be recreated from datastore",
			strings.Join(newer, ", "))
	}
	for _, name := range stale {
		path, file := s.ServerPath(name), files[name]
		if err := errors.Join(host.WriteFile(path, file.Content, 0o600), os.Chtimes(path, file.Timestamp, file.Timestamp)); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) bootstrapFromDisk() ([]byte, error) {
	files := map[string]sharedFile{}
	for _, name := range sharedFiles {
		file, err := readShared(s.ServerPath(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		files[name] = file
	}
	return json.Marshal(files)
}

func readShared(path string) (sharedFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return sharedFile{}, err
	}
	content, err := os.ReadFile(path)
	return sharedFile{Timestamp: info.ModTime(), Content: content}, err
}
