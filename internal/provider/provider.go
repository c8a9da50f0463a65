// Package provider is the behaviour of k3svm's resources. One process serves one run of the engine.
package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// run is what the resources of one run share.
type run struct {
	drivers drivers.Cache
	// updating holds the owners of which the program has declared any resource. A destroy declares none.
	updating sync.Map
	// approved holds, by owner, the plan that has passed its review in this run.
	approved sync.Map
	rolls    once.Results[clusterKey, *lifecycle.Roll]
	surveys  once.Results[clusterKey, lifecycle.Survey]
	restore  func() (*restore, error)
}

type clusterKey struct{ owner, cluster string }

// New makes the provider.
func New(version string, log protocol.Logger) *protocol.Server {
	r := &run{restore: sync.OnceValues(readRestore)}
	return protocol.NewServer(resources.Package, version, log,
		r.plan(), tracked(r, r.keys()), tracked(r, r.identity()),
		tracked(r, r.network()), tracked(r, r.disk()), tracked(r, r.cloudInit()), tracked(r, r.machine()),
		tracked(r, r.controlPlane()), tracked(r, r.node()), tracked(r, r.manifest()), tracked(r, r.ready()),
	)
}

type owned interface{ Ownership() resources.Owned }

// tracked makes every delete of the resource need leave. The Plan gives it for an edit, and
// site:protect decides for a destroy. --target, --exclude and --skip-preview get past neither.
func tracked[A owned, S any](r *run, resource protocol.Resource[A, S]) protocol.Resource[A, S] {
	resource.Seen = func(args A) { r.updating.Store(args.Ownership().Owner, true) }
	remove := resource.Delete
	resource.Delete = func(ctx context.Context, stored protocol.Stored[A, S]) error {
		if err := r.mayDelete(stored.Args.Ownership()); err != nil || remove == nil {
			return err
		}
		return remove(ctx, stored)
	}
	return resource
}

func (r *run) mayDelete(o resources.Owned) error {
	_, updating := r.updating.Load(o.Owner)
	switch {
	case r.isApproved(o.Owner):
		return nil
	case updating:
		return errors.New("nothing is deleted or replaced in a run that leaves out the stack's Plan.\n  Add it with --target '**::k3svm:index:Plan::**', or run without --target and --exclude")
	case o.Protect:
		return fmt.Errorf("%s is true, so the stack is not destroyed.\n  Set it to false and run `pulumi up` first", spec.Root("protect"))
	default:
		return nil
	}
}

func (r *run) isApproved(owner string) bool {
	_, approved := r.approved.Load(owner)
	return approved
}

// refuseUnplanned applies the change rules to one resource's own part of the plan, in a run that leaves out the Plan.
func (r *run) refuseUnplanned(owner string, before, after plan.Plan) error {
	if r.isApproved(owner) {
		return nil
	}
	return plan.Compare(before, after).Refusals.Err()
}

// driver uses the way to the hypervisor that this run's plan gives. A resource that is being deleted
// has only the old one, whose token may have been revoked.
func (r *run) driver(owner string, host plan.Hypervisor) (hypervisor.Driver, error) {
	if approved, ok := r.approved.Load(owner); ok {
		if current, declared := approved.(plan.Plan).Hypervisors[host.Name]; declared {
			host = current
		}
	}
	return r.drivers.For(host, owner)
}

// on runs work with the resource's hypervisor.
func on[T any](r *run, h resources.Hosted, work func(hypervisor.Driver) (T, error)) (T, error) {
	driver, err := r.driver(h.Owner, h.Host)
	if err != nil {
		var zero T
		return zero, err
	}
	return work(driver)
}

func (r *run) do(h resources.Hosted, work func(hypervisor.Driver) error) error {
	_, err := on(r, h, func(driver hypervisor.Driver) (resources.None, error) { return resources.None{}, work(driver) })
	return err
}

func (r *run) roll(owner, cluster string) *lifecycle.Roll {
	roll, _ := r.rolls.Get(clusterKey{owner, cluster}, func() (*lifecycle.Roll, error) { return &lifecycle.Roll{}, nil })
	return roll
}

// newID is different at each creation, so that what depends on a resource can tell a rebuilt one.
func newID() string { return strings.ToLower(rand.Text()[:10]) }

// created is the result of a Create that stores nothing unless it succeeds.
func created[S any](state S, err error) (string, S, error) {
	if err != nil {
		return "", state, err
	}
	return newID(), state, nil
}

// present is the result of a Read that only asks whether the resource exists.
func present(exists bool, err error) (*resources.None, error) {
	if err != nil || !exists {
		return nil, err
	}
	return &resources.None{}, nil
}

// irreplaceable is the Delete of a resource that is made once. It must be declared with deleteBeforeReplace.
func irreplaceable[A, S any](why string) func(context.Context, protocol.Stored[A, S]) error {
	return func(_ context.Context, stored protocol.Stored[A, S]) error {
		if stored.Declared {
			return errors.New("this resource can't be replaced: " + why)
		}
		return nil
	}
}

// restore is a snapshot file that `k3svm restore` has asked this run to bring back.
type restore struct {
	backup.Contents
	snapshot []byte
}

func readRestore() (*restore, error) {
	path := os.Getenv(backup.FileEnv)
	if path == "" {
		return nil, nil
	}
	contents, snapshot, err := backup.Read(path, secret.Text(os.Getenv(backup.PassphraseEnv)))
	return &restore{contents, snapshot}, err
}

// restoreOf returns nil unless this run restores that cluster.
func (r *run) restoreOf(cluster string) (*restore, error) {
	asked, err := r.restore()
	if err != nil || asked == nil || asked.Cluster != cluster {
		return nil, err
	}
	return asked, nil
}
