//go:build lab && e2e

package tests

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pve "github.com/luthermonson/go-proxmox"
	"golang.org/x/sync/errgroup"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/cloudinit"
	"github.com/k3svm/k3svm/internal/cloudinit/iso"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/yamltext"
	"github.com/k3svm/k3svm/tests/lab"
	"github.com/k3svm/k3svm/tests/scenario"
)

// bareLimit bounds each wait of a floor or a peer.
const bareLimit = 15 * time.Minute

// bare is the guests of a story's stack file, made without Pulumi and before any clock starts.
type bare struct {
	*story
	plan    plan.Plan
	cluster plan.Cluster
	driver  hypervisor.Driver
	login   resources.Login
	token   secret.Text
}

func newBare(s *story) *bare {
	for name, value := range s.target.env() {
		s.Setenv(name, value)
	}
	s.must(s.stack.Save())
	p, _, err := stackfile.Load(s.stack.File())
	s.must(err)
	b := &bare{story: s, plan: p, cluster: p.ClusterList()[0], token: pki.NewPassword(), login: resources.Login{User: p.SSH.User, KeySeed: pki.NewPassword()}}
	b.driver, err = new(drivers.Cache).For(p.Hypervisors[p.Nodes()[0].Hypervisor], strings.ToLower(rand.Text()[:10]))
	s.must(err)
	if network := p.Networks[b.cluster.Network]; network.IsNAT() {
		s.must(b.driver.EnsureNetwork(s.ctx, network))
	}
	onEach(s, p.Nodes(), b.make)
	return b
}

func onEach[T any](s *story, items []T, work func(T) error) {
	s.Helper()
	var all errgroup.Group
	for _, item := range items {
		all.Go(func() error { return work(item) })
	}
	s.must(all.Wait())
}

func (b *bare) make(node plan.Node) error {
	m := hypervisor.MachineOf(b.plan, node)
	seed, err := iso.Pack(cloudinit.Render(cloudinit.Machine{
		InstanceID: m.Name, Hostname: m.Name, User: b.login.User, NICs: m.NICs, Networks: m.Networks,
		ClientKey: pki.ClientKey(b.login.KeySeed), HostKey: pki.HostKey(b.login.KeySeed, m.Name),
	}))
	for _, name := range m.DiskNames() {
		err = errors.Join(err, b.driver.EnsureDisk(b.ctx, m.Disk(name)))
	}
	return errors.Join(err, b.driver.PutSeed(b.ctx, m.Seed(), seed), b.driver.EnsureMachine(b.ctx, m))
}

// remove leaves the hypervisor as it was, for the next contender.
func (b *bare) remove() {
	for _, node := range b.plan.Nodes() {
		m := hypervisor.MachineOf(b.plan, node)
		b.must(errors.Join(b.driver.DeleteMachine(b.ctx, m), b.driver.DeleteSeed(b.ctx, m.Seed())))
		for _, name := range m.DiskNames() {
			b.must(b.driver.DeleteDisk(b.ctx, m.Disk(name)))
		}
	}
	b.must(b.driver.DeleteNetwork(b.ctx, b.cluster.Network))
}

// on powers a guest on if it is off, and does the work as soon as SSH answers.
func (b *bare) on(node plan.Node, work func(*remote.Shell) error) error {
	if err := b.driver.Start(b.ctx, node.Name); err != nil {
		return err
	}
	shell, err := remote.Await(b.ctx, b.login, resources.Member{Name: node.Name, Address: node.Address()}, bareLimit)
	if err != nil {
		return err
	}
	defer shell.Close()
	return work(shell)
}

func (b *bare) script(node plan.Node, script secret.Text) (printed string) {
	b.must(b.on(node, func(shell *remote.Shell) (err error) {
		printed, err = shell.Run(b.ctx, script)
		return err
	}))
	return printed
}

func (b *bare) first() plan.Node { return b.plan.Nodes()[0] }

func (b *bare) config(node plan.Node) secret.Text {
	return k3s.Config(b.cluster, node, k3s.Learned{Token: b.token, AgentToken: b.token})
}

func mirrored(parts ...string) string {
	return filepath.Join(os.Getenv(lab.EnvDir), "mirror", filepath.Join(parts...))
}

func (b *bare) binary() string { return mirrored("k3s", string(b.cluster.K3s.Version), "k3s") }

func installScript() string {
	return filepath.Join(scenario.Root(), "tests", "standins", "k3s-install", "install.sh")
}

// startK3s is the floor's script. All nodes run it at once.
func (b *bare) startK3s(node plan.Node) error {
	membership, await := k3s.Founding(), ""
	if first := b.first(); node.Name != first.Name {
		// A joiner that finds no server exits, and systemd would pause for five seconds.
		membership, await = k3s.Joining(first.Address(), nil), fmt.Sprintf("until (: </dev/tcp/%s/%d) 2>/dev/null; do sleep 0.2; done", first.Address(), k3s.APIPort)
	}
	install, err := os.ReadFile(installScript())
	if err != nil {
		return err
	}
	binary, err := os.Open(b.binary())
	if err != nil {
		return err
	}
	defer binary.Close()
	return b.on(node, func(shell *remote.Shell) error {
		if err := shell.Stream(b.ctx, "sudo install /dev/stdin /usr/local/bin/k3s", binary, io.Discard); err != nil {
			return err
		}
		_, err := shell.Run(b.ctx, secret.Text(fmt.Sprintf("install -D /dev/stdin /etc/rancher/k3s/config.yaml <<'END'\n%s%sEND\n%s\nINSTALL_K3S_EXEC=%s\n%s",
			string(b.config(node)), string(membership), await, node.Role, install)))
		return err
	})
}

