//go:build lab

package tests

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// driven is a story that calls one driver, with no Pulumi.
type driven struct {
	*story
	driver hypervisor.Driver
}

func drive(t *testing.T, host plan.Hypervisor) driven {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	driver, err := new(drivers.Cache).For(host, "0123abcd")
	d := driven{&story{TB: t, ctx: ctx}, driver}
	d.must(err)
	return d
}

// ensure also checks that no drift is left.
func (d driven) ensure(m hypervisor.Machine) hypervisor.Status {
	d.Helper()
	d.must(d.driver.EnsureMachine(d.ctx, m))
	status, err := d.driver.Inspect(d.ctx, m)
	d.must(err)
	if !status.Exists || len(status.Drift) > 0 || status.OSDisk != m.OSDisk.Size {
		d.Fatalf("%s is %+v", m.Name, status)
	}
	return status
}

// asRoot runs a command in a new container, which must have the host key with that fingerprint.
func (d driven) asRoot(m hypervisor.Machine, fingerprint, command string) string {
	d.Helper()
	var client *ssh.Client
	d.eventually(2*time.Minute, func() (err error) {
		client, err = ssh.Dial("tcp", m.Address().String()+":22", &ssh.ClientConfig{
			User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(pki.ClientKey("seed").Signer())}, Timeout: 2 * time.Second,
			HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
			HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
				if got := ssh.FingerprintSHA256(key); got != fingerprint {
					return fmt.Errorf("the host key is %s, want %s", got, fingerprint)
				}
				return nil
			},
		})
		return err
	})
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	d.must(err)
	printed, err := session.CombinedOutput(command)
	if err != nil {
		d.Fatalf("%s: %v\n%s", command, err, printed)
	}
	return string(printed)
}

// Two separate hosts on one LAN each boot a container with the same id, and root logs in with the key that Proxmox logged.
func TestContainersBootWithTheirPinnedKeys(t *testing.T) {
	needsLab(t)
	const template = "debian-13-standard_13.1-2_amd64.tar.zst"
	lan := plan.Network{CIDR: netip.MustParsePrefix("192.168.0.0/24"), Bridge: "vmbr0", Gateway: netip.MustParseAddr("192.168.0.1"), Domain: "home.example.net"}
	lan.DNS = []netip.Addr{lan.Gateway}
	s, guests := &story{TB: t}, new(proxmox.Nspawn)
	t.Cleanup(func() { s.must(guests.Close()) })

	for _, n := range []byte{2, 3} {
		node, address := fmt.Sprint("hv", n), fmt.Sprint("192.168.0.1", n)
		s.must(guests.Connect(t.Context(), "vmbr0", 0, netip.MustParsePrefix(address+"/24")))
		sim, err := proxmox.Start(proxmox.Options{
			Address: address + ":8006", Nodes: []proxmox.Node{{Name: node}}, Appliances: []string{template}, Booter: guests,
			Tokens: []proxmox.Token{{ID: "k3svm@pve!" + node, Secret: node, ACL: []proxmox.Grant{{Path: "/", Privileges: documentedPrivileges(t)}}}},
		})
		s.must(err)
		t.Cleanup(func() { s.must(sim.Close()) })
		d := drive(t, plan.Hypervisor{Name: node, Proxmox: &plan.Proxmox{
			Endpoint: sim.URL() + "/api2/json", Node: node, Insecure: new(true), ImageStorage: "local", Token: spec.Credential{Value: secret.Text(sim.Token())},
		}})
		m := hypervisor.Machine{
			Machine: plan.Machine{
				Name: fmt.Sprint("dns", n), VMID: 103, Hardware: plan.Hardware{CPUs: 1, Memory: plan.GiB}, OSDisk: plan.OSDisk{Size: 8 * plan.GiB, Storage: "local-lvm"},
				NICs: []plan.NIC{{Network: "lan", Address: netip.AddrFrom4([4]byte{192, 168, 0, n})}}, Container: &plan.Container{Nesting: true, NICName: "lan0"},
			},
			Image: plan.Image{Template: "local:vztmpl/" + template}, Networks: map[string]plan.Network{"lan": lan}, RootKey: pki.ClientKey("seed").Public(),
		}
		pin := d.ensure(m).FirstHostKey
		d.must(d.driver.Start(d.ctx, m.Name))
		d.wantText(d.asRoot(m, pin, "hostname -f; cat /etc/resolv.conf; ip route; getent passwd 1000 || echo no user; ls /var/lib/cloud/instance || echo no cloud-init"),
			m.Name+".home.example.net\n", "search home.example.net\nnameserver 192.168.0.1\n", "default via 192.168.0.1 dev lan0", "no user", "no cloud-init")
		if n == 2 {
			continue
		}
		// A card changes at once, and DNS at the next start, which keeps the container's own files.
		m.Container.NICName, lan.Domain = "lan1", "example.org"
		m.Networks["lan"] = lan
		if !d.ensure(m).Pending {
			t.Error("the search domain changed in a running container")
		}
		d.wantText(d.asRoot(m, pin, "echo '# kept' >>.ssh/authorized_keys; ip route"), "dev lan1")
		d.must(d.driver.Shutdown(d.ctx, m.Name, false))
		d.must(d.driver.Start(d.ctx, m.Name))
		d.wantText(d.asRoot(m, pin, "cat /etc/resolv.conf .ssh/authorized_keys"), "search example.org\n", "# kept")
		d.must(d.driver.DeleteMachine(d.ctx, m))
		if left := sim.Volumes(); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	}
}

