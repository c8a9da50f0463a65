package nspawn

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// AttachNIC hot-plugs a network card.
func (g *Guest) AttachNIC(ctx context.Context, nic NIC) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping {
		return errOff
	}
	if err := g.boot.plugNIC(ctx, nic); err != nil {
		return err
	}
	g.nics = append(g.nics, nic)
	return nil
}

// DetachNIC pulls out the network card with that address.
func (g *Guest) DetachNIC(ctx context.Context, mac net.HardwareAddr) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.nics = slices.DeleteFunc(g.nics, func(nic NIC) bool { return slices.Equal(nic.MAC, mac) })
	return g.boot.unplugNIC(ctx, mac.String())
}

func (b *boot) plugNIC(ctx context.Context, nic NIC) error {
	link := "tap" + strings.ToLower(rand.Text()[:10])
	mtu := strconv.Itoa(cmp.Or(nic.MTU, 1500))
	// A bridge takes the lowest address of its ports, so this end's is high, as libvirt's are.
	hostMAC := make(net.HardwareAddr, 6)
	_, _ = rand.Read(hostMAC)
	hostMAC[0] = 0xfe
	err := ip(ctx, "link", "add", link, "address", hostMAC.String(), "mtu", mtu, "type", "veth",
		"peer", "name", cmp.Or(nic.Name, b.freeNICName()), "address", nic.MAC.String(), "mtu", mtu, "netns", strconv.Itoa(b.init.Pid))
	if err != nil {
		return err
	}
	b.links[nic.MAC.String()] = link
	return ip(ctx, "link", "set", link, "master", nic.Bridge, "up")
}

// freeNICName names cards as a Proxmox guest does, so that nothing can count on eth0.
func (b *boot) freeNICName() string {
	for slot := 18; ; slot++ {
		name := fmt.Sprintf("ens%d", slot)
		if _, err := os.Lstat(b.path("/sys/class/net", name)); err != nil {
			return name
		}
	}
}

func (b *boot) unplugNIC(ctx context.Context, mac string) error {
	link, ok := b.links[mac]
	if !ok {
		return fmt.Errorf("no network card has the address %s", mac)
	}
	delete(b.links, mac)
	return ip(ctx, "link", "delete", link)
}

func ip(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "ip", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return nil
}
