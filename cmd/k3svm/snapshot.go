package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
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
			s, err := t.open(cmd, nil)
			if err != nil {
				return err
			}
			state, err := s.read(cmd.Context())
			if err != nil {
				return err
			}
			cluster, err := state.cluster(t.cluster)
			if err != nil {
				return err
			}
			contents := backup.Contents{
				Cluster: cluster.Cluster, Taken: time.Now().UTC().Truncate(time.Second),
				Identity: pki.Cluster{Token: cluster.Token, AgentToken: cluster.AgentToken, TLSFiles: cluster.TLSFiles},
			}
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

func newRestore() *cobra.Command {
	var t target
	var c consent
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring a cluster back from a snapshot file",
		Long: "Builds the machines that are missing, restores the snapshot on the first server, and joins the other nodes to it.\n" +
			"It works after a lost quorum, on new machines, and in a new stack whose config names the same cluster.",
		Example: "  k3svm restore prod-20270102-120000.k3svm.age",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			passphrase, err := snapshotPassphrase(cmd, false)
			if err != nil {
				return err
			}
			path, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			contents, _, err := backup.Read(path, passphrase)
			if err != nil {
				return err
			}
			s, err := t.open(cmd, map[string]string{backup.FileEnv: path, backup.PassphraseEnv: string(passphrase)})
			if err != nil {
				return err
			}
			if err := checkRestorable(cmd, s, contents); err != nil {
				return err
			}
			what := fmt.Sprintf("This takes cluster %s back to %s. All that it has stored in etcd since then is lost.", contents.Cluster, contents.Taken.Local().Format(time.RFC1123))
			if err := c.ask(cmd, what); err != nil {
				return err
			}
			return s.up(cmd.Context(), optup.Refresh())
		},
	}
	t.addFlags(cmd)
	c.addFlag(cmd)
	return cmd
}

func checkRestorable(cmd *cobra.Command, s stack, contents backup.Contents) error {
	values, err := s.GetAllConfig(cmd.Context())
	if err != nil {
		return err
	}
	config := map[string]string{}
	for key, value := range values {
		config[key] = value.Value
	}
	p, err := plan.Load(config)
	if err != nil {
		return err
	}
	cluster, declared := p.Clusters[contents.Cluster]
	if !declared {
		return fmt.Errorf("the snapshot is of cluster %s, which the stack's config doesn't declare", contents.Cluster)
	}
	return plan.CheckUpgrade(cluster.Path().Key("k3s", "version"), []plan.Version{contents.K3sVersion}, cluster.K3s.Version).Err()
}
