package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/kubeconfig"
)

func newKubeconfig() *cobra.Command {
	var t target
	var name string
	var merges bool
	var merge kubeconfig.Merge
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a cluster's kubeconfig, or merge it into yours",
		Long: "Prints the administrator's kubeconfig, which is a secret. With --merge it goes where kubectl looks:\n" +
			"into the files in KUBECONFIG, or else ~/.kube/config. Other contexts stay as they are, and so does the current one.",
		Example:           "  k3svm kubeconfig --merge --use\n  k3svm kubeconfig --merge --cluster edge --name home-edge\n  (umask 077 && k3svm kubeconfig > prod.kubeconfig)",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !merges && merge != (kubeconfig.Merge{}) {
				return errors.New("--kubeconfig, --use and --replace go with --merge")
			}
			entry, err := t.kubeconfig(cmd, name)
			if err != nil {
				return err
			}
			if !merges {
				text, err := entry.Text()
				if err == nil {
					_, err = fmt.Fprint(cmd.OutOrStdout(), string(text))
				}
				return err
			}
			file, isCurrent, err := merge.Apply(entry)
			if err != nil {
				return err
			}
			next := "Switch to it with `kubectl config use-context " + entry.Name + "`."
			if isCurrent {
				next = "It is the current one."
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The context %s is in %s. %s\n", entry.Name, file, next)
			return err
		},
	}
	t.addFlags(cmd)
	t.addClusterFlag(cmd)
	cmd.Flags().StringVar(&name, "name", "", "the context's `name` (default: the cluster's)")
	cmd.Flags().BoolVar(&merges, "merge", false, "add it to your kubeconfig")
	cmd.Flags().StringVar(&merge.File, "kubeconfig", "", "merge into this `file`")
	cmd.Flags().BoolVar(&merge.Use, "use", false, "make it the current context")
	cmd.Flags().BoolVar(&merge.Replace, "replace", false, "take the place of another cluster's entries of the same name")
	return cmd
}

func (t *target) kubeconfig(cmd *cobra.Command, name string) (kubeconfig.Entry, error) {
	stored, err := t.read(cmd)
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	site, cluster, err := stored.Cluster(t.cluster)
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	identity, made := site.Identities[cluster.Name]
	if !made {
		return kubeconfig.Entry{}, fmt.Errorf("cluster %s has no kubeconfig yet: run `pulumi up`", cluster.Name)
	}
	return kubeconfig.Read(identity.Kubeconfig, name)
}
