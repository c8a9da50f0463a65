package proxmox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const defaultMTU = 1500

// assemble builds the machine that a config describes. An error is a start that fails.
// What only the guest would stumble over is the run's problem, and the start succeeds.
func (c *call) assemble(v *vm) (*run, error) {
	config := v.config
	r := &run{started: time.Now(), attached: map[string]*volume{}, machine: Machine{
		VMID: v.id, Name: v.name(), Node: v.node.Name, CPUs: cmp.Or(config.number("vcpus"), config.cpus()),
		Memory: config.memory(), AgentPort: config.hasAgent(),
	}}
	if err := c.checkCapacity(v); err != nil {
		return nil, err
	}
	if config["bios"] == "ovmf" && !config.has("efidisk0") {
		c.warnf("no efidisk configured! Using temporary efivars disk.")
	}
	if err := c.openDrives(v, r); err != nil {
		return nil, err
	}
	for _, option := range sortedKeys(config) {
		if !isNIC(option) {
			continue
		}
		nic, err := v.node.nic(config, option)
		if err != nil {
			c.logf("%v", err)
			return nil, errQEMU
		}
		if nic.Bridge != "" {
			r.machine.NICs = append(r.machine.NICs, nic)
		}
	}
	if problem := r.boot(config); problem != nil {
		r.problem = problem.Error()
		return r, nil //nolint:nilerr // Proxmox does not notice a guest that fails to boot.
	}
	return r, r.collectDisks(config)
}

var errQEMU = die("start failed: QEMU exited with code 1")

func (c *call) checkCapacity(v *vm) error {
	switch config := v.config; {
	case config.cpus() > v.node.CPUs:
		return die("MAX %d vcpus allowed per VM on this node", v.node.CPUs)
	case config.number("vcpus") > config.cpus():
		c.logf("kvm: Invalid CPU topology: maxcpus must be equal to or greater than smp")
		return errQEMU
	case config.hotplugs("memory") && !config.flag("numa"):
		return die("NUMA needs to be enabled for memory hotplug")
	case c.memoryInUse(v.node)+config.memory() > v.node.Memory:
		c.logf("kvm: cannot set up guest memory 'pc.ram': Cannot allocate memory")
		return errQEMU
	}
	return nil
}

func (c *call) openDrives(v *vm, r *run) error {
	for _, option := range v.config.drives() {
		d := v.config.drive(option)
		if d.isEmpty() {
			continue
		}
		if r.attached[option] = v.node.volume(d.file()); r.attached[option] == nil {
			return die("volume '%s' does not exist", d.file())
		}
		if !d.isCDROM() && c.isOpen(r.attached[option]) {
			c.logf(`kvm: %s: Failed to get "write" lock`, d.file())
			return errQEMU
		}
		if d.flag("iothread") && family(option) == "scsi" && v.config["scsihw"] != "virtio-scsi-single" {
			c.warnf("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	return nil
}

// nic describes a card. One that is unplugged, or on no bridge, has none.
func (n *node) nic(config values, option string) (NIC, error) {
	keys := config.parsed(option, nicKeys)
	if !keys.has("bridge") || keys.flag("link_down") {
		return NIC{}, nil
	}
	at := slices.IndexFunc(n.Bridges, func(bridge Bridge) bool { return bridge.Name == keys["bridge"] })
	if at < 0 {
		return NIC{}, die("bridge '%s' does not exist", keys["bridge"])
	}
	nic := NIC{MAC: strings.ToLower(keys["macaddr"]), Bridge: keys["bridge"], VLAN: keys.number("tag"), MTU: cmp.Or(keys.number("mtu"), defaultMTU)}
	bridgeMTU := cmp.Or(n.Bridges[at].MTU, defaultMTU)
	if nic.MTU == 1 {
		nic.MTU = bridgeMTU
	}
	if nic.MTU > bridgeMTU {
		return NIC{}, die("netdev %s: MTU '%d' is bigger than the bridge MTU '%d'", option, nic.MTU, bridgeMTU)
	}
	return nic, nil
}

// boot follows a cloud image from the firmware to cloud-init, and says where it would get stuck.
func (r *run) boot(config values) error {
	order := config.bootOrder()
	if config.parsed("boot", bootKeys).has("legacy") || !config.has("boot") {
		order = append([]string{config["bootdisk"]}, defaultBootOrder(config)...)
	}
	at := slices.IndexFunc(order, func(option string) bool { return r.attached[option] != nil && r.attached[option].bootable })
	if at < 0 {
		return errors.New("no disk in the boot order holds a system")
	}
	if config.drive(order[at]).isCDROM() {
		// An installer waits for its user, and heeds the power button.
		r.guest = newLightGuest(nil, false)
		return nil
	}
	r.bootDrive = order[at]
	if !kernelSees(config, r.bootDrive) {
		return fmt.Errorf("a cloud kernel has no driver for the controller of the OS disk, %s", r.bootDrive)
	}
	if config["serial0"] != "socket" {
		return errors.New("the kernel panics while growing the root disk, because its console, serial0, is missing")
	}
	system := r.attached[r.bootDrive]
	r.machine.Dir = filepath.Join(system.dir, "system")
	err := r.findSeed(config)
	if errors.Is(err, errNoSeed) && system.provisioned {
		return nil
	}
	return err
}

// kernelSees reports whether a cloud kernel finds a drive in time.
func kernelSees(config values, option string) bool {
	switch family(option) {
	case "virtio":
		return true
	case "scsi":
		return strings.HasPrefix(config["scsihw"], "virtio-scsi-")
	case "ide":
		return !strings.Contains(config["machine"], "q35") && config["bios"] != "ovmf"
	default:
		return false
	}
}

var errNoSeed = errors.New("cloud-init finds no CD-ROM labelled cidata with user-data and meta-data, on a bus that it sees")

func (r *run) findSeed(config values) error {
	for _, option := range config.drives() {
		d, vol := config.drive(option), r.attached[option]
		if d.isCloudInit() {
			return fmt.Errorf("cloud-init reads Proxmox's own drive at %s, and not the seed", option)
		}
		if vol == nil || vol.content != "iso" || !kernelSees(config, option) {
			continue
		}
		label, files, err := readISO(vol.dataPath())
		if err != nil || label != "cidata" && label != "CIDATA" || files["user-data"] == nil || files["meta-data"] == nil {
			continue
		}
		if r.machine.Seed != nil {
			return errors.New("there are two seeds, and cloud-init may read either")
		}
		r.machine.Seed = &Seed{ISO: vol.dataPath(), UserData: files["user-data"], MetaData: files["meta-data"], NetworkConfig: files["network-config"]}
	}
	if r.machine.Seed == nil {
		return errNoSeed
	}
	return nil
}

func (r *run) collectDisks(config values) error {
	for _, option := range config.drives() {
		d := config.drive(option)
		if option == r.bootDrive || d.isCDROM() || r.attached[option] == nil || !kernelSees(config, option) {
			continue
		}
		disk, err := r.attached[option].asDisk(option, d)
		if err != nil {
			return err
		}
		r.machine.Disks = append(r.machine.Disks, disk)
	}
	return nil
}

// asDisk makes sure that the volume has its sparse file, at its present size.
func (vol *volume) asDisk(option string, d drive) (Disk, error) {
	file, err := os.OpenFile(vol.dataPath(), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return Disk{}, err
	}
	return Disk{Path: vol.dataPath(), Serial: cmp.Or(d.serial(), "drive-"+option)}, errors.Join(file.Truncate(vol.size), file.Close())
}
