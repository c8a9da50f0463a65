// Package datastore runs the embedded etcd member under k3s's membership rules.
package datastore

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

// Mode is how a server comes by its etcd member.
type Mode string

// The ways to start.
const (
	Resume Mode = "existing member"
	Join   Mode = "join"
	Rejoin Mode = "rejoin after removal"
	Found  Mode = "new cluster"
)

var errDuplicateName = errors.New("duplicate node name found, please use a unique name for this node")

// Member is an etcd member, in the JSON of /db/info.
type Member struct {
	ID         uint64   `json:"ID,omitempty"`
	Name       string   `json:"name,omitempty"`
	PeerURLs   []string `json:"peerURLs,omitempty"`
	ClientURLs []string `json:"clientURLs,omitempty"`
	IsLearner  bool     `json:"isLearner,omitempty"`
}

// Info is the answer of /db/info.
type Info struct {
	Members []Member `json:"members"`
}

func dataDir(s *config.Settings) string   { return s.ServerPath("db/etcd") }
func tombstone(s *config.Settings) string { return filepath.Join(dataDir(s), "tombstone") }
func nameFile(s *config.Settings) string  { return filepath.Join(dataDir(s), "name") }

// Decide looks only at the disk and the configuration, never at the network. That is why a wiped
// server that still has cluster-init founds a second cluster.
func Decide(s *config.Settings) (Mode, error) {
	removed := host.Exists(tombstone(s))
	switch {
	case s.ServerURL != "" && s.Token == "":
		return "", errors.New("token is required to join a cluster")
	case removed && s.ServerURL == "":
		return "", errors.New("tombstone file has been detected but --server is empty: this server was removed from its cluster")
	case removed:
		return Rejoin, nil
	case host.Exists(filepath.Join(dataDir(s), "member", "wal")):
		return Resume, nil
	case s.ServerURL != "":
		return Join, nil
	case s.ClusterInit:
		return Found, nil
	default:
		return "", errors.New("no etcd data, no server and no cluster-init: k3s would start an empty cluster on SQLite, which the stand-in does not have")
	}
}

func (m Member) address() string {
	if len(m.PeerURLs) == 0 {
		return ""
	}
	peer, err := url.Parse(m.PeerURLs[0])
	if err != nil {
		return ""
	}
	return peer.Hostname()
}

// nodeName drops the random suffix of a member's name.
func (m Member) nodeName() string {
	if i := strings.LastIndex(m.Name, "-"); i > 0 {
		return m.Name[:i]
	}
	return m.Name
}

// joinPlan is what a joiner makes of the member list.
type joinPlan struct {
	cluster []string // etcd's initial cluster, the joiner included
	voters  []string // client URLs
	listed  bool     // an earlier attempt has added the joiner
}

func planJoin(self Member, members []Member) (joinPlan, error) {
	plan := joinPlan{cluster: []string{self.Name + "=" + self.PeerURLs[0]}}
	for _, member := range members {
		// A member has no name until it first starts.
		if member.address() == self.address() && (member.Name == "" || member.Name == self.Name) {
			plan.listed = true
			continue
		}
		if member.Name != self.Name && member.nodeName() == self.nodeName() {
			return joinPlan{}, errDuplicateName
		}
		for _, peer := range member.PeerURLs {
			plan.cluster = append(plan.cluster, fmt.Sprintf("%s=%s", member.Name, peer))
		}
		if !member.IsLearner && member.address() != self.address() {
			plan.voters = append(plan.voters, member.ClientURLs...)
		}
	}
	return plan, nil
}
