package k3s

import (
	_ "embed"
	"net/netip"
	"strconv"
	"strings"
)

//go:embed keepalived.conf
var keepalivedTemplate string

// Keepalived is the config that moves the API address among the servers, the same for all of them.
// The bootstrap fills in @INTERFACE@.
//
// The router id and the multicast group come from the address. So no two clusters on a LAN share both,
// no list of peers has to be kept, and routers that speak VRRP on 224.0.0.18 never hear of us.
func Keepalived(address netip.Addr) string {
	// 224.0.0.151 to 224.0.0.250 are unassigned, and switches flood them without IGMP.
	const firstGroup, groups, highestID = 151, 100, 255
	a := address.As4()
	place := int(a[2])<<8 | int(a[3])
	return strings.NewReplacer(
		"@ADDRESS@", address.String(),
		"@GROUP@", netip.AddrFrom4([4]byte{224, 0, 0, byte(firstGroup + place/highestID%groups)}).String(),
		"@ROUTER_ID@", strconv.Itoa(1+place%highestID),
	).Replace(keepalivedTemplate)
}
