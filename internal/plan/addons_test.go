package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
)

var hostKey = pki.HostKey("seed", "git").Public()

func inGuests(lines string) []string { return []string{"", "  site:guests:\n    " + lines} }

func wantMistakes(t *testing.T, cases map[string][]string) {
	t.Helper()
	for want, edits := range cases {
		if _, err := load(edited(t, edits...)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got:\n%v", want, err)
		}
	}
}

func TestMistakesInAddons(t *testing.T) {
	allTainted := slices.Concat(inServers("taints: a=b:NoSchedule"), inWorkers("taints: a=b:NoExecute"))
	wantMistakes(t, map[string][]string{
		"ingressAddress: 10.73.0.205, for the ingress of prod, collides":  inCluster("ingressAddress: 10.73.0.205"),
		"cilium.values.l7Proxy: this is off":                              slices.Concat(inCluster("ingressAddress: 10.73.0.9"), []string{"1.20.0", "1.20.0\n        values: {l7Proxy: false}"}),
		"prod.longhorn: no node has a disk named longhorn":                slices.Concat([]string{"longhorn: {", "data: {mount: /srv/a, "}, inCluster("longhorn: {version: 1.12.1}")),
		"longhorn.version: a value is required":                           inCluster("longhorn:"),
		"longhorn.backupSecret: s3://b@eu/ needs credentials":             inCluster("longhorn: {version: 1.12.1, backupTarget: 's3://b@eu/'}"),
		"backupTarget: this URL holds a password":                         inCluster("longhorn: {version: 1.12.1, backupTarget: 'cifs://me:hunter2@nas/b'}"),
		"gitops.engine: \"fleet\" is not a GitOps engine":                 inCluster("gitops: {engine: fleet}"),
		"gitops.url: a value is required":                                 inCluster("gitops: {engine: flux, path: apps}"),
		"gitops.url: this URL holds a login":                              inCluster("gitops: {engine: flux, url: 'https://hunter2@git.example.net/a'}"),
		"gitops.url: the password would be sent in the clear":             inCluster("gitops: {engine: flux, url: 'http://git.example.net/a', password: hunter2}"),
		"gitops.path: ../x leaves the repository":                         inCluster("gitops: {engine: flux, url: 'https://git.example.net/a', path: ../x}"),
		"gitops.sshKey: this is not an SSH private key":                   inCluster("gitops: {engine: flux, url: 'git@git.example.net:a', sshKey: hunter2}"),
		"no host key of [git.example.net]:2222 is pinned":                 inCluster("gitops: {engine: flux, url: 'ssh://git@git.example.net:2222/a', sshKey: {env: K}, knownHosts: git.example.net " + hostKey + "}"),
		"secrets.token: \"token\" lacks its namespace":                    inCluster("secrets: {token: {a: hunter2}}"),
		"secrets.a/b.c: a value is required":                              inCluster("secrets: {a/b: {c: }}"),
		"registries.*.password: this password would be sent to every":     inK3s("registries: {'*': {username: me, password: hunter2}}"),
		"k3s.dockerConfig: the entry for ghcr.io holds no password":       inK3s(`dockerConfig: '{"auths": {"ghcr.io": {}}, "credsStore": "hunter2"}'`),
		"tailscale.values.auth-key: k3svm manages this":                   inCluster("tailscale: {tailnet: a.ts.net, authKey: {env: K}, values: {auth-key: hunter2}}"),
		"charts.app.version: \"1.x\" is not a chart's full version":       inCluster("charts: {app: {source: app.tgz, version: 1.x}}"),
		"site:clusters.prod.cilium already installs a release named":      inCluster("charts: {cilium: {source: c.tgz, version: 1.0.0}}"),
		"charts.app.values: every node of the cluster has a taint":        slices.Concat(allTainted, inCluster("charts: {app: {source: app.tgz, version: 1.0.0}}")),
		"servers.taints: k3s's CoreDNS tolerates the taints of no node":   slices.Concat(allTainted, inCluster("gitops: {engine: flux}")),
		"packages[0]: \"htop vim\" is not the name of a package":          inCluster("packages: htop vim"),
		"servers.commands[0]: the machine already has this very command":  slices.Concat(inCluster("commands: date"), inServers("commands: date")),
		"commands[0].env[\"A B\"]: \"A B\" is not the name of an environ": inCluster("commands: {run: date, env: {A B: hunter2}}"),
	})
}

