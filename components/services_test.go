package components

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

// serviceGraph takes the engine's place, and keeps for each DNS and IPAM resource the names of those that it waits for.
type serviceGraph struct {
	mu    sync.Mutex
	needs map[string]string
}

func (g *serviceGraph) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains([]string{resources.Zone, resources.Subnet, resources.Reservation}, args.TypeToken) {
		var names []string
		for _, urn := range args.RegisterRPC.GetDependencies() {
			names = append(names, resource.URN(urn).Name())
		}
		slices.Sort(names)
		g.needs[args.Name] = strings.Join(names, ", ")
	}
	return "id", resource.PropertyMap{}, nil
}

func (*serviceGraph) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

func TestServicesAreOrderedAndNeedTheirServers(t *testing.T) {
	service, token := Service{Endpoint: "https://lab.net"}, Credential{Env: "TOKEN"}
	p, problems := plan.Resolve(SiteArgs{
		DNS:  DNS{Technitium: &Technitium{Service: service, Token: token}, Zones: map[string]Zone{"lab.net": {}}},
		IPAM: IPAM{PHPIPAM: &PHPIPAM{Service: service, App: "a", Token: token}, Subnets: map[string]Subnet{"all": {CIDR: "10.0.0.0/16"}}},

		Networks: map[string]Network{"lan": {CIDR: "10.0.0.0/24"}},
	})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	first := p.Networks["lan"].Gateway.Next()
	p.Clusters = map[string]plan.Cluster{"a": {Name: "a", Network: "lan", APIAddress: first, IngressAddress: first.Next()}}
	graph := func() map[string]string {
		g := &serviceGraph{needs: map[string]string{}}
		if err := pulumi.RunErr(func(ctx *pulumi.Context) error {
			r := &registrar{ctx: ctx}
			f := &foundation{resolved: resolved{plan: p}, owner: pulumi.String("owner").ToStringOutput()}
			r.provider = register[pulumi.ProviderResourceState](r, resources.Provider, "site", resources.Config{}, nil)
			f.reserveAddresses(r)
			f.publishDNS(r, slices.Collect(maps.Values(f.reservations)))
			return r.err
		}, pulumi.WithMocks("site", "test", g)); err != nil {
			t.Fatal(err)
		}
		return g.needs
	}
	if got := graph(); !maps.Equal(got, map[string]string{
		"10.0.0.0/16":             "",
		"10.0.0.0/24":             "10.0.0.0/16",
		"10.0.0.2 in 10.0.0.0/24": "10.0.0.0/24",
		"10.0.0.3 in 10.0.0.0/24": "10.0.0.0/24, 10.0.0.2 in 10.0.0.0/24",
		"lab.net":                 "10.0.0.3 in 10.0.0.0/24",
	}) {
		t.Errorf("got %q", got)
	}
	p.DNS.Technitium, p.IPAM.PHPIPAM = nil, nil
	if got := graph(); len(got) > 0 {
		t.Errorf("without servers: %q", got)
	}
}
