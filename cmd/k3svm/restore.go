package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/state"
)

type restoreCommand struct {
	target
	consent
	fromK3s bool
}

func newRestore() *cobra.Command {
	var r restoreCommand
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring a cluster back from a snapshot",
		Long: "Builds the machines that are missing, restores the snapshot on the first server, and joins the other nodes to it.\n" +
			"It works after a lost quorum, on new machines, and in a new stack whose config names the same cluster.",
		Example: "  k3svm restore prod-20270102-120000.k3svm.age\n  k3svm restore --etcd-snapshot etcd-snapshot-prod-cp-1-1798891200",
		Args:    oneArgument,
		RunE:    func(cmd *cobra.Command, args []string) error { return r.run(cmd, args[0]) },
	}
	r.addFlags(cmd)
	r.addClusterFlag(cmd)
	r.addFlag(cmd)
	cmd.Flags().BoolVar(&r.fromK3s, "etcd-snapshot", false, "FILE is one that k3s took; the stack's state has the token for it")
	return cmd
}

func (r *restoreCommand) run(cmd *cobra.Command, path string) error {
	ctx := cmd.Context()
	stored, err := r.read(cmd)
	if err != nil {
		return err
	}
	s, err := r.open(cmd)
	if err != nil {
		return err
	}
	var passphrase secret.Text
	if r.fromK3s {
		folder, err := os.MkdirTemp("", "k3svm-restore-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		packed := filepath.Join(folder, "snapshot.age")
		passphrase = pki.NewPassword()
		if err := r.pack(stored, path, packed, passphrase); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		path = packed
	} else if passphrase, err = snapshotPassphrase(cmd, false); err != nil {
		return err
	}

	contents, _, err := backup.Read(path, passphrase)
	if err != nil {
		return err
	}
	if err := r.checkFits(ctx, contents); err != nil {
		return err
	}
	what := fmt.Sprintf("This takes cluster %s back to the snapshot of %s. All that it has stored in etcd since then is lost.", contents.Cluster, contents.Taken.Local().Format(time.RFC1123))
	if err := r.ask(cmd, what); err != nil {
		return err
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	return s.restore(ctx, path, passphrase)
}

// restore leaves Helm's releases out of its first refresh, which they would fail in a cluster without quorum.
// The last one brings them into line with the config, from wherever the snapshot had them.
func (s stack) restore(ctx context.Context, path string, passphrase secret.Text) error {
	if _, err := s.Refresh(ctx, optrefresh.Exclude([]string{"**" + resources.HelmRelease + "::*"}), optrefresh.ProgressStreams(s.out), optrefresh.SuppressOutputs()); err != nil {
		return errors.New("the refresh failed; see above")
	}
	s.Workspace().SetEnvVar(backup.FileEnv, path)
	s.Workspace().SetEnvVar(backup.PassphraseEnv, string(passphrase))
	if err := s.up(ctx); err != nil {
		return err
	}
	s.Workspace().UnsetEnvVar(backup.FileEnv)
	return s.up(ctx, optup.Refresh())
}

// pack makes a snapshot file of our own from one of k3s's, so that there is one way to restore.
func (r *restoreCommand) pack(stored state.State, from, to string, passphrase secret.Text) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	snapshot, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	cluster, err := stored.ControlPlane(r.cluster)
	if err != nil {
		return err
	}
	return writeSnapshot(to, passphrase, describe(cluster, info.ModTime()), snapshot)
}

func (r *restoreCommand) checkFits(ctx context.Context, contents backup.Contents) error {
	config, err := r.Config(ctx)
	if err != nil {
		return err
	}
	p, err := plan.Load(config.Values)
	if err != nil {
		return err
	}
	cluster, declared := p.Clusters[contents.Cluster]
	if !declared || cmp.Or(r.cluster, cluster.Name) != cluster.Name {
		return fmt.Errorf("the snapshot is of cluster %s, and can be restored only into a cluster of that name", contents.Cluster)
	}
	return plan.CheckUpgrade(cluster.Path().Key("k3s", "version"), []plan.Version{contents.K3sVersion}, cluster.K3s.Version).Err()
}
