package proxmox

import (
	"fmt"
	"strings"

	"github.com/k3svm/k3svm/tests/lab/nspawn"
)

// presetFiles make a container of the lab's cloud image.
func presetFiles(setup Setup) []nspawn.File {
	files := []nspawn.File{
		{Path: "etc/cloud/cloud-init.disabled"},
		// Otherwise the image holds dpkg's lock until cloud-init ends.
		{Path: "var/lib/hold-dpkg-lock.done"},
		{Path: "root/.ssh/authorized_keys", Content: "# --- BEGIN PVE ---\n" + strings.TrimSpace(setup.RootKeys) + "\n# --- END PVE ---\n", Private: true},
	}
	for name, content := range setup.HostKeys {
		files = append(files, nspawn.File{Path: "etc/ssh/" + name, Content: content, Private: !strings.HasSuffix(name, ".pub")})
	}
	return files
}

// startFiles are those that Proxmox writes before each start.
func startFiles(machine Machine) []nspawn.File {
	var resolver strings.Builder
	search := machine.Container.SearchDomains
	short, _, dotted := strings.Cut(machine.Name, ".")
	names := short
	if dotted {
		names = machine.Name + " " + short
	} else if len(search) > 0 {
		names = short + "." + search[0] + " " + short
	}
	if len(search) > 0 {
		fmt.Fprintln(&resolver, "search", strings.Join(search, " "))
	}
	for _, server := range machine.Container.Nameservers {
		fmt.Fprintln(&resolver, "nameserver", server)
	}
	address := "127.0.1.1"
	if len(machine.NICs) > 0 && machine.NICs[0].Address.IsValid() {
		address = machine.NICs[0].Address.Addr().String()
	}
	files := []nspawn.File{
		{Path: "etc/hostname", Content: short + "\n"},
		{Path: "etc/hosts", Content: "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n" + address + " " + names + "\n"},
		{Path: "etc/resolv.conf", Content: resolver.String()},
	}
	for _, nic := range machine.NICs {
		files = append(files, networkFile(nic))
	}
	return files
}

// networkFile is for systemd-networkd, since the lab's image has no ifupdown.
func networkFile(nic NIC) nspawn.File {
	content := fmt.Sprintf("[Match]\nName=%s\n\n[Network]\nIPv6AcceptRA=false\n", nic.Name)
	if nic.Address.IsValid() {
		content += fmt.Sprintf("Address=%s\n", nic.Address)
	}
	if nic.Gateway.IsValid() {
		content += fmt.Sprintf("Gateway=%s\n", nic.Gateway)
	}
	return nspawn.File{Path: "etc/systemd/network/" + nic.Name + ".network", Content: content}
}
