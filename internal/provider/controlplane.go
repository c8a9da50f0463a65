package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

type controlPlaneChange = protocol.Change[resources.ControlPlaneArgs, resources.None]

// controlPlane has no Read: being in the state means that the cluster has existed, whatever became of it.
func (r *run) controlPlane() protocol.Resource[resources.ControlPlaneArgs, resources.None] {
	return protocol.Resource[resources.ControlPlaneArgs, resources.None]{
		Token:       resources.ControlPlane,
		Description: "Founds a cluster's etcd, once in its life.",
		Admit:       r.admitControlPlane,
		Create:      creating[resources.None](r.createControlPlane),
		Review:      r.reviewControlPlane,
		Update: func(ctx context.Context, c controlPlaneChange) (resources.None, error) {
			if _, err := r.restoreIfAsked(ctx, c.New); err != nil {
				return resources.None{}, err
			}
			// A killed run leaves a release pending. Cilium's is deployed, and no longer in the state, when it is taken back.
			return resources.None{}, errors.Join(
				failReleases(ctx, c.New.Access, kube.Pending, keptReleases(c)...),
				failReleases(ctx, c.New.Access, kube.Deployed, takenBack(c)...))
		},
	}
}

// admitControlPlane refuses `pulumi up --replace`, with which the engine would replace all that is inside the cluster.
// A founding that was killed before it was recorded has no node of ours yet, and may carry on.
func (r *run) admitControlPlane(ctx context.Context, args resources.ControlPlaneArgs) error {
	if restore, err := r.restoreOf(args.Cluster); err != nil || restore != nil {
		return err
	}
	// A cluster that doesn't answer has no nodes to show. The founding itself looks at the servers' data.
	survey, _ := lifecycle.NewControlPlane(args).Survey(ctx)
	for _, node := range survey.Nodes {
		if node.Managed() {
			return fmt.Errorf("cluster %s exists, and its control plane can't be replaced.\n  To rebuild its servers, run `k3svm replace --all`", args.Cluster)
		}
	}
	return nil
}

func (r *run) createControlPlane(ctx context.Context, args resources.ControlPlaneArgs) error {
	restored, err := r.restoreIfAsked(ctx, args)
	switch {
	case err != nil:
		return err
	case restored:
		// The state has no release yet, and Helm installs over one that exists only if that has failed.
		return failReleases(ctx, args.Access, kube.Deployed, args.Releases...)
	default:
		return lifecycle.NewControlPlane(args).Found(ctx, r.roll(args.Cluster))
	}
}

func (r *run) restoreIfAsked(ctx context.Context, args resources.ControlPlaneArgs) (bool, error) {
	restore, err := r.restoreOf(args.Cluster)
	if err != nil || restore == nil {
		return false, err
	}
	return true, lifecycle.NewControlPlane(args).Restore(ctx, bytes.NewReader(restore.snapshot), int64(len(restore.snapshot)))
}

func (r *run) reviewControlPlane(ctx context.Context, c controlPlaneChange) (verdict protocol.Verdict, _ error) {
	if restore, err := r.restoreOf(c.Args.Cluster); err != nil || restore != nil {
		return protocol.Verdict{Outdated: []string{"snapshot"}}, err
	}
	// The old inputs are all known, also in a preview.
	cp, at := lifecycle.NewControlPlane(c.Args), plan.Cluster{Name: c.Args.Cluster}.Path()
	problems := plan.Compare(planOfControlPlane(c.Args), planOfControlPlane(c.New)).Refusals
	// Versions are compared with what runs: going back after an upgrade that failed is no downgrade.
	if c.Args.K3s.Version != c.New.K3s.Version {
		running := orStored(cp.K3sVersions(ctx), c.Args.K3s.Version)
		problems = append(problems, plan.CheckUpgrade(at.Key("k3s", "version"), running, c.New.K3s.Version)...)
	}
	ofReleases, err := checkReleases(ctx, c)
	if err != nil {
		return verdict, err
	}
	problems = slices.Concat(problems, ofReleases, cp.CheckStorage(ctx, c.Args.Longhorn, c.New.Longhorn))
	cp.WarnIfDegraded(ctx)
	_, pending, err := revisions(ctx, c.Args.Access, kube.Pending, keptReleases(c)...)
	if len(pending) > 0 {
		verdict.Outdated = []string{"helm"}
	}
	return verdict, errors.Join(problems.Err(), err)
}

func orStored(running []plan.Version, stored plan.Version) []plan.Version {
	if len(running) == 0 {
		return []plan.Version{stored}
	}
	return running
}

// planOfControlPlane is a plan that holds only the cluster's own settings, for the change rules.
// They apply here in every run: a cluster that has been founded keeps its ranges even if all its machines are gone.
func planOfControlPlane(args resources.ControlPlaneArgs) plan.Plan {
	server := plan.Node{Machine: plan.Machine{Name: "all servers", NICs: make([]plan.NIC, 1)}, Cluster: args.Cluster, Role: plan.Server}
	cluster := plan.Cluster{Name: args.Cluster, K3s: args.K3s, APIAddress: args.APIAddress, Nodes: map[string]plan.Node{server.Name: server}}
	return plan.Plan{Clusters: map[string]plan.Cluster{args.Cluster: cluster}}
}