func TestMistakesInGuests(t *testing.T) {
	const lxc = "box: {kind: lxc, address: 10.73.0.50, image: {template: 'local:vztmpl/a.tar.zst'}"
	wantMistakes(t, map[string][]string{
		"site:guests.a.address: a value is required":                    inGuests("a: {}"),
		"10.73.0.11, for a, collides with 10.73.0.11, for prod-cp-1":    inGuests("a: {address: 10.73.0.11}"),
		"a.hostname: the name prod-cp-1 is also given":                  inGuests("a: {address: 10.73.0.50, hostname: prod-cp-1}"),
		"b.mac: 52:54:00:00:00:0a is also given by site:guests.a.mac":   inGuests("a: {address: 10.73.0.50, mac: '52:54:00:00:00:0a'}\n    b: {address: 10.73.0.51, mac: 52-54-00-00-00-0A}"),
		"a.swap: only a container has this setting":                     inGuests("a: {address: 10.73.0.50, swap: 1G}"),
		"a.power: k3svm keeps this guest up over SSH":                   inGuests("a: {address: 10.73.0.50, power: stopped}"),
		"a.packages: k3svm has no login on a VM that boots":             inGuests("a: {address: 10.73.0.50, image: {netboot: true}, packages: htop}"),
		"a.image.url: the VM already boots an installer":                inGuests("a: {address: 10.73.0.50, image: {iso: a.iso, url: 'https://example.net/a'}}"),
		"a.image.iso: hypervisor local is libvirt":                      inGuests("a: {address: 10.73.0.50, image: {iso: 'local:iso/a.iso'}}"),
		"box.kind: hypervisor local is libvirt":                         inGuests(lxc + "}"),
		"box.hardware.sockets: a container has no virtual hardware":     slices.Concat(onProxmox, inGuests(lxc+", hardware: {sockets: 1}}")),
		"box.nesting: Proxmox lets only root@pam":                       slices.Concat(onProxmox, inGuests(lxc+", unprivileged: false, nesting: true}")),
		"box.image.template: \"debian-13\" is not a container template": slices.Concat(onProxmox, inGuests("box: {kind: lxc, address: 10.73.0.50, image: {template: debian-13}}")),
	})
}

func TestLoginsComeFromADockerConfig(t *testing.T) {
	config := `{"auths": {"https://index.docker.io/v1/": {"auth": "bWU6YTpi"}, "https://index.docker.io/v1/access-token": {"auth": "eDp5"}, "ghcr.io": {"username": "u", "password": "p"}}}`
	registries := mustLoad(t, inK3s("dockerConfig: '"+config+"'\n        registries: {docker.io: {mirrors: m.example.net}, ghcr.io: {username: v, password: q}}")...).Clusters["prod"].K3s.Registries
	var got string
	for host, r := range plan.Sorted(registries) {
		got += fmt.Sprintln(host, string(r.Username), string(r.Password), r.Mirrors)
	}
	if got != "docker.io me a:b [https://m.example.net]\nghcr.io v q []\n" {
		t.Errorf("the registries are\n%s", got)
	}
}

func TestEditsOfAddonsAndGuests(t *testing.T) {
	before := slices.Concat(onProxmox,
		inCluster("charts: {app: {source: app.tgz, version: 1.0.0}}\n      secrets: {a/b: {tls.crt: x}}\n      gitops: {engine: flux, url: 'https://git.example.net/a', prune: true}"),
		inGuests("vm: {address: 10.73.0.50, cpus: 2}\n    box: {kind: lxc, address: 10.73.0.51, memory: 1G, image: {template: 'local:vztmpl/a.tar.zst'}}"))
	for want, edits := range map[string][]string{
		"add prod.app to site:allowDelete":                         {"app: {", "shop: {"},
		"charts.app.namespace: this changes from app to web":       {"1.0.0", "1.0.0, namespace: web"},
		"secrets.a/b: its keys change its type":                    {"tls.crt: x", "tls.crt: x, tls.key: k"},
		"gitops.engine: this changes from flux to argocd":          {"flux", "argocd"},
		"add prod.gitops to site:allowDelete":                      {"prune", "path: apps, prune"},
		"add vm to site:allowDelete":                               {"vm: {address: 10.73.0.50", "shop: {address: 10.73.0.52"},
		"site:guests.vm.address: this changes from 10.73.0.50":     {"10.73.0.50", "10.73.0.52"},
		"vm.image: this changes from an image to an installer":     {"cpus: 2}", "image: {netboot: true}}"},
		"box.kind: this changes from lxc to vm":                    {"kind: lxc, ", "", "local:vztmpl/a.tar.zst", "debian"},
		"box.unprivileged: this changes from true to false":        {"kind: lxc", "kind: lxc, unprivileged: false"},
		"[vm: stops and starts the machine, because cpus changes":  {"cpus: 2}", "cpus: 4}", "memory: 1G", "memory: 2G"},
		"[box: stops and starts the machine, because nesting":      {"kind: lxc", "kind: lxc, nesting: false"},
		"prod-cp-3: restarts k3s, because tailscale changes from":  inCluster("tailscale: {tailnet: a.ts.net, authKey: {env: K}}"),
		"local-path to the default class longhorn]":                inCluster("longhorn: {version: 1.12.1}"),
		"prod-big-2: restarts k3s, because k3s.registries changes": inK3s("registries: {docker.io: {mirrors: m.example.net}}"),
	} {
		transition := plan.Compare(mustLoad(t, before...), mustLoad(t, slices.Concat(before, edits)...))
		if got := fmt.Sprint(transition.Refusals.Error(), transition.Restarts); !strings.Contains(got, want) {
			t.Errorf("want %q, got:\n%s", want, got)
		}
	}
}
