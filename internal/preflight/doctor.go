package preflight

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// SSHAgent is the one check of Run that needs no plan.
func SSHAgent(ctx context.Context) spec.Problems { return checkSSHAgent(ctx) }

// RunAll is Run, and also tries the way to each hypervisor that the edit asks nothing of.
func RunAll(ctx context.Context, hosts *drivers.Cache, owner string, before, after plan.Plan) spec.Problems {
	asked := needsOf(before, after)
	findings := make([]spec.Problems, len(after.Hypervisors)+1)
	var wg sync.WaitGroup
	for _, machine := range after.Machines() {
		if _, isAsked := asked[machine.Hypervisor]; isAsked {
			continue
		}
		found := &findings[len(asked)]
		asked[machine.Hypervisor] = hypervisor.Needs{}
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, checkLimit)
			defer cancel()
			driver, err := hosts.For(after.Hypervisors[machine.Hypervisor], owner)
			if *found, _ = errors.AsType[spec.Problems](err); err == nil {
				*found = driver.Preflight(ctx, hypervisor.Needs{})
			}
		})
	}
	problems := Run(ctx, hosts, owner, before, after)
	wg.Wait()
	return append(slices.Concat(findings...), problems...)
}
