//go:build lab

package tests

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

func TestFirstClusterOnProxmox(t *testing.T) { firstCluster(t, onProxmox(t), 3).loseAndDestroy() }

// Three emulated servers take too long for every run. The long scenarios have them.
func TestFirstServerOnLibvirt(t *testing.T) { firstCluster(t, onLibvirt(t), 1).loseAndDestroy() }

// A user builds the stack file as it comes, uses the cluster, and has one server fail.
func firstCluster(t *testing.T, on target, count int) *story {
	s := newStory(t, on)
	s.set(servers+".count", count)
	s.up()

	s.wantHealthy()
	if !slices.Equal(s.clients.Servers, []string{first, second, third}[:count]) {
		t.Fatalf("the servers are %v", s.clients.Servers)
	}
	s.checkCilium()
	s.checkBaseline()
	s.checkKubeconfigCommand()
	for _, inventory := range []string{"inventory.ini", "inventory.yaml"} {
		printed, err := s.clients.Ping(s.ctx, inventory)
		s.must(err)
		for _, server := range s.clients.Servers {
			s.wantText(printed, server+" | SUCCESS")
		}
	}

	s.wantSettled()
	s.wantNoChanges(s.stack.Refresh(s.ctx))

	if count > 1 {
		s.checkFailover()
		s.up(optup.Refresh())
		s.wantHealthy()
	}
	return s
}

func (s *story) loseAndDestroy() {
	s.Helper()
	for _, server := range s.clients.Servers {
		s.target.powerOff(s, server)
	}
	s.destroy()
	var credentials []string
	if p, isProxmox := s.target.(*proxmoxTarget); isProxmox {
		credentials = append(credentials, p.token[strings.Index(p.token, "=")+1:])
	}
	s.wantNoSecrets(credentials...)
}

func (s *story) checkCilium() {
	s.Helper()
	printed, err := s.clients.Helm(s.ctx, "list", "--namespace", "kube-system", "--output", "json")
	s.must(err)
	s.wantText(printed, `"name":"cilium"`, `"status":"deployed"`, `"chart":"cilium-1.20.0"`)

	printed, err = s.clients.Helm(s.ctx, "get", "values", "cilium", "--namespace", "kube-system", "--output", "json")
	var installed, exported any
	s.must(errors.Join(err, json.Unmarshal([]byte(printed), &installed), json.Unmarshal(s.clients.All["cilium_values"], &exported)))
	if !reflect.DeepEqual(installed, exported) {
		s.Errorf("the release has the values %v, and cilium_values is %v", installed, exported)
	}

	var addresses string
	s.must(json.Unmarshal(s.clients.All["cilium_l2_vip_range"], &addresses))
	s.wantText(s.kubectl("get", "ciliumloadbalancerippool/k3svm", "ciliuml2announcementpolicy/k3svm", "crd/tlsroutes.gateway.networking.k8s.io",
		"--output", "jsonpath={.items[0].spec.blocks[0].start}-{.items[0].spec.blocks[0].stop}"), addresses)
}

func (s *story) checkBaseline() {
	s.Helper()
	s.wantText(s.ssh(first, `
		findmnt --noheadings --output TARGET,FSTYPE /var/lib/longhorn | tr -s ' '
		systemctl show k3s --property RequiresMountsFor --value | grep -o /var/lib/longhorn | sed 's/^/needs /'
		sshd -T | grep -x 'passwordauthentication no'
		echo "forwarding $(sysctl -n net.ipv4.ip_forward), hostname $(hostname)"
		systemctl is-enabled iscsid keepalived systemd-timesyncd | xargs
		stat -c 'mode %a' /etc/rancher/k3s/config.yaml`),
		"/var/lib/longhorn ext4", "needs /var/lib/longhorn", "passwordauthentication no", "forwarding 1, hostname "+first, "enabled enabled enabled", "mode 600")
	// No server keeps the right to found a cluster.
	if found := s.ssh(first, `grep -rl cluster-init /etc/rancher/k3s || true`); found != "" {
		s.Errorf("%s has cluster-init", found)
	}
}

func (s *story) checkKubeconfigCommand() {
	s.Helper()
	_, err := s.stack.Run(s.ctx, "sh", "-c", s.clients.KubeconfigCommand)
	s.must(err)
	path := filepath.Join(s.stack.Dir, "k3s-dev.kubeconfig")
	written, err := os.ReadFile(path)
	s.must(err)
	info, err := os.Stat(path)
	s.must(err)
	if strings.TrimSpace(string(written)) != strings.TrimSpace(s.clients.Kubeconfig) || info.Mode() != 0o600 {
		s.Errorf("kubeconfig_command wrote other content, or with mode %v", info.Mode())
	}
	s.wantText(string(written), "server: https://"+s.clients.APIAddress+":6443")
}

// checkFailover powers off the server that holds the API address.
func (s *story) checkFailover() {
	s.Helper()
	holders := slices.DeleteFunc(slices.Clone(s.clients.Servers), func(server string) bool {
		return !strings.Contains(s.ssh(server, "ip -brief address"), " "+s.clients.APIAddress+"/32")
	})
	if len(holders) != 1 {
		s.Fatalf("the API address is on %v", holders)
	}
	s.target.powerOff(s, holders[0])
	lost := time.Now()
	s.eventually(15*time.Second, func() error {
		_, err := s.clients.Kubectl(s.ctx, "get", "--raw", "/api/v1/nodes", "--request-timeout", "2s")
		return err
	})
	away := time.Since(lost)
	if s.Logf("the API was away for %.1f s", away.Seconds()); away > 15*time.Second {
		s.Errorf("that is more than 15 s")
	}
}
