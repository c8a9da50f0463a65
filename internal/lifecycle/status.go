package lifecycle

import (
	"context"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/resources"
)

// Inside is what a machine says about itself. What it has none of is zero.
type Inside struct {
	OS string
	// K3s is the last version that started well.
	K3s                   plan.Version
	K3sRunning            bool
	Expires, LastSnapshot time.Time
	// RebootRequired is set by the OS's own updates.
	RebootRequired bool
	facts          facts
}

// LookInside asks a node or guest once, and waits for nothing.
func LookInside(ctx context.Context, login resources.Login, p plan.Plan, machine plan.Node) (Inside, error) {
	h := &host{Member: resources.Member{Name: machine.Name, Address: machine.Address()}, role: machine.Role}
	var err error
	if h.shell, err = remote.Dial(ctx, login, h.Member); err != nil {
		return Inside{}, err
	}
	defer h.close()
	var group errgroup.Group
	if machine.Role != plan.GuestRole {
		group.Go(func() error { return h.readFacts(ctx) })
	}
	var folder, printed string
	for _, own := range p.Clusters[machine.Cluster].K3s.Config["etcd-snapshot-dir"] {
		folder = string(own)
	}
	group.Go(func() (err error) {
		printed, err = h.shell.Run(ctx, guest.SystemFacts(machine.Role, folder))
		return err
	})
	err = group.Wait()
	return readInside(h.facts, printed), err
}

func readInside(f facts, printed string) Inside {
	inside := Inside{K3s: f.version, K3sRunning: f.running, Expires: f.expires, facts: f}
	for line := range strings.Lines(printed) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name {
		case "os":
			inside.OS = value
		case "reboot-required":
			inside.RebootRequired = true
		case "new-network":
			inside.facts.newNetwork = true
		case "new-disks":
			inside.facts.newDisks = true
		case "snapshot":
			if seconds, err := strconv.ParseInt(value, 10, 64); err == nil {
				inside.LastSnapshot = time.Unix(seconds, 0).UTC()
			}
		}
	}
	return inside
}

// Waiting gives the restart that the next update would make, by the rule that the update uses.
// A machine that has never run k3s, or has not been asked, has only its hardware and its mark to go by.
func (i Inside) Waiting(p plan.Plan, machine plan.Node, status hypervisor.Status, mark kube.RestartMark) plan.Restart {
	args := resources.NodeArgs{Machine: hypervisor.MachineOf(p, machine)}
	if i.facts.installed {
		args.K3sVersion = p.Clusters[machine.Cluster].K3s.Version
	} else if machine.Role != plan.GuestRole {
		i.facts = facts{}
	}
	return (&Node{args: args, host: &host{facts: i.facts}, machine: status}).needs(mark)
}

// Members lists etcd's members.
func (s Survey) Members() []kube.EtcdMember { return s.members }

// Serves returns nil if the API is ready at that address.
func (c *Cluster) Serves(ctx context.Context, address netip.Addr) error {
	_, err := c.readyClient(ctx, address)
	return err
}
