package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"path/filepath"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/snapshot"
)

const snapshotLimit = 2 * time.Minute

func (s *server) serveSnapshots(w http.ResponseWriter, r *http.Request) {
	var request snapshot.Request
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		sendError(w, http.StatusBadRequest, err)
		return
	}
	// k3s looks for the bucket first, so not even a local snapshot is made.
	if request.S3 {
		sendError(w, http.StatusBadRequest, snapshot.ErrNoS3)
		return
	}
	files, err := s.answerSnapshots(r.Context(), request)
	if err != nil {
		log.Printf("Error in etcd-snapshot handler: %v", err)
		sendError(w, http.StatusInternalServerError, err)
		return
	}
	sendJSON(w, http.StatusOK, files)
}

func (s *server) answerSnapshots(ctx context.Context, request snapshot.Request) ([]snapshot.File, error) {
	if !request.Save {
		dir, err := snapshot.Folder(s.Settings, request.Dir)
		if err != nil {
			return nil, err
		}
		return snapshot.List(dir)
	}
	if !request.CompressSet {
		request.Compress = s.Snapshots.Compress
	}
	path, err := s.saveSnapshot(ctx, request.Snapshots)
	return []snapshot.File{{Path: path}}, err
}

func (s *server) saveSnapshot(ctx context.Context, how config.Snapshots) (string, error) {
	if !s.snapshotting.TryLock() {
		return "", errors.New("snapshot save already in progress")
	}
	defer s.snapshotting.Unlock()
	dir, err := snapshot.Folder(s.Settings, how.Dir)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, snapshotLimit)
	defer cancel()
	path := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", how.Name, s.NodeName, time.Now().Round(time.Second).Unix()))
	log.Printf("Saving etcd snapshot to %s", path)
	if err := s.etcd.Snapshot(ctx, path); err != nil {
		return "", fmt.Errorf("failed to take etcd snapshot: %w", err)
	}
	if how.Compress {
		if err := snapshot.Compress(path); err != nil {
			return "", fmt.Errorf("failed to compress snapshot: %w", err)
		}
		path += snapshot.Zip
	}
	return path, snapshot.Prune(dir, how.Name, how.Retention)
}

// scheduleSnapshots lets the server run on with a schedule that it can't read, as k3s does.
func (s *server) scheduleSnapshots() {
	if s.SnapshotCron == "" {
		return
	}
	schedule, err := cron.ParseStandard(s.SnapshotCron)
	if err != nil {
		log.Printf("No snapshots will be taken: etcd-snapshot-schedule-cron: %v", err)
		return
	}
	s.group.Go(func() error {
		for {
			next := schedule.Next(time.Now())
			if next.IsZero() || !host.Sleep(s.group, time.Until(next)) {
				return nil
			}
			if _, err := s.saveSnapshot(s.group, s.Snapshots); err != nil {
				log.Printf("Failed to take scheduled snapshot: %v", err)
			} else if s.Snapshots.S3 {
				log.Printf("Failed to upload scheduled snapshot: %v", snapshot.ErrNoS3)
			}
		}
	})
}
