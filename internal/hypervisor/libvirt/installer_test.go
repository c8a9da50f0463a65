package libvirt

import (
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

func machine(image plan.Image) hypervisor.Machine {
	return hypervisor.Machine{
		Machine:  plan.Machine{Name: "talos", NICs: []plan.NIC{{Network: "lan", FixedMAC: "52:54:00:aa:bb:cc"}}},
		Image:    image,
		Networks: map[string]plan.Network{"lan": {Bridge: "br0"}},
	}
}

func compact(t *testing.T, domain *libvirtxml.Domain) string {
	text, err := domain.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "> <", "><")
}

func TestANetbootDomainTriesItsDiskFirst(t *testing.T) {
	m := machine(plan.Image{Netboot: true})
	dom := &domain{defined: newDomain(m, "owner", "/pool/os.qcow2", "")}
	if err := (session{owner: "owner"}).setInstaller(t.Context(), dom, m); err != nil {
		t.Fatal(err)
	}
	text := compact(t, &dom.defined)
	for _, want := range []string{
		`<target dev="vda" bus="virtio"></target><boot order="1">`,
		`<driver name="qemu" type="raw"></driver><target dev="sda" bus="scsi"></target><readonly></readonly><boot order="2">`,
		`<mac address="52:54:00:aa:bb:cc"></mac><source bridge="br0"></source><boot order="3">`,
		`<graphics type="vnc" autoport="yes" listen="127.0.0.1">`,
		`<serial type="pty">`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("want %s in:\n%s", want, text)
		}
	}
}

func TestACloudImageGetsNoScreenAndNeverBootsItsSeed(t *testing.T) {
	domain := newDomain(machine(plan.Image{Source: "debian.qcow2"}), "owner", "/pool/os.qcow2", "/pool/seed.iso")
	if text := compact(t, &domain); strings.Contains(text, "<graphics") || strings.Count(text, "<boot ") != 1 {
		t.Error(text)
	}
}

func TestAnISOIsKnownByItsChecksumOrElseItsSource(t *testing.T) {
	s := session{owner: "owner"}
	listed, pinned := plan.Image{ISO: "a.iso"}, plan.Image{ISO: "a.iso", Checksum: "sha256:aa"}
	for _, test := range []struct {
		has, planned plan.Image
		holds        bool
	}{
		{listed, listed, true},
		{listed, plan.Image{ISO: "b.iso"}, false},
		{listed, plan.Image{Netboot: true}, false},
		{pinned, plan.Image{ISO: "b.iso", Checksum: "sha256:aa"}, true},
		{pinned, plan.Image{ISO: "a.iso", Checksum: "sha256:bb"}, false},
	} {
		domain := newDomain(machine(test.has), "owner", "/pool/os.qcow2", "/pool/"+s.isoPrefix()+machine(test.has).ISOKey()+"aa.iso")
		if got := s.holdsISO(&domain, machine(test.planned)); got != test.holds {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
