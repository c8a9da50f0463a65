//go:build lab

package tests

import (
	"strings"
	"testing"

	"github.com/k3svm/k3svm/tests/scenario"
)

func needsLab(t *testing.T) {
	if scenario.IsReal() {
		t.Skip("this scenario makes things by hand on the host, so it runs only in the lab")
	}
}

// A user's preview names all that is in the way on the host, and nothing is touched.
func TestLibvirtPreflight(t *testing.T) {
	needsLab(t)
	s := newStory(t, onLibvirt(t))
	s.virsh("define", s.write("domain.xml", `<domain type="qemu"><name>`+second+`</name><memory>65536</memory><os><type>hvm</type></os></domain>`))
	s.virsh("net-define", s.write("network.xml", `<network><name>theirs</name><ip address="10.73.0.129" netmask="255.255.255.128"/></network>`))
	defer s.virsh("net-undefine", "theirs")
	defer s.virsh("undefine", second)
	s.set(servers+".memory", "4TiB")
	s.set(servers+".hardware", block{"cpuType": "x86-64-v9"})
	s.set("networks.storage", block{"cidr": "10.20.0.0/24", "bridge": "br7"})
	s.set(cluster+".network", "k3s-dev")
	s.set(servers+".extraNetworks.storage.firstAddress", "10.20.0.11")
	s.set(cluster+".image.url", s.stack.Config["clusters"].(block)["k3s-dev"].(block)["image"].(block)["url"].(string)+".old")
	s.upFails("domain named "+second+" that this stack didn't make", "overlaps libvirt's network theirs", "need 12TiB more memory",
		"can't offer the CPU model x86-64-v9", "has no bridge br7", "404 Not Found")
	if held := s.target.holdings(s); len(held) != 2 {
		t.Errorf("the host holds %v", held)
	}
}

// A machine on a bridge doesn't come up in time. The error shows its console, any edit is still allowed, and destroy removes it.
func TestAFailedFirstBootOnLibvirt(t *testing.T) {
	needsLab(t)
	s := newStory(t, onLibvirt(t))
	_, err := scenario.Run(s.ctx, "sh", "-c", "ip link add br0 up type bridge && ip address add 10.73.0.1/24 dev br0")
	s.must(err)
	defer func() { _, _ = scenario.Run(s.ctx, "ip", "link", "delete", "br0") }()
	s.set("networks.k3s-dev", block{"cidr": "10.73.0.0/24", "bridge": "br0", "gateway": "10.73.0.1"})
	s.set(servers+".count", 1)
	s.set(cluster+".image", block{"path": s.write("broken.raw", diskThatSays("no system here\n"))})
	s.set("timeouts.boot", "8s")
	s.upFails("gave up after 8s of waiting for SSH on "+first, "The console's last lines:", "no system here")

	t.Log("a domain that is undefined by hand comes back on its own OS disk")
	disk := s.virsh("domblklist", first)[1]
	s.target.deleteMachine(s, first)
	_, err = scenario.Run(s.ctx, "qemu-img", "snapshot", "-c", "the-same-disk", disk)
	s.must(err)
	s.upFails("no system here")
	printed, err := scenario.Run(s.ctx, "qemu-img", "info", "--force-share", disk)
	s.must(err)
	s.wantText(printed, "the-same-disk")

	s.set(servers+".firstAddress", "10.73.0.21")
	s.set(servers+".hardware", block{"sockets": 1, "maxCpus": 2, "cpuType": "qemu64", "machine": "pc", "firmware": "uefi"})
	s.set("timeouts.boot", "1s")
	s.upFails("waiting for SSH on " + first + " (10.73.0.21)")
	definition := strings.Join(s.virsh("dumpxml", "--inactive", first), " ")
	s.wantText(definition, "<source bridge='br0'/>", "06:6b:0a:49:00:15", "current='1'>2</vcpu>", ">qemu64</model>", "machine='pc-i440fx", "org.qemu.guest_agent.0", "efi")
	if strings.Contains(definition, "type='volume'") {
		t.Error("a disk is given as a pool volume, which AppArmor doesn't follow")
	}
	s.destroy()
}

// diskThatSays is a raw disk whose boot sector writes a line to the serial port for ever.
func diskThatSays(line string) string {
	const program = "\x31\xc0\x8e\xd8\xba\xf8\x03" + // xor ax,ax; mov ds,ax; mov dx,0x3f8
		"\xbe\x14\x7c" + // again: mov si,line
		"\xac\xee\x3c\x0a\x75\xfa" + // next: lodsb; out dx,al; cmp al,'\n'; jne next
		"\xfb\xf4\xeb\xf3" // sti; hlt; jmp again
	disk := make([]byte, 1<<20)
	copy(disk, program+line)
	copy(disk[510:], "\x55\xaa")
	return string(disk)
}
