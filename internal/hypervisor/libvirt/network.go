package libvirt

import (
	"context"
	"errors"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

type network struct {
	handle virt.Network
	libvirtxml.Network
	ours, running bool
}

func (s session) describeNetwork(handle virt.Network) (*network, error) {
	n := &network{handle: handle}
	text, err := s.NetworkGetXMLDesc(handle, uint32(virt.NetworkXMLInactive))
	if err != nil {
		return nil, err
	}
	if err := n.Unmarshal(text); err != nil {
		return nil, err
	}
	active, err := s.NetworkIsActive(handle)
	n.running = active == 1
	n.ours = s.owner != "" && n.Metadata != nil && readMark(n.Metadata.XML).Owner == s.owner
	return n, err
}

// findNetwork returns nil if no network has the name.
func (s session) findNetwork(name string) (*network, error) {
	handle, err := s.NetworkLookupByName(name)
	if isCode(err, virt.ErrNoNetwork) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return s.describeNetwork(handle)
}

// networkXML has no DHCP: machines have static addresses. libvirt's dnsmasq still answers DNS on the gateway.
func networkXML(n plan.Network, owner string) libvirtxml.Network {
	definition := libvirtxml.Network{
		Name:     n.Name,
		Metadata: &libvirtxml.NetworkMetadata{XML: mark{Owner: owner}.String()},
		Forward:  &libvirtxml.NetworkForward{Mode: "nat"},
		Bridge:   &libvirtxml.NetworkBridge{STP: "off", Delay: "0"},
		IPs:      []libvirtxml.NetworkIP{{Address: n.Gateway.String(), Prefix: uint(n.CIDR.Bits())}},
	}
	if n.MTU != 0 {
		definition.MTU = &libvirtxml.NetworkMTU{Size: uint(n.MTU)}
	}
	return definition
}

func subnetOf(n libvirtxml.Network) string {
	if len(n.IPs) == 0 {
		return ""
	}
	return fmt.Sprint(n.IPs[0].Address, n.IPs[0].Prefix, n.MTU)
}

// EnsureNetwork makes a NAT network and starts it.
func (d *Driver) EnsureNetwork(ctx context.Context, planned plan.Network) error {
	return d.do(ctx, "making network "+planned.Name, func(s session) error {
		existing, err := s.findNetwork(planned.Name)
		if err != nil {
			return err
		}
		wanted := networkXML(planned, s.owner)
		switch {
		case existing == nil:
		case !existing.ours:
			return hypervisor.ForeignError("network", planned.Name)
		case subnetOf(existing.Network) == subnetOf(wanted):
			return s.startNetwork(existing.handle, existing.running)
		default:
			// The change rules let this through only while no machine has booted on the network.
			if err := s.removeNetwork(existing); err != nil {
				return err
			}
		}
		text, err := wanted.Marshal()
		if err != nil {
			return err
		}
		handle, err := s.NetworkDefineXML(text)
		if err != nil {
			return err
		}
		if err := s.startNetwork(handle, false); err != nil {
			// It won't be in the state, so nothing else would remove it.
			return errors.Join(err, s.NetworkUndefine(handle))
		}
		return nil
	})
}

func (s session) startNetwork(handle virt.Network, running bool) error {
	if err := s.NetworkSetAutostart(handle, 1); err != nil || running {
		return err
	}
	return s.NetworkCreate(handle)
}

// NetworkStatus reports on the stack's network of that name.
func (d *Driver) NetworkStatus(ctx context.Context, name string) (hypervisor.Presence, error) {
	return query(ctx, d, callLimit, "reading network "+name, func(s session) (hypervisor.Presence, error) {
		n, err := s.findNetwork(name)
		if err != nil || n == nil || !n.ours {
			return hypervisor.Presence{}, err
		}
		return hypervisor.Presence{Exists: true, Running: n.running}, nil
	})
}

// DeleteNetwork removes the stack's network of that name.
func (d *Driver) DeleteNetwork(ctx context.Context, name string) error {
	return d.do(ctx, "deleting network "+name, func(s session) error {
		n, err := s.findNetwork(name)
		if err != nil || n == nil || !n.ours {
			return err
		}
		return s.removeNetwork(n)
	})
}

func (s session) removeNetwork(n *network) error {
	if n.running {
		if err := s.NetworkDestroy(n.handle); err != nil {
			return err
		}
	}
	return s.NetworkUndefine(n.handle)
}
