package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
)

// withoutReplicas empties the node's Longhorn disk if that is about to be deleted, and then does the work.
// If either fails, the node takes replicas again.
func (n *Node) withoutReplicas(ctx context.Context, diskGoes bool, work func() error) error {
	if !diskGoes {
		return work()
	}
	setEvicting := func(ctx context.Context, evicting bool) error {
		return n.cluster.Try(ctx, "Longhorn to take note of "+n.name(), shortLimit, func(ctx context.Context, api *kube.Client) error {
			return api.SetEvicting(ctx, n.name(), evicting)
		})
	}
	if err := setEvicting(ctx, true); err != nil {
		return err
	}
	err := n.cluster.Try(ctx, "Longhorn's replicas to leave "+n.name(), time.Duration(n.args.Timeouts.Drain), func(ctx context.Context, api *kube.Client) error {
		return api.ReplicasGone(ctx, n.name())
	})
	if err != nil {
		err = fmt.Errorf("%w\n  Make room on the other nodes, lower that volume's replica count, or raise site:timeouts.drain", err)
	} else if err = work(); err == nil {
		return nil
	}
	return errors.Join(err, setEvicting(context.WithoutCancel(ctx), false))
}

// tidyStorage has Longhorn forget the node, or only its disk. That is no reason to hold anything back if it fails.
func (n *Node) tidyStorage(ctx context.Context, forget func(*kube.Client, context.Context, string) error) {
	err := n.cluster.Try(ctx, "Longhorn to forget what "+n.name()+" had", shortLimit/2, func(ctx context.Context, api *kube.Client) error {
		return forget(api, ctx, n.name())
	})
	if err != nil {
		progress.Warn(ctx, "%v. Remove that in Longhorn before you add it again", err)
	}
}

// CheckStorage refuses an edit of Longhorn that the cluster's volumes can't take. Either side is nil without Longhorn.
func (c *Cluster) CheckStorage(ctx context.Context, before, after *plan.Longhorn) (problems spec.Problems) {
	at := plan.Cluster{Name: c.Cluster}.Path().Key("longhorn")
	for _, check := range storageChecks(before, after) {
		api, err := c.API(ctx)
		var what, fix string
		if err == nil {
			what, fix, err = check(ctx, api)
		}
		if err != nil {
			what, fix = fmt.Sprintf("this edit depends on the cluster's volumes, which can't be read: %v.", err), "Bring the cluster back first."
		}
		if what != "" {
			problems.Add(at, what, fix)
		}
	}
	return problems
}

// storageCheck returns no text if all is well.
type storageCheck func(context.Context, *kube.Client) (what, fix string, _ error)

func storageChecks(before, after *plan.Longhorn) (checks []storageCheck) {
	// noVolume puts the name of a volume that matches in place of the %s.
	noVolume := func(matches func(kube.Volume) bool, what, fix string) {
		checks = append(checks, func(ctx context.Context, api *kube.Client) (string, string, error) {
			volumes, err := api.Volumes(ctx)
			if i := slices.IndexFunc(volumes, matches); i >= 0 {
				return fmt.Sprintf(what, volumes[i].Metadata.Name), fix, nil
			}
			return "", "", err
		})
	}
	if after.IsDefaultClass() && !before.IsDefaultClass() {
		checks = append(checks, noLocalPathClaim)
	}
	if before == nil {
		return checks
	}
	if after == nil {
		noVolume(func(kube.Volume) bool { return true }, "removing Longhorn would delete its volumes, such as %s.", "Keep it, or delete the volumes first.")
		return checks
	}
	if after.Nodes < before.Nodes {
		noVolume(func(v kube.Volume) bool { return v.Spec.NumberOfReplicas > after.Nodes },
			"volume %s has more replicas than there would be nodes with a longhorn disk.", "Keep the nodes, or lower the volumes' replica count first.")
	}
	for _, taint := range after.Taints {
		if taint.Effect != "PreferNoSchedule" && !slices.Contains(before.Taints, taint) {
			noVolume(func(v kube.Volume) bool { return v.Status.State != "detached" },
				"Longhorn can't learn to tolerate the new taint "+taint.String()+" while a volume such as %s is attached.",
				"Stop the pods that use volumes for this one edit, or use a taint key that a pool already has.")
		}
	}
	return checks
}

func noLocalPathClaim(ctx context.Context, api *kube.Client) (what, fix string, _ error) {
	claims, err := api.LocalPathClaims(ctx)
	if len(claims) == 0 {
		return "", "", err
	}
	return fmt.Sprintf("Longhorn would take the place of k3s's local-path class, which claims such as %s use.", claims[0]),
		"To keep local-path as the default class beside Longhorn, set values.persistence.defaultClass to false.", nil
}
