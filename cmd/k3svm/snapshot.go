package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

func newSnapshot() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save an encrypted snapshot of a cluster to this computer",
		Long: "Saves etcd's data with the cluster's tokens and CAs: all that `k3svm restore` needs, even if the stack's state is lost.\n" +
			"The passphrase is asked for, or read from " + backup.PassphraseEnv + ". Persistent volumes are not included.",
		Example: "  k3svm snapshot\n  k3svm snapshot --cluster prod /backups/prod.k3svm.age",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			passphrase, err := snapshotPassphrase(cmd, true)
			if err != nil {
				return err
			}
			stored, err := t.read(cmd)
			if err != nil {
				return err
			}
			cluster, err := stored.ControlPlane(t.cluster)
			if err != nil {
				return err
			}
			contents := describe(cluster, time.Now())
			var snapshot bytes.Buffer
			if contents.K3sVersion, err = lifecycle.NewControlPlane(cluster).Snapshot(cmd.Context(), &snapshot); err != nil {
				return err
			}
			path := append(args, contents.Cluster+contents.Taken.Format("-20060102-150405")+".k3svm.age")[0]
			if err := writeSnapshot(path, passphrase, contents, snapshot.Bytes()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
			return err
		},
	}
	t.addFlags(cmd)
	t.addClusterFlag(cmd)
	return cmd
}

// writeSnapshot never writes over a file, which may be the last good snapshot.
func writeSnapshot(path string, passphrase secret.Text, contents backup.Contents, snapshot []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(backup.Write(file, passphrase, contents, snapshot), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// describe gathers from the stack's state what goes into a snapshot file.
func describe(cluster resources.ControlPlaneArgs, taken time.Time) backup.Contents {
	return backup.Contents{
		Cluster: cluster.Cluster, Taken: taken.UTC().Truncate(time.Second), K3sVersion: cluster.K3s.Version,
		Identity: pki.Cluster{Token: cluster.Token, AgentToken: cluster.AgentToken, TLSFiles: cluster.TLSFiles},
	}
}
