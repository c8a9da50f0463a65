package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/preflight"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

func (r *run) plan() protocol.Resource[resources.PlanArgs, resources.None] {
	return protocol.Resource[resources.PlanArgs, resources.None]{
		Token:       resources.Plan,
		Description: "The whole stack, resolved. It refuses unsafe edits and runs the preflight before anything else changes.",
		Admit: func(ctx context.Context, args resources.PlanArgs) error {
			return refusal(preflight.Run(ctx, &r.drivers, "", plan.Plan{}, args.Plan))
		},
		Create: func(_ context.Context, args resources.PlanArgs) (string, resources.None, error) {
			r.approve(args.Plan)
			return newID(), resources.None{}, nil
		},
		Review: func(ctx context.Context, change protocol.Change[resources.PlanArgs, resources.None]) (protocol.Verdict, error) {
			if len(change.Changed) > 0 {
				if err := r.reviewPlan(ctx, change); err != nil {
					return protocol.Verdict{}, err
				}
			}
			r.approve(change.New.Plan)
			return protocol.Verdict{}, nil
		},
		Delete: irreplaceable[resources.PlanArgs, resources.None]("its id marks all that the stack owns"),
	}
}

func (r *run) approve(p plan.Plan) {
	r.approved.Store(&p)
	for name, cluster := range p.Clusters {
		r.roll(name).Plan(resources.ServersOf(cluster))
	}
}

func refusal(problems spec.Problems) error {
	if err := problems.Err(); err != nil {
		return fmt.Errorf("nothing was changed, because:\n%w", err)
	}
	return nil
}

func (r *run) reviewPlan(ctx context.Context, change protocol.Change[resources.PlanArgs, resources.None]) error {
	owner, before, after := change.ID, change.Args.Plan, change.New.Plan
	transition := plan.Compare(before, after)
	if len(transition.Refusals) > 0 {
		// The old plan is what was meant, which a failed run may never have built.
		built, err := r.asBuilt(ctx, owner, before)
		if err != nil {
			return refusal(append(transition.Refusals, spec.Problem{Path: spec.Root("hypervisors"), What: err.Error() + ".", Fix: "So it is taken that all of the last plan was built."}))
		}
		transition = plan.Compare(built, after)
	}
	problems := transition.Refusals
	// With an input unknown, the real run does the preflight.
	if !change.Unknown {
		problems = slices.Concat(problems, r.checkMovedHosts(ctx, owner, before, after), preflight.Run(ctx, &r.drivers, owner, before, after))
	}
	if len(problems) == 0 && len(transition.Restarts) > 0 {
		lines := make([]string, len(transition.Restarts))
		for i, restart := range transition.Restarts {
			lines[i] = "  " + restart.String()
		}
		progress.Note(ctx, "These machines will restart, a cluster's nodes each in its turn:\n%s", strings.Join(lines, "\n"))
	}
	return refusal(problems)
}

// asBuilt corrects a plan by what the hypervisors hold: it drops machines that hold nothing, and takes disks as they are.
func (r *run) asBuilt(ctx context.Context, owner string, p plan.Plan) (plan.Plan, error) {
	built := p
	built.Clusters = map[string]plan.Cluster{}
	for name, cluster := range p.Clusters {
		nodes := map[string]plan.Node{}
		for _, node := range cluster.Nodes {
			node, exists, err := r.nodeAsBuilt(ctx, owner, p, node)
			if err != nil {
				return p, err
			} else if exists {
				nodes[node.Name] = node
			}
		}
		if cluster.Nodes = nodes; len(nodes) > 0 {
			built.Clusters[name] = cluster
		}
	}
	built.Guests = map[string]plan.Guest{}
	for name, guest := range p.Guests {
		node, exists, err := r.nodeAsBuilt(ctx, owner, p, guest.Node())
		if err != nil {
			return p, err
		} else if exists {
			guest.Machine, guest.OnlyDisks = node.Machine, node.OnlyDisks
			built.Guests[name] = guest
		}
	}
	return built, nil
}

func (r *run) nodeAsBuilt(ctx context.Context, owner string, p plan.Plan, node plan.Node) (_ plan.Node, exists bool, _ error) {
	driver, err := r.drivers.For(p.Hypervisors[node.Hypervisor], owner)
	if err != nil {
		return node, false, err
	}
	machine := hypervisor.MachineOf(p, node)
	status, err := driver.Inspect(ctx, machine)
	if err != nil {
		return node, false, err
	}
	node.OSDisk.Size, node.Disks = status.OSDisk, maps.Clone(node.Disks)
	if status.Placement.VMID != 0 {
		node.VMID = status.Placement.VMID
	}
	for name, disk := range node.Disks {
		if disk.Size, err = driver.DiskSize(ctx, machine.Disk(name)); err != nil {
			return node, false, err
		}
		if node.Disks[name] = disk; disk.Size == 0 {
			delete(node.Disks, name)
		}
	}
	node.OnlyDisks = !status.Exists || status.FirstBoot
	return node, !node.OnlyDisks || len(node.Disks) > 0, nil
}

// checkMovedHosts refuses a new address that leads to another host: every machine would seem gone.
func (r *run) checkMovedHosts(ctx context.Context, owner string, before, after plan.Plan) spec.Problems {
	var problems spec.Problems
	for name, host := range plan.Sorted(after.Hypervisors) {
		old, existed := before.Hypervisors[name]
		if !existed || old.Connection() == host.Connection() {
			continue
		}
		has, err := r.hasMachines(ctx, owner, before, host)
		if err != nil {
			problems.Add(host.Path(), err.Error()+".", "Check the new address and credentials.")
		} else if had, err := r.hasMachines(ctx, owner, before, old); !has && (had || err != nil) {
			problems.Add(host.Path(), "none of the stack's machines is found there.", "Keep the old address. For another host, add a hypervisor and move the nodes to it.")
		}
	}
	return problems
}

func (r *run) hasMachines(ctx context.Context, owner string, p plan.Plan, host plan.Hypervisor) (bool, error) {
	for _, node := range p.Machines() {
		if node.Hypervisor != host.Name {
			continue
		}
		driver, err := r.drivers.For(host, owner)
		if err != nil {
			return false, err
		}
		if status, err := driver.Inspect(ctx, hypervisor.MachineOf(p, node)); err != nil || status.Exists {
			return status.Exists, err
		}
	}
	return false, nil
}
