// Package nspawn runs the lab's native-speed guests: Debian under systemd-nspawn, booted
// through real cloud-init and dressed up as a VM where a container would give itself away.
//
// It needs root, and it makes links in the caller's network namespace, so it belongs in the lab.
package nspawn

import (
	"errors"
	"fmt"
	"net"
	"os"
)

// RootEnv names the variable through which the lab hands over the unpacked guest root.
const RootEnv = "K3SVM_LAB_GUEST_ROOT"

// Config describes a guest.
type Config struct {
	// Name labels the guest in errors. The hostname comes from the seed.
	Name string
	// Dir is the guest's OS disk: starting from the same folder again is a later boot of the
	// same machine. It can't itself be on an overlay.
	Dir string
	// Root is the unpacked system, never written. It defaults to $K3SVM_LAB_GUEST_ROOT.
	Root string
	// Seed is a folder with user-data, meta-data and perhaps network-config. Empty means none.
	Seed  string
	NICs  []NIC
	Disks []Disk
	// AgentPort gives the guest the port without which qemu-guest-agent doesn't start.
	AgentPort bool
	// Preset files are in the system from the start. The guest's own changes to them last.
	Preset []File
	// Imposed files are written at this start, over whatever the guest has made of them.
	Imposed []File
}

// File is a file in a guest.
type File struct {
	// Path has no leading slash.
	Path    string
	Content string
	// Private keeps it to root.
	Private bool
}

// NIC is a network card plugged into an existing bridge.
type NIC struct {
	MAC    net.HardwareAddr
	Bridge string
	// MTU defaults to 1500.
	MTU int
	// Name defaults to the next of ens18, ens19 and so on.
	Name string
}

// Disk is a data disk backed by a raw file. The guest sees it as /dev/sdb, /dev/sdc and so on.
type Disk struct {
	Path   string
	Serial string
}

func (c *Config) setDefaults() error {
	if c.Root == "" {
		c.Root = os.Getenv(RootEnv)
	}
	if c.Root == "" {
		return fmt.Errorf("no guest root: run inside the lab, which sets %s", RootEnv)
	}
	if c.Dir == "" {
		return errors.New("no folder for the OS disk")
	}
	return nil
}
