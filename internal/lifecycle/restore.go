package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// Snapshot has a ready server take an etcd snapshot, and writes it out. It returns the k3s that took it.
func (cp ControlPlane) Snapshot(ctx context.Context, to io.Writer) (plan.Version, error) {
	api, err := cp.API(ctx)
	if err != nil {
		return "", err
	}
	server := cp.Servers[slices.IndexFunc(cp.Servers, func(m resources.Member) bool { return m.Address == api.Address })]
	h, err := openHost(ctx, cp.args.Login, server, plan.Server, sshLimit)
	if err != nil {
		return "", err
	}
	defer h.close()
	return h.facts.version, h.shell.Stream(ctx, guest.Interpreter, strings.NewReader(string(guest.Step(plan.Server, "print_snapshot"))), to)
}

// Restore makes the first server the only member of a cluster that holds the snapshot's data.
// The other servers become strangers, and join it as their Node resources converge. Their etcd data is set aside.
func (cp ControlPlane) Restore(ctx context.Context, snapshot io.Reader, size int64) error {
	servers, err := cp.openServers(ctx)
	defer servers.close()
	if err != nil {
		return fmt.Errorf("a restore needs all servers, since one that came back later would run on with the old data: %w", err)
	}
	first := servers[0]
	// All that can fail without harm comes before anything is stopped.
	if err := errors.Join(first.stageRelease(ctx, cp.args.K3s.Release, cp.args.K3s.Airgap), send(ctx, first.shell, "snapshot", snapshot, size)); err != nil {
		return err
	}
	progress.Status(ctx, "stopping all servers")
	if err := onEach(servers, func(_ int, server *host) error { return server.run(ctx, "uninstall") }); err != nil {
		return err
	}
	if err := cp.prepareFounder(ctx, first); err != nil {
		return err
	}
	progress.Status(ctx, "restoring the snapshot on %s", first.Name)
	if err := first.run(ctx, "restore_snapshot"); err != nil {
		return err
	}
	if err := cp.startFounder(ctx, first); err != nil {
		return err
	}
	// Workers remember a future that the cluster no longer has.
	return cp.AskForReboots(ctx, func(name string) bool {
		return !slices.ContainsFunc(cp.Servers, func(m resources.Member) bool { return m.Name == name })
	})
}

// AskForReboots marks our nodes that are chosen. The next update restarts them in turn.
func (c *Cluster) AskForReboots(ctx context.Context, chosen func(name string) bool) error {
	return c.Try(ctx, "the nodes to be marked", shortLimit, func(ctx context.Context, api *kube.Client) error {
		nodes, err := api.Nodes(ctx)
		for name, node := range nodes {
			if node.Managed() && chosen(name) {
				err = errors.Join(err, api.EditNode(ctx, name, func(n kube.Node) { n.SetMark(kube.RebootWanted) }))
			}
		}
		return err
	})
}
