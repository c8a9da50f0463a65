package status

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/rehearsal"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/state"
)

const (
	// DefaultLimit is how long each machine, hypervisor and cluster gets to answer.
	DefaultLimit = 2500 * time.Millisecond
	// atOnce bounds the machines that are asked side by side. A later one's limit starts with its turn.
	atOnce = 64
)

// world is all that a report asks.
type world interface {
	inspect(context.Context, *state.Site, plan.Node) (hypervisor.Status, error)
	lookInside(context.Context, *state.Site, plan.Node) (lifecycle.Inside, error)
	survey(context.Context, resources.Access) (membership, error)
	serves(context.Context, resources.Access, netip.Addr) error
	changes(context.Context, state.State) ([]rehearsal.Change, error)
}

type membership struct {
	nodes map[string]kube.Node
	etcd  []kube.EtcdMember
}

type realWorld struct {
	source  state.Source
	drivers drivers.Cache
}

func (w *realWorld) inspect(ctx context.Context, site *state.Site, machine plan.Node) (hypervisor.Status, error) {
	driver, err := w.drivers.For(site.Plan.Hypervisors[machine.Hypervisor], site.Owner)
	if err != nil {
		return hypervisor.Status{}, err
	}
	// The plan may be ahead of the machine, which is no drift.
	built, isBuilt := site.Machines[machine.Name]
	if !isBuilt {
		built.Machine = hypervisor.MachineOf(site.Plan, machine)
	}
	return driver.Inspect(ctx, built.Machine)
}

func (*realWorld) lookInside(ctx context.Context, site *state.Site, machine plan.Node) (lifecycle.Inside, error) {
	return lifecycle.LookInside(ctx, site.Login, site.Plan, machine)
}

func (*realWorld) survey(ctx context.Context, access resources.Access) (membership, error) {
	survey, err := (&lifecycle.Cluster{Access: access}).Survey(ctx)
	return membership{survey.Nodes, survey.Members()}, err
}

func (*realWorld) serves(ctx context.Context, access resources.Access, address netip.Addr) error {
	return (&lifecycle.Cluster{Access: access}).Serves(ctx, address)
}

func (w *realWorld) changes(ctx context.Context, stored state.State) ([]rehearsal.Change, error) {
	// Another program has no stack file of ours.
	if stored.Project != spec.Namespace {
		return nil, nil
	}
	config, err := w.source.Config(ctx)
	if err != nil {
		return nil, err
	}
	result, err := rehearsal.Run(ctx, config, stored)
	return result.Changes, err
}

// Of reports on a stack whose project is the working directory.
func Of(ctx context.Context, source state.Source, stored state.State, limit time.Duration) Report {
	return judge(stored, observe(ctx, &realWorld{source: source}, stored, limit), time.Now())
}

type answer[T any] struct {
	value T
	err   error
}

// ask leaves behind a call that overstays, as one does that waits for another's connection.
func ask[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) answer[T] {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answered := make(chan answer[T], 1)
	go func() {
		value, err := call(ctx)
		answered <- answer[T]{value, err}
	}()
	select {
	case a := <-answered:
		if a.err == nil || ctx.Err() == nil {
			return a
		}
	case <-ctx.Done():
	}
	return answer[T]{err: fmt.Errorf("no answer in %s", limit)}
}

type sighting struct {
	clusters []*seenCluster
	machines []*seenMachine
	changes  answer[[]rehearsal.Change]
}

type seenCluster struct {
	plan.Cluster
	site       *state.Site
	founded    bool
	access     resources.Access
	membership answer[membership]
	api        error
}

type seenMachine struct {
	plan.Node
	site *state.Site
	// cluster is nil for a guest.
	cluster *seenCluster
	host    answer[hypervisor.Status]
	inside  answer[lifecycle.Inside]
	// api is a server's own answer.
	api error
}

func (m *seenMachine) isBuilt() bool {
	_, built := m.site.Machines[m.Name]
	return built
}

// hasLogin is false for a guest that boots an installer.
func (m *seenMachine) hasLogin() bool { return !m.site.Plan.Guests[m.Name].Image.IsInstaller() }

func (m *seenMachine) isMeantOff() bool { return m.site.Plan.Guests[m.Name].Stopped }

func observe(ctx context.Context, w world, stored state.State, limit time.Duration) (seen sighting) {
	var wg sync.WaitGroup
	wg.Go(func() { seen.changes.value, seen.changes.err = w.changes(ctx, stored) })
	for _, site := range stored.Sites {
		clusters := map[string]*seenCluster{}
		for _, planned := range site.Plan.ClusterList() {
			c := &seenCluster{Cluster: planned, site: site}
			var args resources.ControlPlaneArgs
			if args, c.founded = site.ControlPlanes[c.Name]; c.founded {
				c.access = args.Access
				wg.Go(func() { c.observe(ctx, w, limit) })
			}
			clusters[c.Name], seen.clusters = c, append(seen.clusters, c)
		}
		for _, planned := range site.Plan.Machines() {
			seen.machines = append(seen.machines, &seenMachine{Node: planned, site: site, cluster: clusters[planned.Cluster]})
		}
	}
	var machines errgroup.Group
	machines.SetLimit(atOnce)
	for _, m := range seen.machines {
		machines.Go(func() error {
			m.observe(ctx, w, limit)
			return nil
		})
	}
	_ = machines.Wait()
	wg.Wait()
	return seen
}

func (c *seenCluster) serves(ctx context.Context, w world, limit time.Duration, address netip.Addr) error {
	return ask(ctx, limit, func(ctx context.Context) (struct{}, error) { return struct{}{}, w.serves(ctx, c.access, address) }).err
}

func (c *seenCluster) observe(ctx context.Context, w world, limit time.Duration) {
	var wg sync.WaitGroup
	wg.Go(func() { c.api = c.serves(ctx, w, limit, c.APIHost()) })
	c.membership = ask(ctx, limit, func(ctx context.Context) (membership, error) { return w.survey(ctx, c.access) })
	wg.Wait()
}

func (m *seenMachine) observe(ctx context.Context, w world, limit time.Duration) {
	var wg sync.WaitGroup
	// The address of a machine that was never made may be anyone's, or lie on a network that doesn't exist yet.
	if m.isBuilt() && m.hasLogin() && !m.isMeantOff() {
		wg.Go(func() {
			m.inside = ask(ctx, limit, func(ctx context.Context) (lifecycle.Inside, error) { return w.lookInside(ctx, m.site, m.Node) })
		})
	}
	if m.isBuilt() && m.Role == plan.Server && m.cluster.founded {
		wg.Go(func() { m.api = m.cluster.serves(ctx, w, limit, m.Address()) })
	}
	m.host = ask(ctx, limit, func(ctx context.Context) (hypervisor.Status, error) { return w.inspect(ctx, m.site, m.Node) })
	wg.Wait()
}
