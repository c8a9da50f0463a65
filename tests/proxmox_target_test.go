//go:build lab

package tests

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// fingerprintEnv pins the certificate of a real Proxmox.
const fingerprintEnv = "K3SVM_PROXMOX_FINGERPRINT"

// proxmoxTarget reaches the simulator, or a real Proxmox, through the API alone.
type proxmoxTarget struct {
	t testing.TB
	// sim is nil for a real one.
	sim    *proxmox.Simulator
	guests *proxmox.Nspawn
	owner  *pve.Client
	token  string
	before []string
}

// documentedPrivileges reads the role out of the manual, so that the scenarios prove the manual.
func documentedPrivileges(t testing.TB) []string {
	page, err := os.ReadFile(filepath.Join(scenario.Root(), "docs", "proxmox.md"))
	role := regexp.MustCompile(`--privs '([^']+)'`).FindSubmatch(page)
	if err != nil || role == nil {
		t.Fatalf("docs/proxmox.md has no role: %v", err)
	}
	return strings.Fields(string(role[1]))
}

func onProxmox(t *testing.T) target { return newProxmox(t, proxmox.Options{}) }

// newProxmox starts the host of Pulumi.proxmox.yaml, with real guests unless the options say otherwise.
func newProxmox(t testing.TB, options proxmox.Options) *proxmoxTarget {
	t.Helper()
	p := &proxmoxTarget{t: t}
	s := &story{TB: t, ctx: t.Context()}
	if scenario.IsReal() {
		if options.Nodes != nil || options.VMs != nil || options.Booter != nil {
			t.Skip("this scenario needs the simulator")
		}
		endpoint, err := plan.ParseProxmoxEndpoint(os.Getenv("PROXMOX_VE_ENDPOINT"))
		s.must(err)
		p.token = os.Getenv("PROXMOX_VE_API_TOKEN")
		p.owner = newClient(endpoint, p.token, &http.Client{Transport: &http.Transport{TLSClientConfig: pinned(os.Getenv(fingerprintEnv))}})
	} else {
		p.simulate(s, options)
	}
	p.before = p.holdings(s)
	return p
}

func pinned(fingerprint string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: fingerprint != "", VerifyConnection: func(state tls.ConnectionState) error {
		if got := fmt.Sprintf("%X", sha256.Sum256(state.PeerCertificates[0].Raw)); fingerprint != "" && got != strings.ReplaceAll(fingerprint, ":", "") {
			return errors.New("the certificate lacks the fingerprint in " + fingerprintEnv)
		}
		return nil
	}}
}

func newClient(endpoint, token string, transport *http.Client) *pve.Client {
	id, secret, _ := strings.Cut(token, "=")
	return pve.NewClient(endpoint, pve.WithAPIToken(id, secret), pve.WithHTTPClient(transport))
}

func (p *proxmoxTarget) simulate(s *story, options proxmox.Options) {
	s.Helper()
	options.Version = cmp.Or(options.Version, proxmox.V9)
	if options.Nodes == nil {
		options.Nodes = []proxmox.Node{{Name: "proxmox"}}
	}
	if options.Storages == nil {
		options.Storages = []proxmox.Storage{
			{Name: "local", Type: "dir", Content: []string{"iso", "vztmpl", "import"}},
			{Name: "Storage", Type: "lvmthin", Content: []string{"images"}},
			{Name: "local-zfs", Type: "zfspool", Content: []string{"images"}},
		}
	}
	if options.Booter == nil {
		p.guests = new(proxmox.Nspawn)
		s.Cleanup(func() { s.must(p.guests.Close()) })
		s.must(p.guests.Connect(s.ctx, "vmbr0", 0, netip.MustParsePrefix("192.168.1.1/24")))
		options.Booter = p.guests
	}
	root := proxmox.Token{ID: "root@pam!owner", Secret: rand.Text(), ACL: []proxmox.Grant{{Path: "/", Privileges: proxmox.Privileges(options.Version)}}}
	ours := proxmox.Token{ID: "k3svm@pve!pulumi", Secret: rand.Text(), ACL: []proxmox.Grant{{Path: "/", Privileges: documentedPrivileges(s)}}}
	options.Tokens = []proxmox.Token{root, ours}
	var err error
	p.sim, err = proxmox.Start(options)
	s.must(err)
	s.Cleanup(func() {
		p.checkContracts(ours.ID)
		s.must(p.sim.Close())
	})
	endpoint, err := plan.ParseProxmoxEndpoint(p.sim.URL())
	s.must(err)
	p.token, p.owner = ours.String(), newClient(endpoint, root.String(), p.sim.Client())
}

