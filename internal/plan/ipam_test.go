package plan_test

import (
	"fmt"
	"strings"
	"testing"
)

const ipamServerKeys = "endpoint: 'https://ipam.net/php/', app: pulumi"

func TestEveryAddressIsReservedInItsSubnet(t *testing.T) {
	p := mustLoad(t, append(withDNSBlock(), "  site:networks:", "  site:networks:\n    unused: {cidr: 10.9.0.0/24}", "      servers:", "      network: lan\n      servers:",
		"", "  site:ipam:\n    phpipam: {"+ipamServerKeys+", token: {env: CODE}}\n    subnets: {all: {cidr: 10.73.0.0/16}, vpn: {cidr: 10.8.0.0/24, description: Road warriors}}")...)
	got := fmt.Sprintln(p.IPAM.PHPIPAM.Endpoint)
	for _, subnet := range p.IPAMSubnets() {
		got += fmt.Sprintln(subnet.CIDR, subnet.Description)
	}
	for _, r := range p.Reservations() {
		got += fmt.Sprintf("%s %s %s (%s) for %s\n", r, r.Subnet, r.Hostname, r.Description, r.Holder)
	}
	if want := `https://ipam.net/php/api
10.8.0.0/24 Road warriors
10.73.0.0/16 all
10.73.0.0/24 lan
10.73.0.11 10.73.0.0/24 prod-cp-1.lab.net (prod-cp-1) for prod-cp-1
10.73.0.10 10.73.0.0/24 api.prod.lab.net (the API of prod) for cluster prod
10.73.0.200-10.73.0.220 10.73.0.0/24 prod (the load balancers of prod) for cluster prod
`; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestIPAMMistakes(t *testing.T) {
	for _, c := range [][2]string{
		{"phpipam: {" + ipamServerKeys + "}", "exactly one of an app code and a user's login"},
		{"phpipam: {" + ipamServerKeys + ", token: x, username: u, password: p}", "exactly one of an app code and a user's login"},
		{"phpipam: {" + ipamServerKeys + ", username: u}", "phpipam.password: a secret is required"},
		{"phpipam: {" + ipamServerKeys + ", password: p}", "phpipam.username: a value is required"},
		{"phpipam: {" + ipamServerKeys + ", token: {env: $CODE}}", "without a dollar sign"},
		{"phpipam: {" + ipamServerKeys + ", token: x, caFile: ca.pem, insecure: true}", "exclude each other"},
		{"phpipam: {endpoint: 'https://ipam.net', token: x}", "phpipam.app: a value is required"},
		{"subnets: {lan: {cidr: 10.73.0.0/24}}", "subnets.lan.cidr: 10.73.0.0/24 is also declared by site:networks.lan."},
		{"subnets: {vpn: {cidr: 10.8.0.1/24}}", "Write 10.8.0.0/24."},
		{"subnets: {vpn: {cidr: 10.8.0.0/24, description: a<b}}", "drops what looks like HTML"},
	} {
		_, err := load(edited(t, "", "  site:ipam:\n    "+c[0]))
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Count(err.Error(), "\n") != 1 {
			t.Errorf("%s gives:\n%v", c[0], err)
		}
	}
}
