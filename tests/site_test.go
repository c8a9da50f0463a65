//go:build lab && e2e

package tests

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/phpipam"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
	"github.com/k3svm/k3svm/tests/standins/technitium"
)

// installDNS makes the guest answer as the DNS server, by passing its port on to the stand-in.
const installDNS = `printf '[Socket]\nListenStream=5380\n[Install]\nWantedBy=sockets.target\n' >/etc/systemd/system/dns.socket
printf '[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd %s\n' >/etc/systemd/system/dns.service
systemctl enable --now dns.socket`

// site is the story of a whole site on two separate hosts.
type site struct {
	*story
	hv3       *proxmoxTarget
	dns       *technitium.Server
	ipam      *phpipam.Server
	inventory string
}

// A user builds a cluster, a VM and a container, with their names in DNS and their addresses in IPAM.
func TestSite(t *testing.T) {
	s := newSite(t)
	records, zones, addresses, subnets := s.dns.Records(), s.dns.Zones(), s.ipam.Addresses(), s.ipam.Subnets()
	s.set("guests.media.address", "192.168.0.99")
	s.previewRefuses("192.168.0.99", "printer")
	s.set("guests.media.address", "192.168.0.30")
	_, err := s.stack.Preview(s.ctx)
	if s.must(brief(err)); s.hasInventory() {
		t.Fatal("the preview wrote the inventory")
	}
	s.up()

	s.wantHealthy()
	for _, inventory := range []string{"inventory.ini", "generated.yml"} {
		printed, err := s.clients.Ping(s.ctx, inventory)
		s.must(err)
		s.wantText(printed, "home-cp-1 | SUCCESS", "home-cp-2 | SUCCESS", "home-cp-3 | SUCCESS", "media | SUCCESS", "dns1 | SUCCESS")
	}
	s.wantText(s.clients.Inventory, "[kind_lxc]\ndns1\n", "[tag_docker]\nmedia\n", "[hypervisor_hv3]\nhome-cp-2\nmedia\n")
	s.wantText(s.ssh("media", "ip -brief address; ls /var/lib/k3svm"), "192.168.30.30/24", "upgraded")
	s.wantText(s.ssh("dns1", "grep -c ssh-ed25519 /root/.ssh/authorized_keys || true; sshd -T | grep ^passwordauth"), "0\npasswordauthentication no")
	s.kubectl("get", "nodes", "--tls-server-name", "api.home.home.example.net")
	s.checkNames()
	s.wantSettled()
	s.wantNoChanges(s.stack.Refresh(s.ctx))

	s.checkServicesDown()
	s.checkGuestEdits()

	s.destroy()
	if left := s.hv3.holdings(s.story); len(left) > 0 || s.hasInventory() {
		t.Errorf("destroy left the inventory, or %v", left)
	}
	if now := []any{s.dns.Records(), s.dns.Zones(), s.ipam.Addresses(), s.ipam.Subnets()}; !reflect.DeepEqual(now, []any{records, zones, addresses, subnets}) {
		t.Errorf("DNS and IPAM hold %v", now)
	}
	s.wantNoSecrets(technitium.Token, phpipam.Token, s.stack.Env["HV2_TOKEN"], s.stack.Env["HV3_TOKEN"])
}

func newSite(t *testing.T) site {
	host := func(node, storage, kind string) proxmox.Options {
		return proxmox.Options{
			Nodes: []proxmox.Node{{Name: node, Bridges: []proxmox.Bridge{{Name: "vmbr0", VLANAware: true}}}},
			Storages: []proxmox.Storage{
				{Name: "local", Type: "dir", Content: []string{"iso", "vztmpl", "import"}}, {Name: storage, Type: kind, Content: []string{"images", "rootdir"}},
			},
		}
	}
	first, second := host("hv2", "local-lvm", "lvmthin"), host("hv3", "tank", "zfspool")
	first.Appliances = []string{"debian-13-standard_13.1-2_amd64.tar.zst"}
	hv2 := newProxmox(t, first)
	second.Version, second.Booter, second.VMs = proxmox.V8, hv2.guests, []proxmox.ExistingVM{proxmox.CloudTemplate(9000, "debian13-template", "tank")}
	s := site{hv3: newProxmox(t, second), story: newStory(t, hv2), dns: technitium.Start(t), ipam: phpipam.Start(t)}
	s.must(hv2.guests.Connect(s.ctx, "vmbr0", 0, netip.MustParsePrefix("192.168.0.1/24")))
	s.dns.AddZone("home.example.net", "Primary")
	s.must(s.dns.Add(technitium.Record{Name: "printer.home.example.net", Type: "A", Value: "192.168.0.99"}))
	s.ipam.AddAddress(s.ipam.AddSubnet(phpipam.Customers, "192.168.0.0/24", "LAN"), "192.168.0.99", "printer")
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "192.168.0.1:0")
	s.must(err)
	server := &http.Server{Handler: s.dns}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { s.must(server.Close()) })

	s.use("site.yaml")
	s.set("hypervisors.hv2.proxmox.endpoint", hv2.sim.URL()+"/api2/json")
	s.set("hypervisors.hv3.proxmox.endpoint", strings.TrimPrefix(s.hv3.sim.URL(), "https://"))
	s.set("guests.dns1.commands", fmt.Sprintf(installDNS, listener.Addr()))
	s.set("ipam.phpipam.endpoint", s.ipam.URL)
	s.set("ipam.phpipam.caFile", s.ipam.CAFile)
	s.set("ipam.phpipam.app", phpipam.App)
	s.inventory = filepath.Join(s.stack.Dir, "generated.yml")
	relative, err := filepath.Rel(scenario.Root(), s.inventory)
	s.must(err)
	s.set("ansible.inventoryPath", relative)
	for name, value := range map[string]string{"HV2_TOKEN": hv2.token, "HV3_TOKEN": s.hv3.token, "TECHNITIUM_TOKEN": technitium.Token, "PHPIPAM_TOKEN": phpipam.Token} {
		s.stack.Env[name] = value
	}
	delete(s.stack.Env, "PROXMOX_VE_API_TOKEN")
	return s
}

