package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
)

// rollCommand completes a command that works through chosen nodes. warning has a %s for their names.
func rollCommand(cmd *cobra.Command, warning string, roll func(context.Context, stack, stored, []plan.Node) error) *cobra.Command {
	var t target
	var c consent
	var all bool
	t.addFlags(cmd)
	t.addClusterFlag(cmd)
	c.addFlag(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every node of the cluster, servers first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := t.open(cmd)
		if err != nil {
			return err
		}
		state, err := s.read(cmd.Context())
		if err != nil {
			return err
		}
		nodes, err := state.chosenNodes(args, all, t.cluster)
		if err != nil {
			return err
		}
		if err := c.ask(cmd, fmt.Sprintf(warning, strings.Join(namesOf(nodes), ", "))); err != nil {
			return err
		}
		return roll(cmd.Context(), s, state, nodes)
	}
	return cmd
}

func namesOf(nodes []plan.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

func newReplace() *cobra.Command {
	return rollCommand(&cobra.Command{
		Use:     "replace {NODE... | --all}",
		Short:   "Rebuild nodes from the current image, one at a time",
		Long:    "Drains each node, takes it out of the cluster, builds its machine anew and joins it again. Data disks are kept.",
		Example: "  k3svm replace prod-cp-2\n  k3svm replace --all --stack prod",
	}, "This rebuilds %s. Their OS disks are erased, and their data disks are kept.",
		func(ctx context.Context, s stack, state stored, nodes []plan.Node) error {
			for i, node := range nodes {
				if err := s.up(ctx, optup.Replace([]string{string(state.machines[node.Name])})); err != nil {
					return fmt.Errorf("%w\nRun `pulumi up` to finish what was begun. Not yet rebuilt: %s", err, strings.Join(namesOf(nodes[i:]), " "))
				}
			}
			return nil
		})
}

func newRestart() *cobra.Command {
	return rollCommand(&cobra.Command{
		Use:     "restart {NODE... | --all}",
		Short:   "Reboot nodes in turn, as after OS patches",
		Long:    "Drains, stops and starts each node behind the quorum check. If it is interrupted, `pulumi up` carries on.",
		Example: "  k3svm restart --all",
	}, "This reboots %s.",
		func(ctx context.Context, s stack, state stored, nodes []plan.Node) error {
			names := namesOf(nodes)
			for name, args := range state.controlPlanes {
				if !slices.ContainsFunc(nodes, func(n plan.Node) bool { return n.Cluster == name }) {
					continue
				}
				if err := lifecycle.NewControlPlane(args).AskForReboots(ctx, func(node string) bool { return slices.Contains(names, node) }); err != nil {
					return err
				}
			}
			return s.up(ctx)
		})
}
