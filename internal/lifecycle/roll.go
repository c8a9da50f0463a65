package lifecycle

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// Roll orders one cluster's disruptions within one run. Pulumi's dependencies are not enough:
// it deletes and replaces unrelated resources all at once. The zero value is ready to use.
type Roll struct {
	mu sync.Mutex
	// pool is the pool whose nodes are down now, and down is how many of them.
	pool     string
	down     int
	released chan struct{}
	failed   bool
	// deferred holds the restarts that a degraded cluster could not afford, in their order.
	deferred    []*Node
	snapshotted bool
	// joining holds the names of the servers that this run's founding has started.
	joining sync.Map
	// planned is the servers that this run's plan names. It is nil in a run that doesn't include the Plan.
	planned []resources.Member
}

// Plan tells the roll which servers the cluster is to have.
func (r *Roll) Plan(servers []resources.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.planned = servers
}

// plannedOr falls back on the servers that a resource was last given.
func (r *Roll) plannedOr(stored []resources.Member) []resources.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.planned == nil {
		return stored
	}
	return r.planned
}

var errRollStopped = errors.New("left as it is, because another node of the cluster failed")

// inTurn runs work once no other pool has a node down, and fewer than most of this one. A failure stops the roll.
func (r *Roll) inTurn(ctx context.Context, pool string, most int, work func() error) (err error) {
	r.mu.Lock()
	for r.down > 0 && (r.pool != pool || r.down >= most) {
		released := r.released
		r.mu.Unlock()
		progress.Status(ctx, "waiting for its turn")
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		r.mu.Lock()
	}
	if r.failed {
		r.mu.Unlock()
		return errRollStopped
	}
	if r.released == nil {
		r.released = make(chan struct{})
	}
	r.pool = pool
	r.down++
	r.mu.Unlock()

	err = work()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.down--
	r.failed = r.failed || err != nil
	close(r.released)
	r.released = make(chan struct{})
	return err
}

func (r *Roll) postpone(n *Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deferred = append(r.deferred, n)
}

// HasDeferred reports whether restarts wait for the cluster to heal.
func (r *Roll) HasDeferred() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.deferred) > 0
}

func (r *Roll) takeDeferred() []*Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	deferred := slices.Clone(r.deferred)
	r.deferred = nil
	return deferred
}