func (b *bare) kube(tool string, args ...string) error {
	_, err := b.stack.Run(b.ctx, tool, append(args, "--kubeconfig", filepath.Join(b.stack.Dir, "kubeconfig"))...)
	return err
}

// persist gets past the requests that fail while etcd grows.
func (b *bare) persist(tool string, args ...string) {
	b.must(progress.Wait(b.ctx, tool, bareLimit, func(context.Context) error { return b.kube(tool, args...) }))
}

// installCilium installs our release with our values, without which no node is Ready. It doesn't wait for the pods.
func (b *bare) installCilium() {
	kubeconfig := strings.ReplaceAll(b.script(b.first(), "cat /etc/rancher/k3s/k3s.yaml"), "127.0.0.1", b.first().Address().String())
	b.must(os.WriteFile(filepath.Join(b.stack.Dir, "kubeconfig"), []byte(kubeconfig), 0o600))
	b.persist("kubectl", "apply", "--server-side", "--validate=false", "--filename", b.cluster.Cilium.GatewayAPI.Source)
	b.persist("helm", "upgrade", "--install", "cilium", mirrored("charts", "cilium-"+b.cluster.Cilium.ChartVersion+".tgz"), "--namespace", "kube-system",
		"--values", b.write("values.yaml", yamltext.Of(addons.CiliumValues(b.cluster))))
}

func (b *bare) awaitReady(nodes ...plan.Node) {
	for _, node := range nodes {
		b.persist("kubectl", "wait", "node/"+node.Name, "--for", "condition=Ready", "--timeout", "5m")
	}
}

func (b *bare) timeFloor(name string) {
	start := time.Now()
	b.timed(name, func() {
		onEach(b.story, b.plan.Nodes(), b.startK3s)
		b.report(name+"@k3s", time.Since(start).Seconds())
		b.installCilium()
		b.report(name+"@helm", time.Since(start).Seconds())
		b.awaitReady(b.plan.Nodes()...)
	})
}

// timeRoll drains, stops and starts each node by hand, and waits until it and its Cilium agent are back.
func (b *bare) timeRoll(name string) {
	for _, node := range b.plan.Nodes() {
		// Ours is off too after the first boot.
		b.script(node, "touch /etc/cloud/cloud-init.disabled")
	}
	b.timed(name, func() {
		for _, node := range b.plan.Nodes() {
			b.persist("kubectl", "drain", node.Name, "--ignore-daemonsets", "--delete-emptydir-data")
			b.must(b.driver.Shutdown(b.ctx, node.Name, false))
			boot := b.script(node, "systemctl start k3s; cat /proc/sys/kernel/random/boot_id")
			b.persist("kubectl", "wait", "node/"+node.Name, "--for", "jsonpath={.status.nodeInfo.bootID}="+strings.TrimSpace(boot))
			b.awaitReady(node)
			b.persist("kubectl", "wait", "pod", "--namespace", "kube-system", "--selector", "k8s-app=cilium", "--field-selector", "spec.nodeName="+node.Name, "--for", "condition=Ready")
			b.persist("kubectl", "uncordon", node.Name)
		}
	})
}

// timeWipe has Proxmox stop and delete all guests at once, and then all volumes, with no look before any call.
func (b *bare) timeWipe(name string) {
	host := b.target.(*proxmoxTarget)
	call := func(send func(task *pve.UPID) error) error {
		var task pve.UPID
		if err := send(&task); err != nil || task == "" {
			return err
		}
		return pve.NewTask(task, host.owner).Wait(b.ctx, 20*time.Millisecond, bareLimit)
	}
	remove := func(path string) error {
		return call(func(task *pve.UPID) error { return host.owner.Delete(b.ctx, path, task) })
	}
	guests := slices.DeleteFunc(host.vms(b.story), func(vm proxmoxVM) bool { return b.cluster.Nodes[vm.Name].Name == "" })
	b.timed(name, func() {
		onEach(b.story, guests, func(vm proxmoxVM) error {
			stopped := call(func(task *pve.UPID) error { return host.owner.Post(b.ctx, vm.path("/status/stop"), struct{}{}, task) })
			return errors.Join(stopped, remove(vm.path("?purge=1")))
		})
		onEach(b.story, host.holdings(b.story), func(held string) error {
			node, volume, _ := strings.Cut(held, " ")
			storage, _, isVolume := strings.Cut(volume, ":")
			if !isVolume {
				return nil
			}
			return remove(fmt.Sprintf("/nodes/%s/storage/%s/content/%s", node, storage, url.PathEscape(volume)))
		})
	})
	if left := host.holdings(b.story); len(left) > 1 {
		b.Fatalf("beside the disks' keeper, the host holds %v", left)
	}
}
