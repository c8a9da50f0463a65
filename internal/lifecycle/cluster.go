// Package lifecycle founds clusters, and joins, restarts and removes their nodes without losing quorum.
// It acts on what it finds on the machines and in the cluster, never on what an earlier run meant to do,
// so every operation can be repeated after a crash.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// Cluster reaches a cluster through whichever of its servers answers.
type Cluster struct{ resources.Access }

type clientKey struct {
	kubeconfig secret.Text
	address    netip.Addr
}

// clients lets all resources share one connection to each server.
var clients once.Results[clientKey, *kube.Client]

func (c *Cluster) client(address netip.Addr) (*kube.Client, error) {
	return clients.Get(clientKey{c.Kubeconfig, address}, func() (*kube.Client, error) { return kube.New(c.Kubeconfig, address) })
}

// readyClient returns the client for an address, if the API is ready there.
func (c *Cluster) readyClient(ctx context.Context, address netip.Addr) (*kube.Client, error) {
	client, err := c.client(address)
	if err == nil {
		err = client.Ready(ctx)
	}
	return client, err
}

func (c *Cluster) joinLimit() time.Duration { return time.Duration(c.Timeouts.Join) }

// API returns the first server that proves ready.
func (c *Cluster) API(ctx context.Context) (*kube.Client, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		client *kube.Client
		err    error
	}
	answers := make(chan answer, len(c.Servers))
	for _, server := range c.Servers {
		go func() {
			client, err := c.readyClient(ctx, server.Address)
			answers <- answer{client, err}
		}()
	}
	var reasons []string
	for range c.Servers {
		a := <-answers
		if a.err == nil {
			return a.client, nil
		}
		reasons = append(reasons, a.err.Error())
	}
	slices.Sort(reasons)
	return nil, fmt.Errorf("no server of cluster %s is ready (%s)", c.Cluster, strings.Join(reasons, "; "))
}

// Try repeats a call through any ready server until it succeeds. An election or a restart fails a few.
func (c *Cluster) Try(ctx context.Context, what string, limit time.Duration, call func(context.Context, *kube.Client) error) error {
	var api *kube.Client
	return progress.Wait(ctx, what, limit, func(ctx context.Context) (err error) {
		if api == nil {
			if api, err = c.API(ctx); err != nil {
				return err
			}
		}
		if err = call(ctx, api); err != nil {
			api = nil
		}
		return err
	})
}

// shortLimit bounds a call that succeeds at once in a cluster that has quorum.
const shortLimit = 2 * time.Minute

func (c *Cluster) editNode(ctx context.Context, name string, edit func(kube.Node)) error {
	return c.Try(ctx, "the API to update "+name, shortLimit, func(ctx context.Context, api *kube.Client) error {
		if err := api.EditNode(ctx, name, edit); !errors.Is(err, kube.ErrNoNode) {
			return err
		}
		return nil
	})
}

// removeMember takes a server out of etcd through another one, if it is in.
func (c *Cluster) removeMember(ctx context.Context, q quorum, server resources.Member) error {
	api := q.other(server.Address)
	return progress.Wait(ctx, server.Name+" to leave etcd", c.joinLimit(), func(ctx context.Context) error {
		members, err := api.EtcdMembers(ctx, c.Token)
		member, isMember := memberAt(members, server.Address)
		// A member without a name never started. It has no vote; k3s takes it up again, or evicts it by itself.
		if err != nil || !isMember || member.Name == "" {
			return err
		}
		return errors.Join(errors.New("it is still a member"), api.AskToRemoveMember(ctx, server.Name, member))
	})
}

func (c *Cluster) deleteNode(ctx context.Context, name string) error {
	return c.Try(ctx, "the Node "+name+" to be deleted", c.joinLimit(), func(ctx context.Context, api *kube.Client) error {
		return api.DeleteNode(ctx, name)
	})
}

// awaitAPIAddress waits until keepalived has put the address on a ready server.
func (c *Cluster) awaitAPIAddress(ctx context.Context) error {
	if !c.APIAddress.IsValid() {
		return nil
	}
	client, err := c.client(c.APIAddress)
	if err != nil {
		return err
	}
	if err := progress.Wait(ctx, "the API on "+c.APIAddress.String(), shortLimit, client.Ready); err != nil {
		return fmt.Errorf("%w\n  Look at `journalctl -u keepalived` on a server. The network must pass VRRP, and let a machine take a second address", err)
	}
	return nil
}
