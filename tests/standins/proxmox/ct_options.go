package proxmox

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

var (
	interfaceName = matching(`[-_.\w\d]+`)
	ctNICKeys     = schema{
		"name": interfaceName.must(), "bridge": interfaceName, "hwaddr": formatted("mac-addr"), "type": oneOf("veth"),
		"ip": formatted("pve-ipv4-config"), "gw": formatted("ipv4"), "tag": integer.from(1).to(4094), "mtu": integer.from(64).to(65535), "firewall": boolean,
	}
	featureKeys = schema{"nesting": boolean, "keyctl": boolean, "fuse": boolean, "mknod": boolean}
	rootKeys    = schema{"volume": formatted("pve-lxc-mp-string").unnamed().must(), "size": formatted("disk-size")}
)

// ctOptions are what a container's config can hold, grouped as vmOptions are.
var ctOptions = map[string]schema{
	"VM.Config.CPU":    {"cores": integer.from(1).to(8192)},
	"VM.Config.Memory": {"memory": integer.from(16), "swap": integer.from(0)},
	"VM.Config.Disk":   {"rootfs": properties(rootKeys)},
	"VM.Config.Network": {
		"net[n]": properties(ctNICKeys), "hostname": formatted("dns-name").upTo(255),
		"nameserver": formatted("lxc-ip-with-ll-iface-list"), "searchdomain": formatted("dns-name-list"),
	},
	"VM.Config.Options": {
		"description": text.upTo(8192), "tags": formatted("pve-tag-list"), "onboot": boolean, "protection": boolean, "unprivileged": boolean,
		"ostype": oneOf("debian ubuntu unmanaged"), "arch": oneOf("amd64"),
	},
	"VM.Allocate": {"features": properties(featureKeys)},
	rootOnly:      {"hookscript": formatted("pve-volume-id")},
}

var allCTOptions = flatten(ctOptions)

func forbidden(reason string) error {
	return &apiError{status: http.StatusForbidden, message: "Permission check failed (" + reason + ")"}
}

// mayConfigure checks the right to give a container's option the value that it has in after, or none.
func (c *call) mayConfigure(id int, pool string, before, after values, option string) error {
	switch group := groupIn(ctOptions, option); {
	case c.isRoot():
		return nil
	case group == rootOnly:
		return forbidden("changing the " + option + " is only allowed for root@pam")
	case option == "tags":
		// Pools don't count here.
		return c.needOnVM(id, "", group)
	case isNIC(option):
		return cmp.Or(c.needOnVM(id, pool, group), c.needBridge(before.parsed(option, ctNICKeys)), c.needBridge(after.parsed(option, ctNICKeys)))
	case option == "features":
		old, wanted := before.parsed(option, featureKeys), after.parsed(option, featureKeys)
		nestingChanges := old.take("nesting") != wanted.take("nesting")
		switch {
		case !before.flag("unprivileged"):
			return forbidden("changing feature flags for privileged container is only allowed for root@pam")
		case !maps.Equal(old, wanted):
			return forbidden("changing feature flags (except nesting) is only allowed for root@pam")
		case !nestingChanges:
			return nil
		}
		fallthrough
	default:
		return c.needOnVM(id, pool, group)
	}
}

// normaliseCT turns options into what a container's config gives back for them.
func (c *call) normaliseCT(options values) error {
	for _, option := range sortedKeys(options) {
		switch value := options[option]; {
		case option == "description":
			// It is kept as comment lines, so each line, the last too, comes back with a newline.
			options[option] = strings.TrimRight(value, "\n") + "\n"
		case option == "tags":
			options[option] = normaliseTags(value)
		case option == "nameserver", option == "searchdomain":
			options[option] = strings.Join(splitList(value), " ")
		case isNIC(option):
			keys := options.parsed(option, ctNICKeys)
			keys["type"], keys["hwaddr"] = "veth", cmp.Or(keys["hwaddr"], randomMAC())
			options[option] = keys.printAfter("name="+keys["name"], "name")
			// Without an MTU, a missing bridge shows only at the start.
			if _, err := c.node.containerNIC(options, option); err != nil && keys.has("mtu") {
				return err
			}
		}
	}
	return nil
}

// containerNIC describes a container's card.
func (n *node) containerNIC(config values, option string) (NIC, error) {
	keys := config.parsed(option, ctNICKeys)
	at := slices.IndexFunc(n.Bridges, func(bridge Bridge) bool { return bridge.Name == keys["bridge"] })
	if at < 0 {
		return NIC{}, die("bridge '%s' does not exist", keys["bridge"])
	}
	bridgeMTU := cmp.Or(n.Bridges[at].MTU, defaultMTU)
	nic := NIC{Name: keys["name"], MAC: strings.ToLower(keys["hwaddr"]), Bridge: keys["bridge"], VLAN: keys.number("tag"), MTU: cmp.Or(keys.number("mtu"), bridgeMTU)}
	if nic.MTU > bridgeMTU {
		return NIC{}, die("%s: MTU size '%d' is bigger than bridge MTU '%d'", option, nic.MTU, bridgeMTU)
	}
	// Words such as dhcp leave the card with no address.
	nic.Address, _ = netip.ParsePrefix(keys["ip"])
	nic.Gateway, _ = netip.ParseAddr(keys["gw"])
	return nic, nil
}