// An installer VM starts with a blank disk and a screen, and its ISO changes while it runs.
func TestAnInstallerVMOnLibvirt(t *testing.T) {
	needsLab(t)
	target := onLibvirt(t)
	d := drive(t, plan.Hypervisor{Name: "local", Libvirt: &plan.Libvirt{URI: "qemu:///system", Emulation: true}})
	lan := plan.Network{Name: "install", CIDR: netip.MustParsePrefix("10.73.0.0/24"), Gateway: netip.MustParseAddr("10.73.0.1")}
	d.must(d.driver.EnsureNetwork(d.ctx, lan))
	wantISOs := func(want int) {
		t.Helper()
		if got := slices.DeleteFunc(target.holdings(d.story), func(name string) bool { return !strings.HasSuffix(name, ".iso") }); len(got) != want {
			t.Fatalf("want %d ISOs, got %v", want, got)
		}
	}
	machine := func(name, mac, iso string) hypervisor.Machine {
		return hypervisor.Machine{
			Machine: plan.Machine{
				Name: name, OSDisk: plan.OSDisk{Size: plan.GiB, Storage: "default"}, NICs: []plan.NIC{{Network: lan.Name, FixedMAC: mac}},
				Hardware: plan.Hardware{CPUs: 1, MaxCPUs: 1, Sockets: 1, Memory: plan.GiB / 8, CPUType: plan.HostCPU, Machine: "q35"},
			},
			Image: plan.Image{ISO: iso}, Networks: map[string]plan.Network{lan.Name: lan},
		}
	}
	iso := d.write("one.iso", string(proxmox.InstallerISO("one")))
	a, b := machine("a", "52:54:00:00:00:0a", iso), machine("b", "52:54:00:00:00:0b", iso)
	d.ensure(a)
	d.ensure(b)
	wantISOs(1)
	d.must(d.driver.Start(d.ctx, a.Name))
	d.wantText(strings.Join(d.virsh("domdisplay", a.Name), " "), "vnc://127.0.0.1:")

	a.Image.ISO = d.write("two.iso", string(proxmox.InstallerISO("two")))
	if status := d.ensure(a); !status.Running || status.Pending || status.FirstBoot {
		t.Errorf("with a new ISO it is %+v", status)
	}
	d.wantText(strings.Join(d.virsh("domblklist", a.Name), " "), a.ISOKey())
	wantISOs(2)
	d.must(d.driver.DeleteMachine(d.ctx, b))
	wantISOs(1)

	a.Image = plan.Image{Netboot: true}
	if !d.ensure(a).Pending {
		t.Error("the boot order changed in a running VM")
	}
	wantISOs(0)
	d.must(d.driver.Shutdown(d.ctx, a.Name, true))
	d.must(d.driver.Start(d.ctx, a.Name))
	a.Image.ISO = iso
	if status := d.ensure(a); !status.Running || status.Pending {
		t.Errorf("after a restart it is %+v", status)
	}
	d.must(d.driver.DeleteMachine(d.ctx, a))
	d.must(d.driver.DeleteNetwork(d.ctx, lan.Name))
	if left := target.holdings(d.story); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
