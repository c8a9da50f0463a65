package kube

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3svm/k3svm/internal/plan"
)

// CiliumReady returns nil once Cilium's agent on the node is ready.
func (c *Client) CiliumReady(ctx context.Context, node string) error {
	pods, err := c.core.CoreV1().Pods(plan.CiliumRelease.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=cilium", FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				return nil
			}
		}
	}
	return errors.New("its Cilium agent is not ready")
}

// CiliumRolledOut returns nil once every node runs the current agent. Helm's own wait is content with all but two.
func (c *Client) CiliumRolledOut(ctx context.Context) error {
	agents, err := c.core.AppsV1().DaemonSets(plan.CiliumRelease.Namespace).Get(ctx, "cilium", metav1.GetOptions{})
	if err != nil {
		return err
	}
	status := agents.Status
	if current := min(status.UpdatedNumberScheduled, status.NumberAvailable); status.ObservedGeneration < agents.Generation || current < status.DesiredNumberScheduled {
		return fmt.Errorf("%d of %d Cilium agents are current and ready", current, status.DesiredNumberScheduled)
	}
	return nil
}

// CiliumUnreleased reports whether Cilium's agents are there with no Helm release, as Argo CD has them.
func (c *Client) CiliumUnreleased(ctx context.Context) (bool, error) {
	revisions, err := c.Revisions(ctx, "status", plan.CiliumRelease)
	if err != nil || len(revisions) > 0 {
		return false, err
	}
	_, err = c.core.AppsV1().DaemonSets(plan.CiliumRelease.Namespace).Get(ctx, "cilium", metav1.GetOptions{})
	return err == nil, unlessAbsent(err)
}
