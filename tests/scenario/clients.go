package scenario

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// commandLimit bounds a client's command. One that runs `pulumi up` has only its scenario's limit.
const commandLimit = 3 * time.Minute

// Run runs a client and returns its standard output. The error holds all that it printed.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	return output(exec.CommandContext(ctx, name, args...))
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Command prepares a command in the stack's folder and environment.
func (s *Stack) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = s.Dir, os.Environ()
	for variable, value := range s.Env {
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	return cmd
}

// Run runs a command in the stack's folder and environment.
func (s *Stack) Run(ctx context.Context, name string, args ...string) (string, error) {
	return output(s.Command(ctx, name, args...))
}

// CLI saves the config and runs k3svm on the stack.
func (s *Stack) CLI(ctx context.Context, args ...string) (string, error) {
	if err := s.Save(); err != nil {
		return "", err
	}
	printed, err := s.Run(ctx, filepath.Join(Root(), "bin", "k3svm"), append(args, "--stack", Name)...)
	fmt.Fprint(s.out, printed)
	return printed, err
}

// Clients reaches a cluster as its users do: with others' tools and nothing but the stack's outputs.
type Clients struct {
	Outputs
	dir string
}

// Path locates a file that was made from an output.
func (c *Clients) Path(name string) string { return filepath.Join(c.dir, name) }

// Kubectl runs kubectl with the exported kubeconfig.
func (c *Clients) Kubectl(ctx context.Context, args ...string) (string, error) {
	return Run(ctx, "kubectl", append([]string{"--kubeconfig", c.Path("kubeconfig"), "--cache-dir", c.Path("kube-cache")}, args...)...)
}

// Helm runs helm with the exported kubeconfig.
func (c *Clients) Helm(ctx context.Context, args ...string) (string, error) {
	return Run(ctx, "helm", append([]string{"--kubeconfig", c.Path("kubeconfig")}, args...)...)
}

func (c *Clients) sshOptions() []string {
	return []string{"-F", "/dev/null", "-o", "StrictHostKeyChecking=yes", "-o", "UserKnownHostsFile=" + c.Path("known_hosts"), "-o", "BatchMode=yes", "-i", c.Path("key")}
}

// Of returns the clients of a cluster that is not the default one.
func (c *Clients) Of(cluster string) (*Clients, error) {
	var clusters map[string]Outputs
	if err := json.Unmarshal(c.All["clusters"], &clusters); err != nil {
		return nil, err
	}
	other := &Clients{Outputs: clusters[cluster], dir: c.Path(cluster)}
	other.Inventory = c.Inventory
	return other, errors.Join(os.MkdirAll(other.dir, 0o700), other.writeFiles())
}

func (c *Clients) writeFiles() (err error) {
	for name, content := range map[string]string{
		"kubeconfig": c.Kubeconfig, "key": c.PrivateKey, "known_hosts": c.KnownHosts, "inventory.ini": c.Inventory, "inventory.yaml": c.InventoryYAML,
	} {
		err = errors.Join(err, os.WriteFile(c.Path(name), []byte(content), 0o600))
	}
	return err
}

// SSH runs a script as root on a node or guest, with host key checking on.
func (c *Clients) SSH(ctx context.Context, node, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	login := regexp.MustCompile(`(?m)^` + node + ` ansible_host=(\S+) .*ansible_user=(\S+)`).FindStringSubmatch(c.Inventory)
	if login == nil {
		return "", fmt.Errorf("the inventory has no host %s", node)
	}
	cmd := exec.CommandContext(ctx, "ssh", append(c.sshOptions(), "-o", "ConnectTimeout=20", login[2]+"@"+login[1], "sudo bash -euo pipefail")...)
	cmd.Stdin = strings.NewReader(script)
	printed, err := output(cmd)
	return strings.TrimSpace(printed), err
}

// Ping runs Ansible's ping on all hosts of inventory.ini or inventory.yaml, with host key checking on.
func (c *Clients) Ping(ctx context.Context, inventory string) (string, error) {
	return Run(ctx, "env", "ANSIBLE_HOST_KEY_CHECKING=True", "ANSIBLE_PIPELINING=True", "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3",
		"ANSIBLE_SSH_ARGS="+strings.Join(c.sshOptions(), " "), "ANSIBLE_INVENTORY_UNPARSED_FAILED=True",
		"ansible", "all", "--inventory", c.Path(inventory), "--module-name", "ping", "--one-line", "--timeout", "60")
}

// EtcdView is one server's own word on its etcd member.
type EtcdView struct {
	ClusterID string
	Voters    int
	Learners  int
}

// Etcd asks a server's etcd itself, on its peer port.
func (c *Clients) Etcd(ctx context.Context, server string) (view EtcdView, _ error) {
	printed, err := c.SSH(ctx, server, `cd /var/lib/rancher/k3s/server/tls/etcd
		curl -fsS --http1.1 --max-time 60 --cacert peer-ca.crt --cert peer-server-client.crt --key peer-server-client.key \
			--write-out '%header{x-etcd-cluster-id}' https://`+c.Nodes[server]+`:2380/members`)
	list, clusterID, _ := strings.Cut(printed, "\n")
	var members []struct{ IsLearner bool }
	if err == nil {
		err = json.Unmarshal([]byte(list), &members)
	}
	view.ClusterID = clusterID
	for _, member := range members {
		if member.IsLearner {
			view.Learners++
		} else {
			view.Voters++
		}
	}
	return view, err
}
