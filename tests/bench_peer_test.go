//go:build lab && e2e

package tests

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/k3svm/k3svm/internal/openssh"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// peerEnv names a checkout of k3s-ansible.
const peerEnv = "K3SVM_BENCH_PEER"

// peer is k3s-ansible on bare guests, at its fastest: pipelining, shared connections, a fork for each host,
// local artifacts, and none of its optional steps.
type peer struct {
	*bare
	checkout, artifacts string
}

func newPeer(s *story) peer {
	p := peer{checkout: os.Getenv(peerEnv), artifacts: s.TempDir()}
	if p.checkout == "" {
		s.Skip(peerEnv + " names no checkout of k3s-ansible")
	}
	p.bare = newBare(s)
	s.must(os.Symlink(p.binary(), filepath.Join(p.artifacts, "k3s")))
	s.must(os.Symlink(installScript(), filepath.Join(p.artifacts, "k3s-install.sh")))
	var knownHosts strings.Builder
	for _, node := range p.plan.Nodes() {
		knownHosts.WriteString(openssh.KnownHost(p.login.KeySeed, node) + "\n")
	}
	// A socket's path has at most 107 bytes, and TempDir's holds the benchmark's name. The lab removes this one.
	sockets, err := os.MkdirTemp("", "ssh")
	s.must(err)
	for name, value := range map[string]string{
		"ANSIBLE_ROLES_PATH": filepath.Join(p.checkout, "roles"), "ANSIBLE_PIPELINING": "True", "ANSIBLE_FORKS": "20",
		"ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3", "ANSIBLE_SSH_CONTROL_PATH_DIR": sockets,
		"ANSIBLE_PRIVATE_KEY_FILE": s.write("key", string(pki.ClientKey(p.login.KeySeed).Private())),
		"ANSIBLE_SSH_ARGS":         "-F /dev/null -o ControlMaster=auto -o ControlPersist=60s -o UserKnownHostsFile=" + s.write("known_hosts", knownHosts.String()),
	} {
		s.stack.Env[name] = value
	}
	return p
}

// play boots the nodes if they are off, and runs site.yml.
func (p peer) play() {
	nodes := p.plan.Nodes()
	onEach(p.story, nodes, func(node plan.Node) error { return p.on(node, func(*remote.Shell) error { return nil }) })
	hosts := map[plan.Role]block{plan.Server: {}, plan.Agent: {}}
	for _, node := range nodes {
		hosts[node.Role][node.Name] = block{"ansible_host": node.Address().String(), string(node.Role) + "_config_yaml": string(p.config(node))}
	}
	inventory := block{"k3s_cluster": block{
		"children": block{"server": block{"hosts": hosts[plan.Server]}, "agent": block{"hosts": hosts[plan.Agent]}},
		"vars": block{
			"ansible_user": p.login.User, "k3s_version": p.cluster.K3s.Version, "token": string(p.token), "api_endpoint": p.first().Address().String(),
			"airgap_dir": p.artifacts, "user_kubectl": false, "manage_firewall": false, "kubeconfig": filepath.Join(p.artifacts, "kubeconfig"),
		},
	}}
	p.run("ansible-playbook", "--inventory", p.write("inventory.yaml", yamltext.Of(inventory)), filepath.Join(p.checkout, "playbooks", "site.yml"))
}

func (p peer) timeFirstRun(name string) {
	p.timed(name, func() {
		p.play()
		p.installCilium()
		p.awaitReady(p.plan.Nodes()...)
	})
}
