package provider

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

// manifest stores only its objects' names. The Kubernetes provider would keep a megabyte of CRDs in the
// state, and wouldn't wait for the kinds that Cilium's operator registers.
func (r *run) manifest() protocol.Resource[resources.ManifestArgs, resources.ManifestState] {
	type args = resources.ManifestArgs
	type state = resources.ManifestState
	return protocol.Resource[args, state]{
		Token:       resources.Manifest,
		Description: "Kubernetes objects, applied on the server's side as soon as the cluster knows their kinds.",
		Volatile:    []string{"objects"},
		Create:      func(ctx context.Context, a args) (string, state, error) { return created(applyManifest(ctx, a, nil)) },
		Review: func(_ context.Context, c protocol.Change[args, state]) (verdict protocol.Verdict, _ error) {
			restore, err := r.restoreOf(c.Args.Cluster)
			if c.State.Incomplete || restore != nil {
				verdict.Outdated = []string{"objects"}
			}
			return verdict, err
		},
		Update: func(ctx context.Context, c protocol.Change[args, state]) (state, error) {
			if !c.Has("yaml", "secrets", "source", "checksum") && len(c.Changed) > 0 && !c.State.Incomplete {
				return c.State, nil
			}
			applied, err := applyManifest(ctx, c.New, c.State.Objects)
			if err != nil {
				return applied, err
			}
			dropped := slices.DeleteFunc(c.State.Objects, func(ref resources.ObjectRef) bool { return slices.Contains(applied.Objects, ref) })
			return applied, deleteObjects(ctx, c.New, dropped)
		},
		Read: func(ctx context.Context, s protocol.Stored[args, state]) (*state, error) {
			// A refresh must pass while the cluster is down, so that the update after it can heal.
			if api, err := (&lifecycle.Cluster{Access: s.Args.Access}).API(ctx); err == nil {
				s.State.Incomplete = slices.ContainsFunc(s.State.Objects, func(ref resources.ObjectRef) bool {
					exists, err := api.Exists(ctx, ref)
					return err == nil && !exists
				})
			}
			return &s.State, nil
		},
		Delete: func(ctx context.Context, s protocol.Stored[args, state]) error {
			// A replacement has just applied the same objects.
			if s.Declared || s.Args.OfCilium && r.planned(s.Args.Cluster).CiliumIsHandedOver() {
				return nil
			}
			return deleteObjects(ctx, s.Args, s.State.Objects)
		},
	}
}

func manifestObjects(ctx context.Context, args resources.ManifestArgs) ([]kube.Object, error) {
	if args.Source == "" {
		return kube.ParseObjects([]byte(args.YAML + string(args.Secrets)))
	}
	return kube.FetchObjects(ctx, download.File{Source: args.Source, Checksum: args.Checksum})
}

// applyManifest refuses to overwrite another's object. What it applied before is its own, whoever has edited that since.
func applyManifest(ctx context.Context, args resources.ManifestArgs, own []resources.ObjectRef) (state resources.ManifestState, _ error) {
	objects, err := manifestObjects(ctx, args)
	if err != nil {
		return state, err
	}
	cluster := lifecycle.Cluster{Access: args.Access}
	for _, object := range objects {
		ref := object.Ref()
		// These are shared by their nature, or may come back from a GitOps controller.
		mayExist := args.Keep || args.OfCilium || isNamespace(ref) || slices.Contains(own, ref)
		err := cluster.Try(ctx, fmt.Sprintf("the cluster to accept %s %s", ref.Kind, ref.Name), time.Duration(args.Timeouts.Join), func(ctx context.Context, api *kube.Client) error {
			if !mayExist {
				if foreign, err := api.IsForeign(ctx, ref); err != nil {
					return err
				} else if foreign {
					return progress.Final(hypervisor.ForeignError(ref.Kind, path.Join(ref.Namespace, ref.Name)))
				}
			}
			return api.Apply(ctx, object)
		})
		if err != nil {
			return state, err
		}
		state.Objects = append(state.Objects, ref)
	}
	return state, nil
}

func isNamespace(ref resources.ObjectRef) bool { return ref.Kind == "Namespace" }

// deleteObjects goes backwards, and leaves namespaces: deleting one would delete all that others keep in it.
func deleteObjects(ctx context.Context, args resources.ManifestArgs, refs []resources.ObjectRef) error {
	if args.Keep {
		return nil
	}
	cluster := lifecycle.Cluster{Access: args.Access}
	for _, ref := range slices.Backward(refs) {
		if isNamespace(ref) {
			continue
		}
		what := fmt.Sprintf("the cluster to delete %s %s", ref.Kind, ref.Name)
		if err := cluster.Try(ctx, what, time.Duration(args.Timeouts.Join), func(ctx context.Context, api *kube.Client) error { return api.Delete(ctx, ref) }); err != nil {
			return err
		}
	}
	return nil
}
