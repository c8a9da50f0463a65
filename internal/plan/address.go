package plan

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// AddressRange is a run of IPv4 addresses, both ends included. The zero value holds none.
type AddressRange struct {
	First netip.Addr `json:"first"`
	Last  netip.Addr `json:"last"`
}

// IsValid reports whether the range holds any address.
func (r AddressRange) IsValid() bool { return r.First.IsValid() }

func (r AddressRange) String() string {
	if !r.IsValid() {
		return ""
	}
	return r.First.String() + "-" + r.Last.String()
}

// Contains reports whether the address lies in the range.
func (r AddressRange) Contains(a netip.Addr) bool {
	return r.IsValid() && !a.Less(r.First) && !r.Last.Less(a)
}

func toNumber(a netip.Addr) uint32 { return binary.BigEndian.Uint32(a.AsSlice()) }

func toAddress(n uint32) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, n)))
}

// Offset returns the address n places after a.
func Offset(a netip.Addr, n int) netip.Addr { return toAddress(toNumber(a) + uint32(n)) }

func lastAddress(p netip.Prefix) netip.Addr {
	return toAddress(toNumber(p.Addr()) | (1<<(32-p.Bits()) - 1))
}

// hosts is the part of a subnet that machines can use.
func hosts(p netip.Prefix) AddressRange {
	return AddressRange{p.Addr().Next(), lastAddress(p).Prev()}
}

func parseIPv4(text string) (netip.Addr, error) {
	a, err := netip.ParseAddr(text)
	if err != nil || !a.Is4() {
		return netip.Addr{}, mistake{fmt.Sprintf("%q is not an IPv4 address.", text), "Write four numbers from 0 to 255 without leading zeros, such as 10.0.0.11."}
	}
	return a, nil
}

func parseCIDR(text string) (netip.Prefix, error) {
	p, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !p.Addr().Is4():
		return netip.Prefix{}, mistake{fmt.Sprintf("%q is not an IPv4 subnet.", text), "Write an address and a prefix length, such as 10.0.0.0/24."}
	case p != p.Masked():
		return netip.Prefix{}, mistake{text + " is an address inside a subnet, not the subnet.", fmt.Sprintf("Write %s.", p.Masked())}
	case p.Bits() < 8 || p.Bits() > 30:
		return netip.Prefix{}, mistake{text + " has a prefix length outside /8 to /30.", "Choose a length in between, such as /24."}
	case !p.Addr().IsGlobalUnicast():
		return netip.Prefix{}, mistake{text + " is reserved, and can't be routed.", "Choose a private subnet, such as 10.0.0.0/24."}
	}
	return p, nil
}

// hostOn makes a parser for an address that a machine can have on the network. The network's own
// prefix length may follow it. A network whose subnet is itself wrong takes any address.
func hostOn(network Network) func(string) (netip.Addr, error) {
	return func(text string) (netip.Addr, error) {
		bare, bits, hasBits := strings.Cut(text, "/")
		a, err := parseIPv4(bare)
		if err != nil || !network.CIDR.IsValid() {
			return a, err
		}
		if hasBits && bits != fmt.Sprint(network.CIDR.Bits()) {
			return netip.Addr{}, mistake{fmt.Sprintf("%s has another prefix length than network %s, %s.", text, network.Name, network.CIDR), "Write " + bare + "."}
		}
		if usable := hosts(network.CIDR); !usable.Contains(a) {
			return netip.Addr{}, mistake{fmt.Sprintf("%s is not a host address of network %s, %s.", a, network.Name, network.CIDR), fmt.Sprintf("Choose one in %s.", usable)}
		}
		return a, nil
	}
}

// rangeOn makes a parser for first-last, a CIDR or one address on the network.
func rangeOn(network Network) func(string) (AddressRange, error) {
	return func(text string) (AddressRange, error) {
		firstText, lastText, isPair := strings.Cut(text, "-")
		if !isPair {
			lastText = text
			if block, err := netip.ParsePrefix(text); err == nil && block.Addr().Is4() && block == block.Masked() {
				firstText, lastText = block.Addr().String(), lastAddress(block).String()
			}
		}
		first, err := hostOn(network)(strings.TrimSpace(firstText))
		if err != nil {
			return AddressRange{}, err
		}
		last, err := hostOn(network)(strings.TrimSpace(lastText))
		if err != nil {
			return AddressRange{}, err
		}
		if last.Less(first) {
			return AddressRange{}, mistake{text + " ends before it starts.", fmt.Sprintf("Write %s.", AddressRange{last, first})}
		}
		return AddressRange{first, last}, nil
	}
}
