package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func load(t *testing.T, role Role, files map[string]string, args ...string) (*Settings, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "config.yaml.d"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(role, append([]string{"--config", filepath.Join(dir, "config.yaml"), "-i=10.73.0.11"}, args...))
}

func TestLaterSourcesReplaceOrAppend(t *testing.T) {
	t.Setenv("K3S_TOKEN", "from-environment")
	t.Setenv("K3S_NODE_NAME", "loses")
	s, err := load(t, Server, map[string]string{
		"config.yaml":              "node-name: first\nnode-label: [a=1]\nnode-taint: [x:NoSchedule]\nno-such-key: 1\ncluster-init: true",
		"config.yaml.d/10.yaml":    "node-label+: b=2\nnode-name: second",
		"config.yaml.d/20.yml":     "node-taint: [y:NoSchedule]\nnode-name: Third\nwrite-kubeconfig-mode: 0644",
		"config.yaml.d/30.yaml.nu": "node-name: ignored",
	}, "--node-label", "c=3", "--cluster-init=false")
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Concat([]string{s.NodeName, s.Token, s.KubeconfigMode}, s.Labels, s.Taints)
	// An unquoted 0644 reaches k3s as 420.
	want := []string{"third", "from-environment", "420", "a=1", "b=2", "c=3", "y:NoSchedule"}
	if !slices.Equal(got, want) || s.ClusterInit {
		t.Errorf("got %q and cluster-init %t, want %q and false", got, s.ClusterInit, want)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		role       Role
		yaml, want string
	}{
		{Agent, "tls-san: [api]", "flag provided but not defined: -tls-san"},
		{Agent, "no-such-key: 1", "flag provided but not defined: -no-such-key"},
		{Server, "cluster-init: perhaps", `invalid value "perhaps" for flag -cluster-init`},
		{Server, "etcd-snapshot-retention: many", `invalid value "many"`},
		{Server, "cluster-cidr: 10.42.0.0", "invalid cluster-cidr"},
		{Server, "disable-etcd: true", "does not implement --disable-etcd"},
		{Server, "cluster-reset-restore-path: /a", "--cluster-reset required"},
		{Server, "cluster-reset: true\nserver: https://10.73.0.12:6443", "while server URL is set"},
		{Server, "token: [", "config.yaml: yaml"},
	} {
		if _, err := load(t, c.role, map[string]string{"config.yaml": c.yaml}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.yaml, err, c.want)
		}
	}
}

func TestCriticalSettingsCompareByEffect(t *testing.T) {
	defaults, err := load(t, Server, nil)
	if err != nil {
		t.Fatal(err)
	}
	other, err := load(t, Server, map[string]string{
		"config.yaml": "cluster-cidr: [10.42.0.0/16]\ndisable: traefik\nservice-cidr: 10.96.0.0/16\nsecrets-encryption: true",
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := defaults.Critical.Mismatches(other.Critical), []string{"cluster-dns", "secrets-encryption", "service-cidr"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFlagsMatchTheContract(t *testing.T) {
	const checkout = "../../../../.."
	data, err := os.ReadFile(checkout + "/../shared/contracts/k3s-flags.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("../shared/contracts/k3s-flags.json is not beside this checkout")
	}
	var contract struct {
		Flags []struct {
			Name                              string
			Aliases                           []string
			Type                              kind
			Server, Agent, MustMatchOnServers bool
		}
	}
	if err := errors.Join(err, json.Unmarshal(data, &contract)); err != nil {
		t.Fatal(err)
	}
	for _, flag := range contract.Flags {
		for role, want := range map[Role]bool{Server: flag.Server, Agent: flag.Agent} {
			for _, spelling := range append(flag.Aliases, flag.Name) {
				if name, kind, known := lookup(role, spelling); known != want || known && (kind != flag.Type || name != flag.Name) {
					t.Errorf("%s for role %d: got %s %q %t, want %+v", spelling, role, name, kind, known, flag)
				}
			}
		}
		// The tokens are checked by logging in with them.
		if _, compared := critical[flag.Name]; compared != flag.MustMatchOnServers && !strings.HasSuffix(flag.Name, "token") {
			t.Errorf("%s: compared on joining is %t", flag.Name, compared)
		}
	}
	count := 0
	for _, row := range flagTable {
		count += len(strings.Fields(row.names))
	}
	if count != len(contract.Flags) {
		t.Errorf("the table has %d flags, the contract %d", count, len(contract.Flags))
	}
}
