package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/state"
)

// roll is a command that works through chosen nodes.
type roll struct {
	// warning has a %s for their names.
	warning string
	// forGuest says how to do the same to a guest.
	forGuest func(stored state.State, site *state.Site, name string) string
	run      func(context.Context, stack, state.State, []plan.Node) error
}

func (r roll) command(cmd *cobra.Command) *cobra.Command {
	var t target
	var c consent
	var all bool
	t.addFlags(cmd)
	t.addClusterFlag(cmd)
	c.addFlag(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every node of the cluster, servers first")
	cmd.ValidArgsFunction = t.completeNodes
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if all == (len(args) > 0) {
			return errors.New("name one or more nodes, or pass --all")
		}
		stored, err := t.read(cmd)
		if err != nil {
			return err
		}
		nodes, err := r.choose(stored, args, t.cluster)
		if err != nil {
			return err
		}
		if err := c.ask(cmd, fmt.Sprintf(r.warning, strings.Join(namesOf(nodes), ", "))); err != nil {
			return err
		}
		s, err := t.open(cmd)
		if err != nil {
			return err
		}
		return r.run(cmd.Context(), s, stored, nodes)
	}
	return cmd
}

// choose returns the named nodes in the order of a roll. With no name, it takes a whole cluster.
func (r roll) choose(stored state.State, names []string, cluster string) (nodes []plan.Node, _ error) {
	if len(names) == 0 {
		_, whole, err := stored.Cluster(cluster)
		if err != nil {
			return nil, err
		}
		names = namesOf(whole.NodeList())
	}
	for _, name := range names {
		site, machine, err := stored.Machine(name)
		if err != nil {
			return nil, err
		}
		if _, built := site.Machines[name]; !built {
			return nil, fmt.Errorf("%s is not built yet: run `pulumi up`", name)
		}
		if machine.Role == plan.GuestRole {
			return nil, fmt.Errorf("%s is a guest, and this command works on a cluster's nodes.\n  %s", name, r.forGuest(stored, site, name))
		}
	}
	for _, site := range stored.Sites {
		nodes = append(nodes, site.Plan.Nodes()...)
	}
	return slices.DeleteFunc(nodes, func(n plan.Node) bool { return !slices.Contains(names, n.Name) }), nil
}

func namesOf(nodes []plan.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

func machineURN(stored state.State, name string) string {
	return string(stored.Resources[state.Key{Type: resources.Machine, Name: name}].URN)
}

func newReplace() *cobra.Command {
	return roll{
		warning: "This rebuilds %s. Their OS disks are erased, and their data disks are kept.",
		forGuest: func(stored state.State, _ *state.Site, name string) string {
			return "To erase its OS disk and build it anew, run:\n  pulumi up --stack " + stored.Stack + " --replace " + shellescape.Quote(machineURN(stored, name))
		},
		run: func(ctx context.Context, s stack, stored state.State, nodes []plan.Node) error {
			for i, node := range nodes {
				if err := s.up(ctx, optup.Replace([]string{machineURN(stored, node.Name)})); err != nil {
					return fmt.Errorf("%w\nRun `pulumi up` to finish what was begun. Not yet rebuilt: %s", err, strings.Join(namesOf(nodes[i:]), " "))
				}
			}
			return nil
		},
	}.command(&cobra.Command{
		Use:     "replace {NODE... | --all}",
		Short:   "Rebuild nodes from the current image, one at a time",
		Long:    "Drains each node, takes it out of the cluster, builds its machine anew and joins it again. Data disks are kept.",
		Example: "  k3svm replace prod-cp-2\n  k3svm replace --all --stack prod",
	})
}

func newRestart() *cobra.Command {
	return roll{
		warning: "This reboots %s.",
		forGuest: func(stored state.State, site *state.Site, name string) string {
			if site.Plan.Guests[name].Image.IsInstaller() {
				return "A guest has nothing to drain: reboot it from its console."
			}
			return "A guest has nothing to drain, so run:\n  k3svm ssh --stack " + stored.Stack + " " + name + " sudo reboot"
		},
		run: func(ctx context.Context, s stack, stored state.State, nodes []plan.Node) error {
			names, marked := namesOf(nodes), map[string]bool{}
			for _, node := range nodes {
				if marked[node.Cluster] {
					continue
				}
				args, err := stored.ControlPlane(node.Cluster)
				if err == nil {
					err = lifecycle.NewControlPlane(args).AskForReboots(ctx, func(name string) bool { return slices.Contains(names, name) })
				}
				if marked[node.Cluster] = true; err != nil {
					return err
				}
			}
			return s.up(ctx)
		},
	}.command(&cobra.Command{
		Use:     "restart {NODE... | --all}",
		Short:   "Reboot nodes in turn, as after OS patches",
		Long:    "Drains, stops and starts each node behind the quorum check. If it is interrupted, `pulumi up` carries on.",
		Example: "  k3svm restart --all",
	})
}
