package kube

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"
)

// Drain evicts a cordoned node's pods within their disruption budgets.
func (c *Client) Drain(ctx context.Context, name string, limit time.Duration) error {
	helper := &drain.Helper{
		Ctx: ctx, Client: c.core, Timeout: limit, GracePeriodSeconds: -1, Out: io.Discard, ErrOut: io.Discard,
		IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, Force: true, EvictErrorRetryDelay: time.Second,
		AdditionalFilters: []drain.PodFilter{func(pod corev1.Pod) drain.PodDeleteStatus {
			// Nothing would bring back an evicted pod without a controller. Left alone, it restarts with its node.
			if metav1.GetControllerOf(&pod) == nil {
				return drain.MakePodDeleteStatusSkip()
			}
			return drain.MakePodDeleteStatusOkay()
		}},
	}
	err := drain.RunNodeDrain(helper, name)
	if err == nil {
		return nil
	}
	left, _ := helper.GetPodsForDeletion(name)
	if left == nil || len(left.Pods()) == 0 {
		return fmt.Errorf("draining %s: %w", name, err)
	}
	var pods []string
	for _, pod := range left.Pods() {
		pods = append(pods, pod.Namespace+"/"+pod.Name)
	}
	return fmt.Errorf("%s still runs %s after %s of draining, so it stays in service.\n"+
		"  Look for the disruption budget with `kubectl get pdb -A`, or raise site:timeouts.drain", name, strings.Join(pods, ", "), limit)
}
