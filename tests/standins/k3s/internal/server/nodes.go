package server

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/datastore"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const (
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	etcdLabel         = "node-role.kubernetes.io/etcd"

	memberNameKey    = "etcd.k3s.cattle.io/node-name"
	memberAddressKey = "etcd.k3s.cattle.io/node-address"
	removeKey        = "etcd.k3s.cattle.io/remove"
	removedKey       = "etcd.k3s.cattle.io/removed-node-name"

	finalizer      = "wrangler.cattle.io/managed-etcd-controller"
	voterCondition = "EtcdIsVoter"
)

// watchNodes keeps Nodes and etcd members in step. Each server describes its own Node; etcd's leader does the rest.
func (s *server) watchNodes() {
	s.group.Every(host.Pace(250*time.Millisecond, 2*time.Second), "label this server's Node", s.describeSelf)
	s.group.Every(host.Pace(time.Second, 4*time.Second), "reconcile Nodes", func() error { return s.asLeader(s.reconcileNode) })
	// At k3s's own pace, so the condition can be as stale here as it is there.
	s.group.Every(15*time.Second, "set "+voterCondition, func() error { return s.asLeader(s.reportVote) })
}

func (s *server) asLeader(visit func(*kube.Node) error) error {
	if !s.etcd.Leads() {
		return nil
	}
	nodes, err := s.api.Nodes(s.group)
	for i := range nodes {
		err = errors.Join(err, visit(&nodes[i]))
	}
	return err
}

// patch names the UID, so that it can't land on a newer Node of the same name.
func (s *server) patch(node *kube.Node, patch kube.MetadataPatch) error {
	patch.UID = node.UID
	return s.api.PatchMetadata(s.group, kube.NodePath(node.Name), patch)
}

func (s *server) describeSelf() error {
	if time.Since(s.describedAt) < host.Pace(3*time.Second, 20*time.Second) {
		return nil
	}
	var node kube.Node
	if err := s.api.Get(s.group, kube.NodePath(s.NodeName)+"?resourceVersion=0", &node); err != nil {
		if kube.HasStatus(err, http.StatusNotFound) {
			return nil
		}
		return err
	}
	name, address := s.etcd.Self.Name, s.NodeIP.String()
	described := node.Annotations[memberNameKey] == name && node.Labels[etcdLabel] == "true" && node.Labels[controlPlaneLabel] == "true"
	if described || node.Annotations[removedKey] == name {
		s.describedAt = time.Now()
		return nil
	}
	return s.patch(&node, kube.MetadataPatch{
		Labels:      map[string]string{controlPlaneLabel: "true", etcdLabel: "true"},
		Annotations: map[string]*string{memberNameKey: &name, memberAddressKey: &address},
	})
}

func (s *server) reconcileNode(node *kube.Node) error {
	_, isServer := node.Labels[etcdLabel]
	// k3s mostly asks whether an annotation is there: a member that never started has an empty name.
	name, named := node.Annotations[memberNameKey]
	removed, wasRemoved := node.Annotations[removedKey]
	asked := strings.EqualFold(node.Annotations[removeKey], "true")
	held := slices.Contains(node.Finalizers, finalizer)
	switch {
	case node.DeletionTimestamp != "":
		if !held {
			return nil
		}
		if isServer && removed == "" {
			if err := s.removeMember(node); err != nil {
				return err
			}
		}
		if err := s.collectPassword(node); err != nil {
			return err
		}
		return s.patch(node, kube.MetadataPatch{RemoveFinalizers: []string{finalizer}})
	case !held:
		if err := s.ownPassword(node); err != nil && !kube.HasStatus(err, http.StatusNotFound) {
			return err
		}
		return s.patch(node, kube.MetadataPatch{AddFinalizers: []string{finalizer}})
	case isServer && wasRemoved && named && name != removed:
		// The server has rejoined as a new member.
		return s.patch(node, kube.MetadataPatch{Annotations: map[string]*string{removeKey: new("false"), removedKey: nil}})
	case isServer && !wasRemoved && asked:
		if err := s.removeMember(node); err != nil {
			return err
		}
		return s.patch(node, kube.MetadataPatch{Annotations: map[string]*string{removedKey: &name, memberNameKey: nil, memberAddressKey: nil}})
	default:
		return nil
	}
}

func (s *server) removeMember(node *kube.Node) error {
	name, named := node.Annotations[memberNameKey]
	address, addressed := node.Annotations[memberAddressKey]
	if !named || !addressed {
		return fmt.Errorf("node name or address annotation for node %s not found", node.Name)
	}
	return s.etcd.Remove(s.group, name, address)
}

func (s *server) reportVote(node *kube.Node) error {
	if node.Labels[etcdLabel] != "true" {
		return nil
	}
	members, err := s.etcd.Members(s.group)
	if err != nil {
		return err
	}
	want := s.voteOf(node, members)
	for _, have := range node.Status.Conditions {
		if have.Type == voterCondition && have.Reason == want.Reason {
			return nil
		}
	}
	now := time.Now().UTC().Truncate(time.Second)
	want.Type, want.Heartbeat, want.Transition = voterCondition, now, now
	return s.api.SetCondition(s.group, node.Name, want)
}

func (s *server) voteOf(node *kube.Node, members []datastore.Member) kube.Condition {
	i := slices.IndexFunc(members, func(m datastore.Member) bool { return m.Name == node.Annotations[memberNameKey] })
	if i < 0 {
		return kube.Condition{Status: "False", Reason: "NotAMember", Message: "Node is not a member of the etcd cluster"}
	}
	if err := s.etcd.Health(s.group, members[i]); err != nil {
		return kube.Condition{Status: "False", Reason: "Unhealthy", Message: err.Error()}
	}
	if members[i].IsLearner {
		return kube.Condition{Status: "False", Reason: "MemberIsLearner", Message: "Node has not been promoted to voting member of the etcd cluster"}
	}
	return kube.Condition{Status: "True", Reason: "MemberNotLearner", Message: "Node is a voting member of the etcd cluster"}
}
