package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/k3svm/k3svm/internal/plan"
)

// Our annotations keep, in the cluster, what an interrupted run must not forget.
const (
	// restartKey is set from when a restart is asked for or begun until it has ended.
	restartKey = "k3svm/restart"
	// cordonKey tells our cordon from the user's.
	cordonKey = "k3svm/cordoned"
	// labelsKey and taintsKey list what we set, so that only that is ever removed.
	labelsKey = "k3svm/labels"
	taintsKey = "k3svm/taints"
)

// RestartMark says why a node has to be looked at again.
type RestartMark string

// The marks. A node without one is settled.
const (
	Settled RestartMark = ""
	// Unfinished is a restart that was begun or put off. The machine knows what is left to do.
	Unfinished RestartMark = "unfinished"
	// RebootWanted asks for a stop and start although nothing has changed.
	RebootWanted RestartMark = "reboot"
)

// Node is a Kubernetes Node.
type Node struct{ *corev1.Node }

// Mark reads the node's restart mark.
func (n Node) Mark() RestartMark { return RestartMark(n.Annotations[restartKey]) }

// Managed reports whether k3svm has set the node up.
func (n Node) Managed() bool { return metav1.HasAnnotation(n.ObjectMeta, labelsKey) }

func (n Node) readiness() corev1.NodeCondition {
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{Status: corev1.ConditionUnknown, Message: "its kubelet hasn't reported"}
}

// Silent reports whether the kubelet has stopped reporting.
func (n Node) Silent() bool { return n.readiness().Status == corev1.ConditionUnknown }

// Ready returns nil for a Ready node, or else what its kubelet says.
func (n Node) Ready() error {
	if condition := n.readiness(); condition.Status != corev1.ConditionTrue {
		return fmt.Errorf("%s is not Ready: %s", n.Name, condition.Message)
	}
	return nil
}

// Has reports whether the node carries exactly these of our labels and taints.
func (n Node) Has(labels map[string]string, taints []plan.Taint) bool {
	wanted := Node{n.DeepCopy()}
	wanted.SetLabelsAndTaints(labels, taints)
	return equality.Semantic.DeepEqual(n.Node, wanted.Node)
}

// SetLabelsAndTaints replaces those that we set before, and leaves all others.
func (n Node) SetLabelsAndTaints(labels map[string]string, taints []plan.Taint) {
	for key := range strings.FieldsSeq(n.Annotations[labelsKey]) {
		delete(n.Labels, key)
	}
	for key, value := range labels {
		metav1.SetMetaDataLabel(&n.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, labelsKey, strings.Join(slices.Sorted(maps.Keys(labels)), " "))

	id := func(t corev1.Taint) string { return t.Key + ":" + string(t.Effect) }
	var ids []string
	for _, planned := range taints {
		taint := corev1.Taint{Key: planned.Key, Value: planned.Value, Effect: corev1.TaintEffect(planned.Effect)}
		ids = append(ids, id(taint))
		if i := slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return id(t) == id(taint) }); i >= 0 {
			n.Spec.Taints[i].Value = taint.Value
		} else {
			n.Spec.Taints = append(n.Spec.Taints, taint)
		}
	}
	before := strings.Fields(n.Annotations[taintsKey])
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(before, id(t)) && !slices.Contains(ids, id(t)) })
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, taintsKey, strings.Join(ids, " "))
}

// SetMark never turns a wanted reboot into something less.
func (n Node) SetMark(mark RestartMark) {
	if n.Mark() != RebootWanted {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, restartKey, string(mark))
	}
}

// Cordon keeps new pods away. A node that the user has cordoned stays the user's to uncordon.
func (n Node) Cordon() {
	n.SetMark(Unfinished)
	if !n.Spec.Unschedulable {
		n.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, cordonKey, "true")
	}
}

// Uncordon undoes our own cordon.
func (n Node) Uncordon() {
	if metav1.HasAnnotation(n.ObjectMeta, cordonKey) {
		n.Spec.Unschedulable = false
		delete(n.Annotations, cordonKey)
	}
}

// Settle ends a restart.
func (n Node) Settle() {
	n.Uncordon()
	delete(n.Annotations, restartKey)
}

// Nodes lists the cluster's nodes by name.
func (c *Client) Nodes(ctx context.Context) (map[string]Node, error) {
	list, err := c.core.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := make(map[string]Node, len(list.Items))
	for i := range list.Items {
		nodes[list.Items[i].Name] = Node{&list.Items[i]}
	}
	return nodes, nil
}

// ErrNoNode says that a node is not registered.
var ErrNoNode = errors.New("it has not registered with the cluster")

// Node reads one node.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	node, err := c.core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		err = ErrNoNode
	}
	return Node{node}, err
}

// EditNode applies an edit to the node as it is now, if that changes anything.
func (c *Client) EditNode(ctx context.Context, name string, edit func(Node)) error {
	backoff := retry.DefaultBackoff
	backoff.Steps, backoff.Factor = 10, 1.7
	return retry.RetryOnConflict(backoff, func() error {
		node, err := c.Node(ctx, name)
		if err != nil {
			return err
		}
		before := node.DeepCopy()
		if edit(node); equality.Semantic.DeepEqual(before, node.Node) {
			return nil
		}
		_, err = c.core.CoreV1().Nodes().Update(ctx, node.Node, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}

// DeleteNode removes a node and the password that reserves its name, and returns nil once both are gone.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	if err := c.core.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err == nil {
		if _, err := c.Node(ctx, name); !errors.Is(err, ErrNoNode) {
			return errors.Join(errors.New("k3s is still cleaning up after it"), err)
		}
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	err := c.core.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name+".node-password.k3s", metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// AskToRemoveMember has k3s take a member out of etcd. k3s does that only through a Node,
// so one is made for a member that never registered.
func (c *Client) AskToRemoveMember(ctx context.Context, name string, member EtcdMember) error {
	ask := func(n Node) {
		metav1.SetMetaDataLabel(&n.ObjectMeta, "node-role.kubernetes.io/etcd", "true")
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "etcd.k3s.cattle.io/node-name", member.Name)
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "etcd.k3s.cattle.io/node-address", member.Address.String())
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "etcd.k3s.cattle.io/remove", "true")
		delete(n.Annotations, "etcd.k3s.cattle.io/removed-node-name")
	}
	err := c.EditNode(ctx, name, ask)
	if errors.Is(err, ErrNoNode) {
		node := Node{&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}}
		ask(node)
		_, err = c.core.CoreV1().Nodes().Create(ctx, node.Node, metav1.CreateOptions{})
	}
	return err
}
