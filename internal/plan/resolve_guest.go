package plan

import (
	"cmp"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

var (
	parseKind    = matching(`^(?i)(vm|lxc)$`, "a kind of guest", "Write vm or lxc.")
	parsePower   = matching(`^(?i)(running|stopped)$`, "a power state", "Write running or stopped.")
	parseNICName = matching(`^[A-Za-z][A-Za-z0-9_.-]{0,14}$`, "the name of a network card", "Use up to 15 letters and digits, such as eth0.")
	parseVztmpl  = matching(`^[A-Za-z][A-Za-z0-9_.-]*:vztmpl/[^/\s,]+\.tar(\.(zst|gz|xz|bz2))?$`, "a container template",
		"Write storage:vztmpl/file, with a file that `pveam available` or `pveam list` shows.")
	storedISO    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*:iso/[^/,]+$`)
	laterNICName = regexp.MustCompile(`^eth[1-7]$`)
)

func (r *resolver) resolveGuests() {
	r.plan.Guests = map[string]Guest{}
	for name, given := range Sorted(r.site.Guests) {
		r.plan.Guests[name] = r.resolveGuest(name, given)
	}
}

func (r *resolver) resolveGuest(name string, given spec.Guest) Guest {
	at := spec.Root("guests").Key(name)
	isContainer := strings.EqualFold(parse(r, at.Key("kind"), given.Kind, parseKind), LXC)
	defaults := defaultSettings()
	if isContainer {
		defaults.Hardware, defaults.OSDisk = Hardware{CPUs: 1, Sockets: 1, Memory: 512 * MiB}, OSDisk{Size: 8 * GiB, AtLeast: true}
	}
	if given.Image.ISO != "" || given.Image.Netboot {
		defaults.unmounted, defaults.Hardware.Agent = true, false
	}
	settings := r.resolveSettings(at, GuestRole, given.Machine, defaults)
	node := settings.node("", GuestRole)
	node.Name = name
	if require(r, at, name, "media", parseHostname) != "" {
		r.claimName(at, name)
	}
	if hostname := parse(r, at.Key("hostname"), given.Hostname, parseHostname); hostname != "" && hostname != name {
		node.OwnHostname = hostname
		r.claimName(at.Key("hostname"), hostname)
	}
	node.Hypervisor = choose(r, at.Key("hypervisor"), given.Hypervisor, "hypervisor", r.site.Hypervisors)
	if given.VMID != nil {
		node.VMID = r.between(at.Key("vmId"), given.VMID, lowestVMID, highestVMID, 0)
		r.claimVMID(at.Key("vmId"), node, false)
	}
	g := Guest{UpgradePackages: given.UpgradePackages, Stopped: strings.EqualFold(parse(r, at.Key("power"), given.Power, parsePower), "stopped")}
	if isContainer {
		node.Container, g.Image = r.resolveContainer(at, node.Hypervisor, given)
	} else {
		r.refuseSet(at, "only a container has this setting.", "Remove it, or set kind: lxc.", given.Container)
		g.Image = r.resolveVMImage(at.Key("image"), given.Image)
	}
	r.checkInstaller(at, g, given)
	node.NICs = r.guestNICs(at, node, g.Image, given)
	for i, server := range given.DNS {
		g.DNS = append(g.DNS, require(r, at.Key("dns").Index(i), server, "9.9.9.9", parseIPv4))
	}
	r.place(at.Key("image"), g.Image, &node, settings.storage)
	g.Machine = node.Machine
	return g
}

// refuseSet reports each key of the block that has a value.
func (r *resolver) refuseSet(at spec.Path, what, fix string, block any) {
	value := reflect.ValueOf(block)
	for key, field := range Sorted(spec.Fields(value.Type())) {
		if !value.FieldByIndex(field.Index).IsZero() {
			r.Add(at.Key(key), what, fix)
		}
	}
}

func (r *resolver) resolveContainer(at spec.Path, hypervisor string, given spec.Guest) (*Container, Image) {
	if r.plan.Hypervisors[hypervisor].Libvirt != nil {
		r.Add(at.Key("kind"), fmt.Sprintf("hypervisor %s is libvirt, where k3svm makes no containers.", hypervisor), "Write vm, or choose a Proxmox host.")
	}
	r.refuseSet(at.Key("hardware"), "a container has no virtual hardware.", "Remove it.", given.Hardware)
	if len(given.Disks) > 0 {
		r.Add(at.Key("disks"), "a container has only its root disk.", "Remove this, and raise osDisk.")
	}
	c := &Container{Privileged: !orDefault(given.Unprivileged, true), NICName: parse(r, at.Key("nicName"), cmp.Or(given.NICName, "eth0"), parseNICName)}
	c.Swap = parse(r, at.Key("swap"), cmp.Or(given.Swap, "512MiB"), func(text string) (Size, error) {
		if text == "0" {
			return 0, nil
		}
		return sizeBetween(0, maxMemory)(text)
	})
	if c.Nesting = orDefault(given.Nesting, !c.Privileged); c.Nesting && c.Privileged {
		r.Add(at.Key("nesting"), "Proxmox lets only root@pam, and no token, turn this on for a privileged container.", "Remove it, or keep the container unprivileged.")
	}
	if len(given.ExtraNetworks) > 0 && laterNICName.MatchString(c.NICName) {
		r.Add(at.Key("nicName"), c.NICName+" is kept for an extra network.", "Choose another name.")
	}
	image := Image{Template: require(r, at.Key("image", "template"), given.Image.Template, "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst", parseVztmpl)}
	given.Image.Template = ""
	r.refuseSet(at.Key("image"), "a container starts from a template alone.", "Remove it.", given.Image)
	return c, image
}

func (r *resolver) resolveVMImage(at spec.Path, given spec.GuestImage) Image {
	image := Image{Netboot: given.Netboot}
	switch {
	case given.ISO == "" && !given.Netboot:
		return r.resolveImage(at, given.Image)
	case given.Netboot:
		given.Netboot = false
	case storedISO.MatchString(given.ISO):
		image.StoredISO, given.ISO = given.ISO, ""
	default:
		image.ISO, image.Checksum = parse(r, at.Key("iso"), given.ISO, parseDownload), parse(r, at.Key("checksum"), given.Checksum, ParseChecksum)
		given.ISO, given.Checksum = "", ""
	}
	r.refuseSet(at, "the VM already boots an installer, which takes no such setting.", "Keep one of them.", given)
	return image
}

// checkInstaller refuses what needs a login where there is none, and the other way round.
func (r *resolver) checkInstaller(at spec.Path, g Guest, given spec.Guest) {
	if !g.Image.IsInstaller() {
		if g.Stopped {
			r.Add(at.Key("power"), "k3svm keeps this guest up over SSH, so it has to run.", "Remove this key: it is for a VM that boots an installer.")
		}
		return
	}
	type needsLogin struct {
		spec.Steps
		UpgradePackages bool     `json:"upgradePackages"`
		DNS             []string `json:"dns"`
	}
	const what, fix = "k3svm has no login on a VM that boots an installer, so it can't apply this.", "Remove it."
	r.refuseSet(at, what, fix, needsLogin{given.Steps, given.UpgradePackages, given.DNS})
	for name, disk := range Sorted(given.Disks) {
		if disk.Mount != "" {
			r.Add(at.Key("disks", name, "mount"), what, fix)
		}
	}
}

func (r *resolver) guestNICs(at spec.Path, node Node, image Image, given spec.Guest) (nics []NIC) {
	add := func(at spec.Path, network string, given spec.NIC) {
		nic := NIC{
			Network: network, FixedMAC: parse(r, at.Key("mac"), given.MAC, parseMAC),
			Address: require(r, at.Key("address"), given.Address, "a free address", hostOn(r.plan.Networks[network])),
		}
		r.claimAddress(at.Key("address"), node.Name, nic.Address)
		if nic.FixedMAC != "" {
			r.claimMAC(at.Key("mac"), nic.FixedMAC)
		}
		r.attach(network, node.Hypervisor)
		nics = append(nics, nic)
	}
	home := choose(r, at.Key("network"), given.Network, "network", r.site.Networks)
	if !image.IsInstaller() {
		r.requireGateway(home, "guest "+node.Name)
	}
	add(at, home, given.NIC)
	for name, nic := range extraNetworks(r, at, home, given.ExtraNetworks) {
		add(at.Key("extraNetworks", name), choose(r, at.Key("extraNetworks", name), name, "network", r.site.Networks), nic)
	}
	return nics
}

func parseMAC(text string) (string, error) {
	mac, err := net.ParseMAC(text)
	switch {
	case err != nil || len(mac) != 6:
		return "", mistake{fmt.Sprintf("%q is not a MAC address.", text), `Write six pairs of hex digits in quotes, such as "52:54:00:12:34:56".`}
	case mac[0]&1 != 0:
		return "", mistake{text + " is a multicast address.", "Make its first byte even."}
	case mac[0] == ownMACPrefix[0] && mac[1] == ownMACPrefix[1]:
		return "", mistake{text + " lies in the range that k3svm gives out itself.", "Remove it, or choose another."}
	}
	return mac.String(), nil
}
