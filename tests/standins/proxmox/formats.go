package proxmox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	label      = `[a-zA-Z0-9]([a-zA-Z0-9\-]*[a-zA-Z0-9])?`
	storageID  = `(?i:[a-z][a-z0-9\-_.]*[a-z0-9])`
	sizeSyntax = `\d+(\.\d+)?[KMGT]?`
)

type shape struct {
	*regexp.Regexp
	complaint string
}

func shaped(pattern, complaint string) shape {
	return shape{regexp.MustCompile("^(?:" + pattern + ")$"), complaint}
}

// shapes are the named formats that a pattern settles.
var shapes = map[string]shape{
	"dns-name":            shaped(`(`+label+`\.)*`+label, "value does not look like a valid DNS name"),
	"pve-node":            shaped(label, "value does not look like a valid node name"),
	"pve-vmid":            shaped(`[1-9][0-9]{2,8}`, "value does not look like a valid VM ID"),
	"pve-tag":             shaped(`(?i:[a-z0-9_][a-z0-9_+.-]*)`, "invalid characters in tag"),
	"pve-configid":        shaped(`(?i:[a-z][a-z0-9_-]+)`, "invalid configuration ID"),
	"pve-poolid":          shaped(`[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}`, "pool name contains invalid characters"),
	"pve-storage-id":      shaped(storageID, "storage ID contains illegal characters"),
	"pve-storage-content": shaped(`images|rootdir|vztmpl|iso|backup|snippets|import|none`, "invalid content type"),
	"pve-bridge-id":       shaped(`[-_.\w]+`, "invalid bridge id"),
	"pve-volume-id":       shaped(storageID+`:.+`, "unable to parse volume ID"),
	"disk-size":           shaped(sizeSyntax, "value does not look like a valid disk size"),
	"urlencoded":          shaped(`[-%a-zA-Z0-9_.!~*'()]*`, "invalid urlencoded string"),

	"pve-volume-id-or-qm-path":       shaped(`none|cdrom|/.*|`+storageID+`:.+`, "unable to parse volume ID"),
	"pve-volume-id-or-absolute-path": shaped(`/.*|`+storageID+`:.+`, "unable to parse volume ID"),
	"pve-hotplug-features":           shaped(`[01]|((network|disk|cpu|memory|usb|cloudinit)([,; ]+|$))+`, "invalid hotplug feature"),
}

// cpuModels is the common part of QEMU's list.
const cpuModels = `host max kvm64 qemu64 x86-64-v2 x86-64-v2-AES x86-64-v3 x86-64-v4 EPYC EPYC-IBPB EPYC-Rome EPYC-Milan
	EPYC-Genoa Nehalem Westmere SandyBridge IvyBridge Haswell Haswell-noTSX Broadwell Broadwell-noTSX Skylake-Client
	Skylake-Server Cascadelake-Server Icelake-Server SapphireRapids`

var (
	bootKeys = schema{"legacy": matching(`[acdn]{1,4}`).unnamed(), "order": formatted("pve-configid-list")}
	// namedKeys are the named formats that are property strings.
	namedKeys = map[string]schema{
		"pve-qm-boot": bootKeys,
		"pve-qm-ide":  driveKeys("ide"),
		"pve-vm-cpu-conf": {
			"cputype": oneOf(cpuModels).unnamed(), "flags": matching(`[+-][\w.-]+(;[+-][\w.-]+)*`), "hidden": boolean, "phys-bits": text,
		},
		"pve-qm-ipconfig": {"ip": text, "gw": formatted("address").alongWith("ip"), "ip6": text, "gw6": formatted("address").alongWith("ip6")},
		"pve-qm-smbios1": {
			"uuid": matching(`[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}`), "base64": boolean,
			"family": base64Text, "manufacturer": base64Text, "product": base64Text, "serial": base64Text, "sku": base64Text, "version": base64Text,
		},
		"pve-qm-rng":        {"source": oneOf("/dev/urandom /dev/random").unnamed().must(), "max_bytes": integer, "period": integer},
		"pve-startup-order": {"order": integer.unnamed(), "up": integer, "down": integer},
	}
	base64Text = matching(`[A-Za-z0-9+/]+={0,2}`)
)

// checkFormat checks a value against a named format. One that it doesn't know passes.
func checkFormat(format, value string) error {
	if element, isList := strings.CutSuffix(format, "-list"); isList {
		for _, item := range splitList(value) {
			if err := checkFormat(element, item); err != nil {
				return err
			}
		}
		return nil
	}
	if s, ok := shapes[format]; ok && !s.MatchString(value) {
		return errors.New(s.complaint)
	}
	if keys, ok := namedKeys[format]; ok {
		_, err := keys.parse(value)
		return err
	}
	switch format {
	case "mac-addr":
		if mac, err := net.ParseMAC(value); err != nil || len(mac) != 6 || mac[0]&1 == 1 || !strings.Contains(value, ":") {
			return errors.New("value does not look like a valid unicast MAC address")
		}
	case "ipv4", "lxc-ip-with-ll-iface":
		if address, err := netip.ParseAddr(value); err != nil || format == "ipv4" && !address.Is4() {
			return errors.New("value does not look like a valid IP address")
		}
	case "pve-ipv4-config":
		if prefix, _ := netip.ParsePrefix(value); !prefix.Addr().Is4() && value != "dhcp" && value != "manual" {
			return errors.New("value does not look like a valid ipv4 network configuration")
		}
	case "address":
		if _, err := netip.ParseAddr(value); err != nil && !shapes["dns-name"].MatchString(value) {
			return errors.New("value does not look like a valid address")
		}
	}
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

func normaliseTags(list string) string {
	tags := splitList(strings.ToLower(list))
	slices.Sort(tags)
	return strings.Join(slices.Compact(tags), ";")
}

var units = map[string]int64{"K": KiB, "M": MiB, "G": GiB, "T": TiB}

// parseSize reads a size that has passed its pattern. Bare is the unit of one that has none.
func parseSize(size string, bare int64) int64 {
	unit, ok := units[size[len(size)-1:]]
	if !ok {
		unit = bare
	}
	amount, _ := strconv.ParseFloat(strings.TrimRight(size, "KMGT"), 64)
	return int64(amount * float64(unit))
}

// formatSize uses the largest unit that is exact.
func formatSize(size int64) string {
	for _, unit := range []string{"T", "G", "M", "K"} {
		if size%units[unit] == 0 {
			return fmt.Sprint(size/units[unit], unit)
		}
	}
	return fmt.Sprint(size)
}
