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
	"sync/atomic"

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

// run is what the resources of one plan share in one run.
type run struct {
	server  *protocol.Server
	drivers drivers.Cache
	// updating is set once the program has declared any resource. A destroy declares none.
	updating atomic.Bool
	// approved is the plan, once it has passed its review.
	approved atomic.Pointer[plan.Plan]
	// machineIDs holds, by name, the id of each machine that this run has made or reviewed.
	machineIDs sync.Map
	// rolls and surveys are by cluster.
	rolls   once.Results[string, *lifecycle.Roll]
	surveys once.Results[string, lifecycle.Survey]
	restore func() (*restore, error)
}

// New makes the provider.
func New(version string, log protocol.Logger) *protocol.Server {
	r := &run{restore: sync.OnceValues(readRestore)}
	r.server = protocol.NewServer(resources.Package, version, log, append(r.services(),
		guarded(r, r.plan()), guarded(r, r.keys()), guarded(r, r.identity()),
		guarded(r, r.network()), guarded(r, r.disk()), guarded(r, r.cloudInit()), guarded(r, r.machine()),
		guarded(r, r.controlPlane()), guarded(r, r.node()), guarded(r, r.manifest()), guarded(r, r.ready()),
		guarded(r, r.tailnet()), guarded(r, r.handover()), guarded(r, r.volumeGuard()), guarded(r, r.activation()), guarded(r, r.inventoryFile()),
	)...)
	return r.server
}

// guarded makes every delete of the resource need leave. The Plan gives it for an edit, and
// site:protect decides for a destroy. --target, --exclude and --skip-preview get past neither.
func guarded[A, S any](r *run, resource protocol.Resource[A, S]) protocol.Resource[A, S] {
	resource.Seen = func() { r.updating.Store(true) }
	remove := resource.Delete
	resource.Delete = func(ctx context.Context, stored protocol.Stored[A, S]) error {
		if err := r.mayDelete(); err != nil || remove == nil {
			return err
		}
		return remove(ctx, stored)
	}
	return resource
}

const targetPlan = "--target '**" + resources.Plan + "::*'"

func (r *run) mayDelete() error {
	switch config, err := protocol.ConfigOf[resources.Config](r.server); {
	case err != nil || r.isApproved():
		return err
	case r.updating.Load():
		return errors.New("nothing is deleted or replaced in a run that leaves out the stack's Plan.\n  Add " + targetPlan + ", or run without --target and --exclude")
	case config.Protect:
		return fmt.Errorf("%s is true, so the stack is not destroyed.\n  Set it to false and run `pulumi up` first. For a cluster that is down, add %s", spec.Root("protect"), targetPlan)
	default:
		return nil
	}
}

func (r *run) isApproved() bool { return r.approved.Load() != nil }

// planned returns a cluster as this run's plan has it, or the zero value.
func (r *run) planned(cluster string) plan.Cluster {
	if approved := r.approved.Load(); approved != nil {
		return approved.Clusters[cluster]
	}
	return plan.Cluster{}
}

// refuseUnplanned applies the change rules to one resource's own part of the plan, in a run that leaves out the Plan.
func (r *run) refuseUnplanned(before, after plan.Plan) error {
	if r.isApproved() {
		return nil
	}
	return plan.Compare(before, after).Refusals.Err()
}

// driver uses the way to the hypervisor that this run's plan gives. A resource that is being deleted
// has only the old one, whose token may have been revoked.
func (r *run) driver(owner string, host plan.Hypervisor) (hypervisor.Driver, error) {
	if approved := r.approved.Load(); approved != nil {
		if current, declared := approved.Hypervisors[host.Name]; declared && !current.AwaitsToken() {
			host = current
		}
	}
	config, err := protocol.ConfigOf[resources.Config](r.server)
	if err != nil {
		return nil, err
	}
	return r.drivers.For(host, owner, config.DeclaredIDs...)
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

func (r *run) roll(cluster string) *lifecycle.Roll {
	roll, _ := r.rolls.Get(cluster, func() (*lifecycle.Roll, error) { return &lifecycle.Roll{}, nil })
	return roll
}

// isRebuilt reports whether this run has a newer machine of that name than the one with the id.
func (r *run) isRebuilt(machine, id string) bool {
	current, known := r.machineIDs.Load(machine)
	return known && current != id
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

// creating and updating make the steps of a resource whose state is zero after each.
func creating[S, A any](work func(context.Context, A) error) func(context.Context, A) (string, S, error) {
	return func(ctx context.Context, args A) (_ string, zero S, _ error) { return created(zero, work(ctx, args)) }
}

func updating[S, A any](work func(context.Context, A) error) func(context.Context, protocol.Change[A, S]) (S, error) {
	return func(ctx context.Context, c protocol.Change[A, S]) (zero S, _ error) { return zero, work(ctx, c.New) }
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
