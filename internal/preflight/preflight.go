// Package preflight asks hypervisors, networks and mirrors whether a plan can be built. It changes nothing.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
)

// checkLimit bounds each check. They run side by side.
const checkLimit = 2 * time.Minute

type check func(context.Context) spec.Problems

// Run asks the world about all that is new or changed in the plan, and reports every finding at once.
func Run(ctx context.Context, hosts *drivers.Cache, owner string, before, after plan.Plan) spec.Problems {
	progress.Status(ctx, "checking hypervisors, addresses and downloads")
	needs := needsOf(before, after)
	checks := slices.Concat([]check{checkSSHAgent}, serviceChecks(owner, before, after), ansibleChecks(owner, after.Ansible), guestChecks(before, after))
	for name, need := range plan.Sorted(needs) {
		checks = append(checks, func(ctx context.Context) spec.Problems {
			host := after.Hypervisors[name]
			driver, err := hosts.For(host, owner)
			if problems, ok := errors.AsType[spec.Problems](err); ok {
				return problems
			}
			return driver.Preflight(ctx, need)
		})
	}
	for _, cluster := range after.ClusterList() {
		checks = append(checks, downloadChecks(before.Clusters[cluster.Name], cluster)...)
		warnOfSharedHost(ctx, before.Clusters[cluster.Name], cluster)
	}
	checks = append(checks, func(ctx context.Context) spec.Problems { return checkAddressesFree(ctx, before, after) })

	findings := make([]spec.Problems, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, checkLimit)
			defer cancel()
			findings[i] = check(ctx)
		})
	}
	wg.Wait()
	return slices.Concat(findings...)
}

// needsOf sorts what is new or changed by hypervisor.
func needsOf(before, after plan.Plan) map[string]hypervisor.Needs {
	all := map[string]hypervisor.Needs{}
	for name, network := range plan.Sorted(after.Networks) {
		if old := before.Networks[name]; network.Hypervisor != "" && (old.Hypervisor != network.Hypervisor || old.CIDR != network.CIDR) {
			needs := all[network.Hypervisor]
			needs.Networks = append(needs.Networks, network)
			all[network.Hypervisor] = needs
		}
	}
	existing := before.MachinesByName()
	for _, node := range after.Machines() {
		_, imagePath := after.ImageOf(node)
		need := hypervisor.Need{Machine: hypervisor.MachineOf(after, node), Path: node.Path(), ImagePath: imagePath}
		if old, existed := existing[node.Name]; existed {
			need.Before = new(hypervisor.MachineOf(before, old))
			if reflect.DeepEqual(*need.Before, need.Machine) && reflect.DeepEqual(before.Hypervisors[node.Hypervisor], after.Hypervisors[node.Hypervisor]) {
				continue
			}
		}
		needs := all[node.Hypervisor]
		needs.Machines = append(needs.Machines, need)
		all[node.Hypervisor] = needs
	}
	return all
}

// checkSSHAgent finds a socket left from an old login. The command provider fails on it, although it has a key.
func checkSSHAgent(ctx context.Context) (problems spec.Problems) {
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			problems.Add("SSH_AUTH_SOCK", fmt.Sprintf("no SSH agent listens at %s, and Pulumi's command provider fails on that.", socket), "Run `unset SSH_AUTH_SOCK`, or start an agent.")
			return problems
		}
		_ = conn.Close()
	}
	return nil
}

// checkAddressesFree knocks at each address that a machine or the API is to take. A refusal is an answer too.
// A NAT network is skipped: it is ours alone, and until it exists the knock would go out by the default route.
func checkAddressesFree(ctx context.Context, before, after plan.Plan) spec.Problems {
	held := map[netip.Addr]bool{}
	for _, claim := range before.Claims() {
		held[claim.First] = true
	}
	claims := slices.DeleteFunc(after.Claims(), func(claim plan.Claim) bool {
		for _, network := range after.Networks {
			if network.CIDR.Contains(claim.First) && network.IsNAT() {
				return true
			}
		}
		return held[claim.First] || claim.First != claim.Last
	})
	findings := make([]spec.Problems, len(claims))
	var group errgroup.Group
	group.SetLimit(128)
	for i, claim := range claims {
		group.Go(func() error {
			dialer := net.Dialer{Timeout: 300 * time.Millisecond}
			conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(claim.First, 22).String())
			if err == nil {
				_ = conn.Close()
			}
			if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
				findings[i].Add(claim.Path, fmt.Sprintf("something already answers at %s, the address for %s.", claim.First, claim.Holder), "Choose another address, or free that one.")
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.Concat(findings...)
}

// warnOfSharedHost says so when servers are spread over hosts, and the loss of one would still cost quorum.
func warnOfSharedHost(ctx context.Context, old, cluster plan.Cluster) {
	count := func(c plan.Cluster) map[string]int {
		hosts := map[string]int{}
		for _, server := range c.WithRole(plan.Server) {
			hosts[server.Hypervisor]++
		}
		return hosts
	}
	hosts, servers := count(cluster), len(cluster.WithRole(plan.Server))
	if len(hosts) == 1 || reflect.DeepEqual(hosts, count(old)) {
		return
	}
	for name, hosted := range plan.Sorted(hosts) {
		if hosted > servers/2 {
			progress.Warn(ctx, "%s: %s runs %d of the %d servers, so its loss would cost etcd its quorum. Spread them over three hosts.",
				cluster.Path().Key(plan.ServerPool, "hypervisors"), name, hosted, servers)
		}
	}
}
