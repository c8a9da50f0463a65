package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

// ControlPlane is a cluster's servers, taken together.
type ControlPlane struct {
	args resources.ControlPlaneArgs
	*Cluster
}

// NewControlPlane prepares the work on a cluster's servers.
func NewControlPlane(args resources.ControlPlaneArgs) ControlPlane {
	return ControlPlane{args, &Cluster{args.Access}}
}

// onEach runs work for all items at once.
func onEach[T any](items []T, work func(i int, item T) error) error {
	errs := make([]error, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { errs[i] = work(i, item) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

type hosts []*host

func (hs hosts) close() {
	for _, h := range hs {
		h.close()
	}
}

// openServers leaves nil for a server that doesn't answer.
func (cp ControlPlane) openServers(ctx context.Context) (hosts, error) {
	servers := make(hosts, len(cp.Servers))
	return servers, onEach(cp.Servers, func(i int, server resources.Member) (err error) {
		servers[i], err = openHost(ctx, cp.args.Login, server, plan.Server, sshLimit)
		return err
	})
}

// Found starts etcd on the first server, but only if every server answers and none holds a cluster's data.
// It also sets the others joining, which their Nodes see through.
func (cp ControlPlane) Found(ctx context.Context, roll *Roll) error {
	servers, err := cp.openServers(ctx)
	defer servers.close()
	if err != nil {
		return fmt.Errorf("a cluster is founded only when all its servers answer: %w", err)
	}
	founder := servers[0]
	for _, server := range servers {
		// A founder that was interrupted carries on with the data that it has.
		if !server.facts.etcdData || server == founder && founder.facts.founding {
			continue
		}
		if _, err := cp.API(ctx); err == nil {
			// It answers to our CA, so this is our own cluster.
			return nil
		}
		return fmt.Errorf("%s already holds etcd data, so no cluster is founded over it.\n"+
			"  Start k3s on the servers, or bring the cluster back with `k3svm restore`", server.Name)
	}
	found := sync.OnceValue(func() error { return cp.found(ctx, founder) })
	return onEach(servers, func(_ int, server *host) error {
		if server == founder {
			return found()
		}
		// The cluster's existence has to reach the state. After a failure here, the server's Node starts over.
		if cp.joinFounder(ctx, server, found) == nil {
			roll.joining.Store(server.Name, true)
		}
		return nil
	})
}

func (cp ControlPlane) found(ctx context.Context, founder *host) error {
	if err := founder.stageRelease(ctx, cp.args.K3s.Release, cp.args.K3s.Airgap); err != nil {
		return err
	}
	if !founder.facts.etcdData {
		if err := cp.prepareFounder(ctx, founder); err != nil {
			return err
		}
	}
	if err := founder.run(ctx, "activate"); err != nil {
		return err
	}
	return cp.startFounder(ctx, founder)
}

// joinFounder gets a server ready while the founder starts. A new cluster has no member to clear and nothing to lose,
// so its servers join side by side, as k3s allows.
func (cp ControlPlane) joinFounder(ctx context.Context, server *host, awaitFounder func() error) error {
	if err := server.stageRelease(ctx, cp.args.K3s.Release, cp.args.K3s.Airgap); err != nil {
		return err
	}
	if err := server.run(ctx, "prepare", string(k3s.Joining(cp.Servers[0].Address, nil)), server.nodePassword(cp.Token)); err != nil {
		return err
	}
	if err := server.run(ctx, "activate"); err != nil {
		return err
	}
	if err := awaitFounder(); err != nil {
		return err
	}
	return server.run(ctx, "start_k3s")
}

func (cp ControlPlane) prepareFounder(ctx context.Context, founder *host) error {
	if err := founder.run(ctx, "prepare", string(k3s.Founding()), founder.nodePassword(cp.Token)); err != nil {
		return err
	}
	var files []string
	for path, content := range plan.Sorted(cp.args.TLSFiles) {
		files = append(files, path, string(content))
	}
	return founder.run(ctx, "seed_tls", files...)
}

// startFounder starts the first server, then takes away its right to found.
func (cp ControlPlane) startFounder(ctx context.Context, founder *host) error {
	if err := founder.run(ctx, "start_k3s"); err != nil {
		return err
	}
	err := founder.awaitService(ctx, "etcd and the API on "+founder.Name, cp.joinLimit(), func(ctx context.Context) error {
		return cp.checkMember(ctx, founder.Member, plan.Server)
	})
	if err != nil {
		return err
	}
	if err := founder.run(ctx, "settle", string(cp.args.K3s.Version)); err != nil {
		return err
	}
	return founder.run(ctx, "set_membership", string(k3s.Joining(founder.Address, nil)))
}

// K3sVersions lists the releases that last started well on the servers that answer.
func (cp ControlPlane) K3sVersions(ctx context.Context) []plan.Version {
	versions := make([]plan.Version, len(cp.Servers))
	// A server that is new, or down, says nothing about what the cluster runs.
	_ = onEach(cp.Servers, func(i int, server resources.Member) error {
		h, err := openHost(ctx, cp.args.Login, server, plan.Server, 5*time.Second)
		if err == nil {
			versions[i] = h.facts.version
			h.close()
		}
		return err
	})
	return slices.DeleteFunc(versions, func(v plan.Version) bool { return v == "" })
}
