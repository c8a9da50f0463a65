package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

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
	Status   struct{ State, Robustness string }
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

type replica struct {
	Metadata struct{ Name string }
	Spec     struct{ NodeID, VolumeName, FailedAt string }
}

// ReplicasGone returns nil once no volume needs the node. A replica that has failed is needed only if it is a volume's last.
func (c *Client) ReplicasGone(ctx context.Context, node string) error {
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

// dropFailedReplicas is for a node whose disk is gone. Longhorn would keep them for half an hour, and its records with them.
func (c *Client) dropFailedReplicas(ctx context.Context, node string) error {
	replicas, err := listLonghorn[replica](ctx, c, "replicas")
	for _, r := range replicas {
		if r.Spec.NodeID == node && r.Spec.FailedAt != "" {
			err = errors.Join(err, c.deleteLonghorn(ctx, "replicas", r.Metadata.Name))
		}
	}
	return err
}

func (c *Client) deleteLonghorn(ctx context.Context, resource, name string) error {
	return unlessAbsent(c.longhorn(resource).Namespace(plan.LonghornRelease.Namespace).Delete(ctx, name, metav1.DeleteOptions{}))
}

// ForgetLonghornNode removes Longhorn's record of a node that has left. Longhorn refuses until it has noticed that.
func (c *Client) ForgetLonghornNode(ctx context.Context, node string) error {
	return errors.Join(c.dropFailedReplicas(ctx, node), c.deleteLonghorn(ctx, "nodes", node))
}

// ForgetLonghornDisk removes Longhorn's record of a node's disk, so that it takes up a later one, and ends the eviction.
func (c *Client) ForgetLonghornDisk(ctx context.Context, node string) error {
	type record struct {
		Metadata struct{ Name string }
		Spec     struct {
			Disks map[string]struct{ Path string }
		}
	}
	records, err := listLonghorn[record](ctx, c, "nodes")
	err = errors.Join(err, c.dropFailedReplicas(ctx, node))
	for _, r := range records {
		for name, disk := range r.Spec.Disks {
			if r.Metadata.Name != node || path.Clean(disk.Path) != plan.LonghornMount {
				continue
			}
			// Longhorn removes only a disk that is closed to new replicas.
			for _, value := range []string{`{"allowScheduling": false}`, "null"} {
				err = errors.Join(err, c.patchLonghorn(ctx, "nodes", node, fmt.Sprintf(`{"spec": {"disks": {%q: %s}}}`, name, value)))
			}
		}
	}
	if err != nil {
		return err
	}
	return c.SetEvicting(ctx, node, false)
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
