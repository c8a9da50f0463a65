package kube

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/k3svm/k3svm/internal/plan"
)

func (c *Client) longhorn(resource string) dynamic.NamespaceableResourceInterface {
	return c.dynamic.Resource(schema.GroupVersionResource{Group: "longhorn.io", Version: "v1beta2", Resource: resource})
}

// listLonghorn returns nothing for a cluster without Longhorn.
func listLonghorn[T any](ctx context.Context, c *Client, resource string) ([]T, error) {
	found, err := c.longhorn(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	var list struct{ Items []T }
	text, err := found.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, &list)
	}
	return list.Items, err
}

func (c *Client) patchLonghorn(ctx context.Context, resource, name, patch string) error {
	_, err := c.longhorn(resource).Namespace(plan.LonghornRelease.Namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: fieldManager})
	return unlessAbsent(err)
}

// Volume is one of Longhorn's volumes.
type Volume struct {
	Metadata struct{ Name string }
	Spec     struct{ NumberOfReplicas int }
	Status   struct{ Robustness string }
}

// Volumes lists Longhorn's volumes.
func (c *Client) Volumes(ctx context.Context) ([]Volume, error) {
	return listLonghorn[Volume](ctx, c, "volumes")
}

// VolumesHealthy returns nil unless Longhorn runs and has a volume in use that lacks a replica.
func (c *Client) VolumesHealthy(ctx context.Context) error {
	volumes, err := c.Volumes(ctx)
	for _, volume := range volumes {
		// A detached volume's robustness is "unknown".
		if robustness := volume.Status.Robustness; robustness == "degraded" || robustness == "faulted" {
			return fmt.Errorf("volume %s is %s", volume.Metadata.Name, robustness)
		}
	}
	return err
}

// SetEvicting asks Longhorn to move all replicas off a node, or takes that back.
func (c *Client) SetEvicting(ctx context.Context, node string, evicting bool) error {
	return c.patchLonghorn(ctx, "nodes", node, fmt.Sprintf(`{"spec": {"allowScheduling": %t, "evictionRequested": %t}}`, !evicting, evicting))
}

// ReplicasGone returns nil once no volume needs the node. A replica that has failed is needed only if it is a volume's last.
func (c *Client) ReplicasGone(ctx context.Context, node string) error {
	type replica struct {
		Spec struct{ NodeID, VolumeName, FailedAt string }
	}
	replicas, err := listLonghorn[replica](ctx, c, "replicas")
	elsewhere := map[string]bool{}
	for _, r := range replicas {
		elsewhere[r.Spec.VolumeName] = elsewhere[r.Spec.VolumeName] || r.Spec.NodeID != node && r.Spec.NodeID != "" && r.Spec.FailedAt == ""
	}
	for _, r := range replicas {
		if r.Spec.NodeID == node && (r.Spec.FailedAt == "" || !elsewhere[r.Spec.VolumeName]) {
			return fmt.Errorf("volume %s still has a replica there", r.Spec.VolumeName)
		}
	}
	return err
}

// ForgetLonghornNode removes Longhorn's record of a node that has left. Longhorn refuses until it has noticed that.
func (c *Client) ForgetLonghornNode(ctx context.Context, node string) error {
	err := c.longhorn("nodes").Namespace(plan.LonghornRelease.Namespace).Delete(ctx, node, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// AllowLonghornUninstall sets the flag without which Longhorn's uninstall job fails.
func (c *Client) AllowLonghornUninstall(ctx context.Context) error {
	return c.patchLonghorn(ctx, "settings", "deleting-confirmation-flag", `{"value": "true"}`)
}

// LocalPathClaims lists the claims on k3s's own storage class, as namespace/name.
func (c *Client) LocalPathClaims(ctx context.Context) (names []string, _ error) {
	claims, err := c.core.CoreV1().PersistentVolumeClaims("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, claim := range claims.Items {
		if class := claim.Spec.StorageClassName; class != nil && *class == "local-path" {
			names = append(names, claim.Namespace+"/"+claim.Name)
		}
	}
	return names, nil
}
