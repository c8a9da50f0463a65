package datastore

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
)

func TestMembershipTable(t *testing.T) {
	const peer, refused = "https://10.73.0.12:6443", Mode("")
	wal, removed := []string{"member/wal"}, []string{"member/wal", "tombstone"}
	for name, c := range map[string]struct {
		disk     []string
		settings config.Settings
		want     Mode
	}{
		"data and cluster-init":      {wal, config.Settings{ClusterInit: true}, Resume},
		"data and server":            {wal, config.Settings{ServerURL: peer, Token: "t"}, Resume},
		"data and neither":           {wal, config.Settings{}, Resume},
		"server":                     {nil, config.Settings{ServerURL: peer, Token: "t"}, Join},
		"server and cluster-init":    {nil, config.Settings{ServerURL: peer, Token: "t", ClusterInit: true}, Join},
		"server without a token":     {nil, config.Settings{ServerURL: peer}, refused},
		"wiped, with cluster-init":   {nil, config.Settings{ClusterInit: true}, Found},
		"neither":                    {nil, config.Settings{}, refused},
		"removed, with server":       {removed, config.Settings{ServerURL: peer, Token: "t"}, Rejoin},
		"removed, with cluster-init": {removed, config.Settings{ClusterInit: true}, refused},
	} {
		c.settings.DataDir = t.TempDir()
		for _, path := range c.disk {
			if err := os.MkdirAll(filepath.Join(dataDir(&c.settings), path), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := Decide(&c.settings); got != c.want || (err != nil) != (c.want == refused) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestPlanJoin(t *testing.T) {
	at := func(name, host string) Member {
		return Member{Name: name, PeerURLs: []string{"https://" + host + ":2380"}, ClientURLs: []string{"https://" + host + ":2379"}}
	}
	self, first := at("cp-2-0000beef", "10.73.0.12"), at("cp-1-0000cafe", "10.73.0.11")

	if _, err := planJoin(self, []Member{first, at("cp-2-00000bad", "10.73.0.99")}); !errors.Is(err, errDuplicateName) {
		t.Errorf("a stale member of the same name: got %v", err)
	}
	for listed, members := range map[bool][]Member{false: {first}, true: {first, at("", "10.73.0.12")}} {
		plan, err := planJoin(self, members)
		if err != nil || plan.listed != listed || len(plan.cluster) != 2 || !slices.Equal(plan.voters, first.ClientURLs) {
			t.Errorf("already listed %t: got %+v, %v", listed, plan, err)
		}
	}
}
