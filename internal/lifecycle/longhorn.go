package lifecycle

import (
	"context"
	"errors"
	"fmt"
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

// forgetStorage only tidies up, so its failure holds nothing back.
func (n *Node) forgetStorage(ctx context.Context) {
	err := n.cluster.Try(ctx, "Longhorn to forget "+n.name(), shortLimit/4, func(ctx context.Context, api *kube.Client) error {
		return api.ForgetLonghornNode(ctx, n.name())
	})
	if err != nil {
		progress.Warn(ctx, "%v", err)
	}
}

// CheckStorage refuses an edit of Longhorn that the cluster's volumes can't take. Either side is nil without Longhorn.
func (c *Cluster) CheckStorage(ctx context.Context, before, after *plan.Longhorn) (problems spec.Problems) {
	at := plan.Cluster{Name: c.Cluster}.Path().Key("longhorn")
	shrinks := before != nil && (after == nil || after.Nodes < before.Nodes)
	takesOver := after.IsDefaultClass() && !before.IsDefaultClass()
	if !shrinks && !takesOver {
		return nil
	}
	var volumes []kube.Volume
	var claims []string
	api, err := c.API(ctx)
	if err == nil && shrinks {
		volumes, err = api.Volumes(ctx)
	}
	if err == nil && takesOver {
		claims, err = api.LocalPathClaims(ctx)
	}
	if err != nil {
		problems.Add(at, fmt.Sprintf("this edit depends on the cluster's volumes, which can't be read: %v.", err), "Bring the cluster back first.")
	}
	if len(claims) > 0 {
		problems.Add(at, fmt.Sprintf("Longhorn would take the place of k3s's local-path class, which %d claims use, such as %s.", len(claims), claims[0]),
			"To keep local-path as the default class beside Longhorn, set values.persistence.defaultClass to false.")
	}
	for _, volume := range volumes {
		if after == nil {
			problems.Add(at, fmt.Sprintf("removing Longhorn would delete its %d volumes, such as %s.", len(volumes), volume.Metadata.Name), "Keep it, or delete the volumes first.")
			break
		}
		if volume.Spec.NumberOfReplicas > after.Nodes {
			problems.Add(at, fmt.Sprintf("volume %s has %d replicas, and only %d nodes would have a longhorn disk.", volume.Metadata.Name, volume.Spec.NumberOfReplicas, after.Nodes),
				"Keep the nodes, or lower the volumes' replica count first.")
			break
		}
	}
	return problems
}