func (s site) hasInventory() bool {
	_, err := os.Stat(s.inventory)
	return err == nil
}

func (s site) wantRecord(name, recordType, want string) {
	s.Helper()
	if got := s.dns.Lookup(name, recordType); !slices.Equal(got, []string{want}) {
		s.Errorf("%s has the %s records %q, want %q", name, recordType, got, want)
	}
}

func (s site) checkNames() {
	s.Helper()
	for name, address := range map[string]string{"dns1": "192.168.0.3", "media": "192.168.30.30", "home-cp-2": "192.168.0.42", "api.home": "192.168.0.40", "*.apps.home": "192.168.0.49"} {
		s.wantRecord(name+".home.example.net", "A", address)
	}
	s.wantRecord("3.0.168.192.in-addr.arpa", "PTR", "dns1.home.example.net")
	s.wantRecord("www.example.org", "CNAME", "media.home.example.net")
	// Beside the printer: three nodes, the API, the ingress, a container, and a VM with two cards.
	if got := s.ipam.Addresses(); len(got) != 9 {
		s.Errorf("IPAM has %v", got)
	}
}

func (s site) checkServicesDown() {
	s.Log("each service is down, and then loses an entry")
	for name, setDown := range map[string]func(bool){"Technitium": s.dns.SetDown, "phpIPAM": s.ipam.SetDown} {
		setDown(true)
		_, err := s.stack.Refresh(s.ctx)
		s.wantError(err, name)
		setDown(false)
	}
	s.wantSettled()
	s.dns.Delete("dns1.home.example.net", "A")
	s.ipam.DeleteAddress("192.168.0.30")
	s.up(optup.Refresh())
	s.checkNames()
}

func (s site) checkGuestEdits() {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	wantRestarts := func(want string, edit func()) {
		s.Helper()
		before := map[string]string{"dns1": s.ssh("dns1", bootID), "media": s.ssh("media", bootID)}
		edit()
		s.up()
		for name, boot := range before {
			if restarted := s.ssh(name, bootID) != boot; restarted != (name == want) {
				s.Errorf("%s has restarted: %t", name, restarted)
			}
		}
	}
	nodes := s.runs()
	s.Log("guests change in place")
	wantRestarts("dns1", func() {
		s.set("guests.dns1.dns", "192.168.0.1")
		s.set("guests.media.hostname", "films")
		s.set("guests.media.disks.data", block{"size": "1GiB", "mount": "/srv/data"})
	})
	s.wantText(s.ssh("media", "hostname; findmnt --noheadings --output FSTYPE /srv/data; echo kept >/srv/data/file"), "films\next4")
	s.wantRecord("films.home.example.net", "A", "192.168.0.30")
	wantRestarts("media", func() {
		s.set("guests.dns1.memory", "1GiB")
		s.set("guests.dns1.osDisk", "10GiB")
		s.set("guests.media.cpus", 6)
		s.set("guests.media.dns", "192.168.0.1")
	})
	s.wantText(s.ssh("media", "hostname; cat /srv/data/file; resolvectl dns | grep -c 192.168.0.3 || true"), "films\nkept\n0")
	s.wantNoChanges(s.stack.Up(s.ctx, optup.Refresh()))
	s.wantUntouched(nodes)

	whole := s.stack.Config.Clone()
	s.set("guests.media", nil)
	s.previewRefuses("add media to site:allowDelete")
	s.stack.Config = whole
}