// checkContracts holds every request of the product against both releases' published API.
func (p *proxmoxTarget) checkContracts(tokenID string) {
	sent := slices.DeleteFunc(p.sim.Requests(), func(r proxmox.Request) bool { return r.Token != tokenID })
	for _, version := range []proxmox.Version{proxmox.V8, proxmox.V9} {
		contract, err := proxmox.LoadContract(proxmox.ContractPath(version))
		if errors.Is(err, fs.ErrNotExist) {
			p.t.Logf("the requests were not checked against Proxmox %s: its contract file is absent", version)
			continue
		}
		if err == nil {
			err = contract.Check(sent)
		}
		if err != nil {
			p.t.Errorf("Proxmox %s: %v", version, err)
		}
	}
	if path := os.Getenv("K3SVM_PROXMOX_REQUESTS"); path != "" {
		var lines strings.Builder
		for _, r := range sent {
			fmt.Fprintln(&lines, r.Status, r.Method, r.Path, r.Params)
		}
		if err := os.WriteFile(path, []byte(lines.String()), 0o600); err != nil {
			p.t.Error(err)
		}
	}
}

func (p *proxmoxTarget) config() scenario.Config {
	config, err := scenario.LoadConfig("Pulumi.proxmox.yaml")
	if err != nil {
		p.t.Fatal(err)
	}
	config.Set(servers+".addresses", nil)
	config.Set(servers+".count", 3)
	config.Set(servers+".firstAddress", "192.168.1.41")
	config.Set(servers+".cpus", 2)
	config.Set(servers+".memory", "4GiB")
	config.Set(servers+".osDisk", "16GiB")
	config.Set(servers+".disks.longhorn.size", "1GiB")
	config.Set(servers+".disks.etcd.size", "2GiB")
	config.Set("hypervisors.proxmox.proxmox.fingerprint", os.Getenv(fingerprintEnv))
	if p.sim != nil {
		config.Set("hypervisors.proxmox.proxmox.fingerprint", p.sim.Fingerprint())
	}
	config.UseMirror()
	return config
}

func (p *proxmoxTarget) env() map[string]string {
	if p.sim == nil {
		return nil
	}
	return map[string]string{"PROXMOX_VE_ENDPOINT": p.sim.URL(), "PROXMOX_VE_API_TOKEN": p.token}
}

type proxmoxVM struct {
	VMID       int
	Name, Node string
}

func (v proxmoxVM) path(rest string) string {
	return fmt.Sprintf("/nodes/%s/qemu/%d%s", v.Node, v.VMID, rest)
}

func (p *proxmoxTarget) vms(s *story) (all []proxmoxVM) {
	s.Helper()
	s.must(p.owner.Get(s.ctx, "/cluster/resources?type=vm", &all))
	return all
}

func (p *proxmoxTarget) vm(s *story, name string) (found proxmoxVM) {
	s.Helper()
	s.eventually(20*time.Second, func() error {
		all := p.vms(s)
		i := slices.IndexFunc(all, func(v proxmoxVM) bool { return v.Name == name })
		if i < 0 {
			return fmt.Errorf("Proxmox has no VM %s", name)
		}
		found = all[i]
		return nil
	})
	return found
}

func (p *proxmoxTarget) await(s *story, task *pve.UPID, err error) {
	s.Helper()
	s.must(err)
	s.must(pve.NewTask(*task, p.owner).Wait(s.ctx, 50*time.Millisecond, 2*time.Minute))
}

func (p *proxmoxTarget) powerOff(s *story, node string) {
	var task pve.UPID
	p.await(s, &task, p.owner.Post(s.ctx, p.vm(s, node).path("/status/stop"), struct{}{}, &task))
}

// deleteMachine removes a VM as the web interface does by default: with every disk that bears its id.
func (p *proxmoxTarget) deleteMachine(s *story, node string) {
	p.powerOff(s, node)
	var task pve.UPID
	p.await(s, &task, p.owner.Delete(s.ctx, p.vm(s, node).path("?purge=1&destroy-unreferenced-disks=1"), &task))
}

func (p *proxmoxTarget) holdings(s *story) (all []string) {
	s.Helper()
	for _, v := range p.vms(s) {
		all = append(all, fmt.Sprint("VM ", v.VMID))
	}
	var storages []struct{ Node, Storage string }
	s.must(p.owner.Get(s.ctx, "/cluster/resources?type=storage", &storages))
	for _, storage := range storages {
		var volumes []struct{ VolID string }
		s.must(p.owner.Get(s.ctx, fmt.Sprintf("/nodes/%s/storage/%s/content", storage.Node, storage.Storage), &volumes))
		for _, volume := range volumes {
			all = append(all, storage.Node+" "+volume.VolID)
		}
	}
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(p.before, name) })
}
