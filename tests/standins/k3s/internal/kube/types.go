package kube

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"
)

// Metadata is the part of an object's metadata that the stand-in reads.
type Metadata struct {
	Name              string            `json:"name,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	Finalizers        []string          `json:"finalizers,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
}

// MetadataPatch changes metadata. A nil annotation is removed.
type MetadataPatch struct {
	UID              string             `json:"uid,omitempty"`
	Labels           map[string]string  `json:"labels,omitempty"`
	Annotations      map[string]*string `json:"annotations,omitempty"`
	AddFinalizers    []string           `json:"finalizers,omitempty"`
	RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	Owners           []Owner            `json:"ownerReferences,omitempty"`
}

// Owner is an object whose deletion takes another with it.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Node is a Kubernetes Node.
type Node struct {
	Metadata `json:"metadata"`
	Spec     struct {
		PodCIDR       string `json:"podCIDR"`
		Unschedulable bool   `json:"unschedulable"`
	} `json:"spec"`
	Status struct {
		Conditions []Condition `json:"conditions"`
		Addresses  []struct {
			Type    string `json:"type"`
			Address string `json:"address"`
		} `json:"addresses"`
		NodeInfo struct {
			KubeletVersion string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

// Condition is one of a Node's conditions.
type Condition struct {
	Type       string    `json:"type"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"`
	Message    string    `json:"message"`
	Heartbeat  time.Time `json:"lastHeartbeatTime,omitzero"`
	Transition time.Time `json:"lastTransitionTime,omitzero"`
}

// Secret is a Kubernetes Secret.
type Secret struct {
	Metadata  `json:"metadata"`
	Type      string            `json:"type"`
	Immutable bool              `json:"immutable"`
	Data      map[string][]byte `json:"data"`
}

// NodePath is a Node's place in the API.
func NodePath(name string) string { return "/api/v1/nodes/" + name }

// StorageClassPath is a StorageClass's place in the API.
func StorageClassPath(name string) string { return "/apis/storage.k8s.io/v1/storageclasses/" + name }

// InternalIP is the Node's address, or empty before its kubelet has reported one.
func (n *Node) InternalIP() string {
	for _, address := range n.Status.Addresses {
		if address.Type == "InternalIP" {
			return address.Address
		}
	}
	return ""
}

// Nodes lists the Nodes from the API server's cache.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	var list struct {
		Items []Node `json:"items"`
	}
	err := c.Get(ctx, "/api/v1/nodes?resourceVersion=0", &list)
	return list.Items, err
}

// PatchMetadata changes an object's metadata.
func (c *Client) PatchMetadata(ctx context.Context, path string, patch MetadataPatch) error {
	return c.Patch(ctx, path, map[string]MetadataPatch{"metadata": patch})
}

// SetCondition adds or replaces a Node's condition of that type.
func (c *Client) SetCondition(ctx context.Context, node string, condition Condition) error {
	return c.Patch(ctx, NodePath(node)+"/status", map[string]map[string][]Condition{"status": {"conditions": {condition}}})
}

// Kubeconfig renders a kubeconfig in the shape of k3s.yaml.
func Kubeconfig(address string, ca, cert, key []byte) []byte {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: %s
    server: https://%s
  name: default
contexts:
- context:
    cluster: default
    user: default
  name: default
current-context: default
kind: Config
users:
- name: default
  user:
    client-certificate-data: %s
    client-key-data: %s
`, encode(ca), address, encode(cert), encode(key))
}
