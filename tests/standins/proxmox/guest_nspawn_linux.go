package proxmox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/k3svm/k3svm/tests/lab/nspawn"
)

// Nspawn is a Booter of real guests, for use in the lab. Simulators that share one share its networks.
// Each bridge, and each VLAN on it, is a Linux bridge in the lab's namespace: vmbr0, vmbr0v20.
type Nspawn struct {
	mu    sync.Mutex
	links []string
}

// Connect gives the lab an address on a bridge, or with a VLAN other than 0, on that VLAN of it.
func (n *Nspawn) Connect(ctx context.Context, bridge string, vlan int, address netip.Prefix) error {
	link, err := n.link(ctx, bridge, vlan)
	if err != nil {
		return err
	}
	return runTool(ctx, "ip", "address", "replace", address.String(), "dev", link)
}

// Close removes the bridges. Close the simulators first.
func (n *Nspawn) Close() (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, link := range n.links {
		err = errors.Join(err, runTool(context.Background(), "ip", "link", "delete", link))
	}
	n.links = nil
	return err
}

func (n *Nspawn) link(ctx context.Context, bridge string, vlan int) (string, error) {
	if !inLab() {
		return "", errors.New("real guests need bridges, which are made only inside the lab")
	}
	link := bridge
	if vlan != 0 {
		link = fmt.Sprint(bridge, "v", vlan)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if slices.Contains(n.links, link) {
		return link, nil
	}
	// With no address of its own, a bridge changes it as ports come and go, and guests' ARP entries go stale.
	mac := fmt.Sprintf("02:6c:61:62:00:%02x", len(n.links))
	if err := runTool(ctx, "ip", "link", "add", link, "address", mac, "up", "type", "bridge"); err != nil {
		return "", err
	}
	n.links = append(n.links, link)
	return link, nil
}

func (n *Nspawn) card(ctx context.Context, nic NIC) (nspawn.NIC, error) {
	mac, err := net.ParseMAC(nic.MAC)
	if err != nil {
		return nspawn.NIC{}, err
	}
	link, err := n.link(ctx, nic.Bridge, nic.VLAN)
	return nspawn.NIC{MAC: mac, Bridge: link, MTU: nic.MTU, Name: nic.Name}, err
}

// Boot implements Booter. The guest is a *NspawnGuest.
func (n *Nspawn) Boot(ctx context.Context, machine Machine) (Guest, error) {
	cfg := nspawn.Config{Name: machine.Name, Dir: machine.Dir, AgentPort: machine.AgentPort}
	if machine.Container != nil {
		cfg.Preset, cfg.Imposed = presetFiles(machine.Container.Setup), startFiles(machine)
	}
	if machine.Seed != nil {
		cfg.Seed = filepath.Join(machine.Dir, "seed")
		if err := unpack(ctx, machine.Seed.ISO, cfg.Seed); err != nil {
			return nil, err
		}
	}
	for _, nic := range machine.NICs {
		card, err := n.card(ctx, nic)
		if err != nil {
			return nil, err
		}
		cfg.NICs = append(cfg.NICs, card)
	}
	for _, disk := range machine.Disks {
		cfg.Disks = append(cfg.Disks, nspawn.Disk(disk))
	}
	guest, err := nspawn.Start(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &NspawnGuest{Guest: guest, booter: n}, nil
}

// NspawnGuest is a real guest. A test can run commands in it and read its console.
type NspawnGuest struct {
	*nspawn.Guest
	booter *Nspawn
}

// AttachDisk implements Guest.
func (g *NspawnGuest) AttachDisk(disk Disk) error { return g.Guest.AttachDisk(nspawn.Disk(disk)) }

// AttachNIC implements Guest.
func (g *NspawnGuest) AttachNIC(ctx context.Context, nic NIC) error {
	card, err := g.booter.card(ctx, nic)
	if err != nil {
		return err
	}
	if nic.Name != "" {
		if err := g.WriteFile(networkFile(nic)); err != nil {
			return err
		}
		if _, err := g.Run(ctx, "timeout 20 sh -c 'until networkctl reload; do sleep 0.2; done'"); err != nil {
			return err
		}
	}
	return g.Guest.AttachNIC(ctx, card)
}

// DetachNIC implements Guest.
func (g *NspawnGuest) DetachNIC(ctx context.Context, nic NIC) error {
	mac, err := net.ParseMAC(nic.MAC)
	if err != nil {
		return err
	}
	return g.Guest.DetachNIC(ctx, mac)
}

// unpack stands in for mounting the seed, since the host's kernel may have no iso9660.
func unpack(ctx context.Context, iso, dir string) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return runTool(ctx, "bsdtar", "-x", "-f", iso, "-C", dir)
}

func runTool(ctx context.Context, tool string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if out, err := exec.CommandContext(ctx, tool, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", tool, strings.Join(args, " "), err, out)
	}
	return nil
}
