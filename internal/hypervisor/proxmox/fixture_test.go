package proxmox

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
	sim "github.com/k3svm/k3svm/tests/standins/proxmox"
)

const (
	appliance   = "debian-13-standard_13.1-2_amd64.tar.zst"
	applianceID = "local:vztmpl/" + appliance
)

// host is a driver on a simulator whose guests do nothing. Its token has the documented role.
type host struct {
	*testing.T
	*Driver
	ctx context.Context
	sim *sim.Simulator
}

func token(more ...string) sim.Token {
	return sim.Token{ID: "k3svm@pve!test", Secret: "s", ACL: []sim.Grant{{Path: "/", Privileges: append(Privileges(), more...)}}}
}

func newHost(t *testing.T, options sim.Options) *host {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	h := &host{T: t, ctx: ctx}
	options.Tokens, options.Appliances, options.Pools = []sim.Token{token()}, []string{appliance}, []string{"site"}
	options.Timing = sim.Timing{Task: max(options.Timing.Task, time.Microsecond), Allocation: time.Microsecond, Statistics: time.Microsecond}
	var err error
	h.sim, err = sim.Start(options)
	h.must(err)
	t.Cleanup(func() {
		h.must(h.sim.Close())
		for _, version := range []sim.Version{sim.V8, sim.V9} {
			if contract, err := sim.LoadContract(sim.ContractPath(version)); !errors.Is(err, fs.ErrNotExist) {
				h.must(err)
				h.must(contract.Check(h.sim.Requests()))
			}
		}
	})
	driver, err := New(plan.Hypervisor{Name: "pve", Proxmox: &plan.Proxmox{
		Endpoint: h.sim.URL() + "/api2/json", Node: "pve", Insecure: new(true), ImageStorage: "local", Pool: "site",
		Token: spec.Credential{Value: secret.Text(token().String())},
	}}, strings.ToLower(rand.Text()[:8]))
	h.must(err)
	h.Driver = driver.(*Driver)
	return h
}

// newRun forgets all that the process has learnt.
func (h *host) newRun() { h.registry = registryFor(h.endpoint, rand.Text()) }

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) wantError(err error, part string) {
	h.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		h.Fatalf("got %v, want an error with %q", err, part)
	}
}

func (h *host) status(m hypervisor.Machine) hypervisor.Status {
	h.Helper()
	status, err := h.Inspect(h.ctx, m)
	h.must(err)
	return status
}

// ensure also checks that no drift is left.
func (h *host) ensure(m hypervisor.Machine) hypervisor.Status {
	h.Helper()
	h.must(h.EnsureMachine(h.ctx, m))
	status := h.status(m)
	if !status.Exists || len(status.Drift) > 0 || status.OSDisk != m.OSDisk.Size {
		h.Fatalf("%s is %+v", m.Name, status)
	}
	return status
}

func (h *host) wantDrift(m hypervisor.Machine, want ...string) {
	h.Helper()
	if got := h.status(m).Drift; !slices.Equal(got, want) {
		h.Errorf("the drift is %v, want %v", got, want)
	}
}

func (h *host) wantConfig(id int, want params) {
	h.Helper()
	guest, _ := h.sim.VM(id)
	for key, value := range want {
		if got := guest.Config[key]; got != value {
			h.Errorf("%s is %q, want %q", key, got, value)
		}
	}
}

func (h *host) wantVolumes(count int, content ...string) {
	h.Helper()
	if got := h.sim.Volumes(content...); len(got) != count {
		h.Fatalf("want %d volumes of %v, got %v", count, content, got)
	}
}

// wantProblems takes parts of the whole report, or none for a clean one.
func (h *host) wantProblems(m hypervisor.Machine, parts ...string) {
	h.Helper()
	at := spec.Root("guests").Key(m.Name)
	problems := h.Preflight(h.ctx, hypervisor.Needs{Machines: []hypervisor.Need{{Machine: m, Path: at, ImagePath: at.Key("image")}}})
	if (len(problems) == 0) != (len(parts) == 0) {
		h.Fatalf("want problems %q, got %v", parts, problems)
	}
	for _, part := range parts {
		h.wantError(problems, part)
	}
}

func (h *host) file(name string, content []byte) string {
	path := filepath.Join(h.TempDir(), name)
	h.must(os.WriteFile(path, content, 0o600))
	return path
}

func guest(name string, last byte, image plan.Image) hypervisor.Machine {
	return hypervisor.Machine{
		Machine: plan.Machine{
			Name: name, Tags: []string{"k3svm", "dns"}, Description: "A guest.", OnBoot: true,
			Hardware: plan.Hardware{CPUs: 2, MaxCPUs: 2, Sockets: 1, Memory: plan.GiB, CPUType: plan.HostCPU, Machine: "q35"},
			OSDisk:   plan.OSDisk{Size: 8 * plan.GiB, Storage: "local-lvm"},
			NICs:     []plan.NIC{{Network: "lan", Address: netip.AddrFrom4([4]byte{192, 168, 0, last})}},
		},
		Image: image,
		Networks: map[string]plan.Network{
			"lan": {
				Name: "lan", CIDR: netip.MustParsePrefix("192.168.0.0/24"), Bridge: "vmbr0", Gateway: netip.MustParseAddr("192.168.0.1"),
				DNS: []netip.Addr{netip.MustParseAddr("192.168.0.3"), netip.MustParseAddr("192.168.0.1")}, Domain: "home.example.net",
			},
			"media": {Name: "media", CIDR: netip.MustParsePrefix("192.168.30.0/24"), Bridge: "vmbr0", VLAN: 30, MTU: 1400},
		},
	}
}

var mediaNIC = plan.NIC{Network: "media", Address: netip.MustParseAddr("192.168.30.30")}

func container(name string, last byte) hypervisor.Machine {
	m := guest(name, last, plan.Image{Template: applianceID})
	m.Hardware = plan.Hardware{CPUs: 1, Memory: plan.GiB}
	m.Container, m.RootKey = &plan.Container{Nesting: true, NICName: "eth0"}, pki.ClientKey("seed").Public()
	return m
}
