package provider

import (
	"context"
	"time"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

func (r *run) keys() protocol.Resource[resources.KeysArgs, resources.KeysState] {
	return protocol.Resource[resources.KeysArgs, resources.KeysState]{
		Token:       resources.Keys,
		Description: "The stack's SSH client key and its machines' host keys, made once.",
		Create: func(context.Context, resources.KeysArgs) (string, resources.KeysState, error) {
			seed := pki.NewPassword()
			return newID(), resources.KeysState{Seed: seed, PrivateKey: pki.ClientKey(seed).Private()}, nil
		},
		Delete: irreplaceable[resources.KeysArgs, resources.KeysState]("the machines accept no other key"),
	}
}

func (r *run) identity() protocol.Resource[resources.IdentityArgs, resources.IdentityState] {
	type change = protocol.Change[resources.IdentityArgs, resources.IdentityState]
	return protocol.Resource[resources.IdentityArgs, resources.IdentityState]{
		Token:       resources.Identity,
		Description: "A cluster's tokens and CAs, made once, and its kubeconfig, renewed before it expires.",
		Volatile:    []string{"kubeconfig", "expires"},
		Create: func(_ context.Context, args resources.IdentityArgs) (string, resources.IdentityState, error) {
			return created(r.issue(args, pki.NewCluster(time.Now())))
		},
		Review: func(_ context.Context, c change) (verdict protocol.Verdict, err error) {
			restore, err := r.restoreOf(c.Args.Cluster)
			if pki.Due(c.State.Expires, time.Now()) || restore != nil && restore.Identity.Token != c.State.Token {
				verdict.Outdated = []string{"kubeconfig"}
			}
			return verdict, err
		},
		Update: func(_ context.Context, c change) (resources.IdentityState, error) {
			state, err := r.issue(c.New, c.State.Cluster)
			// A change of site:protect alone leaves the kubeconfig that people have copied.
			if !c.Has("apiHost") && !pki.Due(c.State.Expires, time.Now()) && state.Token == c.State.Token {
				return c.State, err
			}
			return state, err
		},
		Delete: irreplaceable[resources.IdentityArgs, resources.IdentityState]("the cluster's data is encrypted with its token"),
	}
}

// issue makes a kubeconfig. A cluster that is being restored takes the identity that its snapshot has.
func (r *run) issue(args resources.IdentityArgs, cluster pki.Cluster) (resources.IdentityState, error) {
	restore, err := r.restoreOf(args.Cluster)
	if err != nil {
		return resources.IdentityState{}, err
	} else if restore != nil {
		cluster = restore.Identity
	}
	admin, err := cluster.IssueAdmin(time.Now())
	return resources.IdentityState{Cluster: cluster, Kubeconfig: k3s.Kubeconfig(args.Cluster, args.APIHost, admin), Expires: admin.Expires}, err
}
