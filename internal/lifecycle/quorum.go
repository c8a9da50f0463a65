package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/progress"
)

// quorum is etcd's members, and which servers are ready, at one moment.
type quorum struct {
	members []kube.EtcdMember
	ready   []*kube.Client
}

// observe asks every voter, also one that is on its way out and no longer among the servers.
// It fails unless one is ready, which takes a quorum.
func (c *Cluster) observe(ctx context.Context) (q quorum, err error) {
	api, err := c.API(ctx)
	if err != nil {
		return q, err
	}
	if q.members, err = api.EtcdMembers(ctx, c.Token); err != nil {
		return q, err
	}
	ready := make([]*kube.Client, len(q.members))
	var wg sync.WaitGroup
	for i, member := range q.members {
		wg.Go(func() {
			if client, err := c.readyClient(ctx, member.Address); err == nil && !member.Learner {
				ready[i] = client
			}
		})
	}
	wg.Wait()
	if q.ready = slices.DeleteFunc(ready, func(client *kube.Client) bool { return client == nil }); len(q.ready) == 0 {
		return q, fmt.Errorf("no voter of cluster %s is ready", c.Cluster)
	}
	return q, nil
}

// awaitQuorum observes until a server is ready.
func (c *Cluster) awaitQuorum(ctx context.Context, limit time.Duration) (q quorum, err error) {
	err = progress.Wait(ctx, "a ready server", limit, func(ctx context.Context) error {
		q, err = c.observe(ctx)
		return err
	})
	return q, err
}

func memberAt(members []kube.EtcdMember, address netip.Addr) (kube.EtcdMember, bool) {
	i := slices.IndexFunc(members, func(m kube.EtcdMember) bool { return m.Address == address })
	if i < 0 {
		return kube.EtcdMember{}, false
	}
	return members[i], true
}

func (q quorum) votes(address netip.Addr) bool {
	member, isMember := memberAt(q.members, address)
	return isMember && !member.Learner
}

func (q quorum) isReady(address netip.Addr) bool {
	return slices.ContainsFunc(q.ready, func(client *kube.Client) bool { return client.Address == address })
}

func (q quorum) voters() int {
	voters := 0
	for _, member := range q.members {
		if !member.Learner {
			voters++
		}
	}
	return voters
}

func majority(voters int) int { return voters/2 + 1 }

// canRestart reports whether etcd keeps its quorum while the server is away. A server that is already
// down costs nothing, and the only server has no quorum to keep.
func (q quorum) canRestart(address netip.Addr) bool {
	return !q.isReady(address) || q.voters() == 1 || len(q.ready)-1 >= majority(q.voters())
}

// checkRemoval refuses to take a working server out of etcd if the rest have no quorum, or if etcd
// already has fewer voters than planned.
func (q quorum) checkRemoval(address netip.Addr, planned int) error {
	switch remaining := q.voters() - 1; {
	case !q.isReady(address):
		return nil
	case remaining == 0:
		return errors.New("it is the only server, and the cluster would end with it")
	case len(q.ready)-1 < majority(remaining):
		return fmt.Errorf("etcd would lose its quorum: %s", q)
	case remaining < planned-1:
		return fmt.Errorf("etcd already has only %d of its %d servers, and they are rebuilt one at a time", q.voters(), planned)
	default:
		return nil
	}
}

func (q quorum) String() string {
	var down []string
	for _, member := range q.members {
		if !member.Learner && !q.isReady(member.Address) {
			down = append(down, fmt.Sprintf("%s (%s)", nodeName(member), member.Address))
		}
	}
	if len(down) == 0 {
		return fmt.Sprintf("it has only %d voters", q.voters())
	}
	return fmt.Sprintf("of its %d voters, %s is not ready", q.voters(), strings.Join(down, " and "))
}

// nodeName drops the suffix that k3s adds to a member's name.
func nodeName(member kube.EtcdMember) string {
	return member.Name[:max(0, strings.LastIndex(member.Name, "-"))]
}

// other returns a ready server that isn't at the address, or else the one that is.
func (q quorum) other(address netip.Addr) *kube.Client {
	i := slices.IndexFunc(q.ready, func(client *kube.Client) bool { return client.Address != address })
	return q.ready[max(i, 0)]
}
