package datastore

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const (
	requestLimit = 20 * time.Second
	statusLimit  = 5 * time.Second
	learnerLimit = 5 * time.Minute
)

var errMemberList = errors.New("failed to get MemberList from server")

// join adds this member as a learner and returns etcd's initial cluster.
func (e *Etcd) join(ctx context.Context, peer *kube.Client) ([]string, error) {
	passing := []error{errMemberList, rpctypes.ErrTooManyLearners, rpctypes.ErrUnhealthy, rpctypes.ErrTimeout, context.DeadlineExceeded}
	for {
		cluster, err := e.tryJoin(ctx, peer)
		if !slices.ContainsFunc(passing, func(target error) bool { return errors.Is(err, target) }) {
			return cluster, err
		}
		log.Printf("Waiting to join etcd cluster: %v", err)
		if !host.Sleep(ctx, time.Second) {
			return nil, err
		}
	}
}

func (e *Etcd) tryJoin(ctx context.Context, peer *kube.Client) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	var info Info
	if err := peer.Get(ctx, "/db/info", &info); err != nil {
		return nil, fmt.Errorf("%w: %w", errMemberList, err)
	}
	plan, err := planJoin(e.Self, info.Members)
	if err != nil {
		return nil, errors.Join(err, os.Remove(nameFile(e.settings)))
	}
	if plan.listed {
		return plan.cluster, nil
	}
	client, err := e.dial(plan.voters...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	_, err = client.MemberAddAsLearner(ctx, e.Self.PeerURLs)
	return plan.cluster, err
}

// Members lists the cluster. It fails without quorum, and on a learner.
func (e *Etcd) Members(ctx context.Context) ([]Member, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	list, err := e.client.MemberList(ctx)
	if err != nil {
		return nil, fmt.Errorf("failed to get etcd MemberList: %w", err)
	}
	members := make([]Member, len(list.Members))
	for i, m := range list.Members {
		members[i] = Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, IsLearner: m.IsLearner}
	}
	return members, nil
}

func (e *Etcd) checkMembership(ctx context.Context) error {
	if self := e.server.Server.Cluster().Member(e.server.Server.MemberID()); self != nil && self.IsLearner {
		return errors.New("this server has not yet been promoted from learner to voting member")
	}
	members, err := e.Members(ctx)
	if err != nil {
		return err
	}
	var found []string
	for _, member := range members {
		if member.Name == e.Self.Name && member.address() == e.Self.address() {
			return nil
		}
		found = append(found, member.Name+"="+strings.Join(member.PeerURLs, ","))
	}
	return fmt.Errorf("this server is not a member of the etcd cluster. Found %v, expect: %s=%s", found, e.Self.Name, e.Self.PeerURLs[0])
}

// Leads reports whether this member is etcd's leader.
func (e *Etcd) Leads() bool { return e.server.Server.Leader() == e.server.Server.MemberID() }

// Health asks a member for its status.
func (e *Etcd) Health(ctx context.Context, member Member) error {
	if len(member.ClientURLs) == 0 {
		return errors.New("etcd member has not started")
	}
	ctx, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	status, err := e.client.Status(ctx, member.ClientURLs[0])
	if err != nil {
		return fmt.Errorf("failed to check etcd member status: %w", err)
	}
	if len(status.Errors) > 0 {
		return fmt.Errorf("etcd member has status errors: %s", strings.Join(status.Errors, ","))
	}
	return nil
}

// ManageLearners has the leader promote the learners that have caught up and evict those that never do.
func (e *Etcd) ManageLearners(ctx context.Context) error {
	if !e.Leads() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for _, member := range e.server.Server.Cluster().Members() {
		if !member.IsLearner {
			continue
		}
		id := uint64(member.ID)
		if e.learners[id].IsZero() {
			e.learners[id] = time.Now()
		}
		if _, err := e.client.MemberPromote(ctx, id); err == nil {
			log.Printf("Promoted learner %s", member.Name)
		} else if time.Since(e.learners[id]) > learnerLimit {
			log.Printf("Removing stalled learner %s from etcd cluster", member.Name)
			_, err := e.client.MemberRemove(ctx, id)
			return err
		}
	}
	return nil
}

// Remove takes out the member that has both this name and this address. If there is none, it succeeds.
func (e *Etcd) Remove(ctx context.Context, name, address string) error {
	members, err := e.Members(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for _, member := range members {
		if member.Name == name && member.address() == address {
			log.Printf("Removing name=%s id=%d address=%s from etcd", name, member.ID, address)
			_, err := e.client.MemberRemove(ctx, member.ID)
			return err
		}
	}
	return nil
}
