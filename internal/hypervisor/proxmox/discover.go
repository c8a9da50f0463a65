package proxmox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
)

// Explorer finds what a token may use on Proxmox, for a stack that is still being written.
type Explorer struct{ d *Driver }

// Explore reads the credentials. Its error is a spec.Problems.
func Explore(host plan.Hypervisor) (Explorer, error) {
	driver, err := New(host, "")
	if err != nil {
		return Explorer{}, err
	}
	return Explorer{driver.(*Driver)}, nil
}

// UntrustedError is a certificate that nothing vouches for. The token has not been sent.
type UntrustedError struct {
	// Fingerprint is as `pvenode cert info` shows it.
	Fingerprint string
	Reason      error
}

func (e UntrustedError) Error() string {
	return fmt.Sprintf("the host's certificate is not trusted: %v. Its fingerprint is\n  %s", e.Reason, e.Fingerprint)
}

// Nodes lists the nodes that are online.
func (e Explorer) Nodes(ctx context.Context) ([]string, error) {
	nodes, err := step(ctx, e.d, "listing the nodes", func() ([]struct{ Node, Status string }, error) {
		return get[[]struct{ Node, Status string }](ctx, e.d, "/nodes", nil)
	})
	var names []string
	for _, node := range nodes {
		if node.Status != "offline" {
			names = append(names, node.Node)
		}
	}
	return slices.Sorted(slices.Values(names)), err
}

// CheckTrust returns an UntrustedError if the certificate is refused. Any other failure is left to the next call.
func (e Explorer) CheckTrust(ctx context.Context) error {
	_, err := get[struct{}](ctx, e.d, "/version", nil)
	if refused, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return UntrustedError{fingerprintOf(refused), refused.Err}
	}
	return nil
}

// Offer is what one node has. Each list is sorted.
type Offer struct {
	// DiskStorages take VMs' disks, and ImageStorages take ISOs. The preflight says how to let one take base images too.
	DiskStorages, ImageStorages []string
	Bridges                     map[string]Bridge
}

// Bridge has the subnet and gateway of the host's own address on it, if it has one.
type Bridge struct {
	Subnet  netip.Prefix
	Gateway string
}

// Offer asks a node.
func (e Explorer) Offer(ctx context.Context, node string) (Offer, error) {
	return step(ctx, e.d, "reading node "+node, func() (Offer, error) {
		offer := Offer{Bridges: map[string]Bridge{}}
		storages, err := e.d.storages(ctx, node)
		if err != nil {
			return offer, err
		}
		for name, s := range plan.Sorted(storages) {
			takes := func(content string) bool {
				return s.Active == "1" && slices.Contains(strings.Split(s.Content, ","), content)
			}
			if takes("images") {
				offer.DiskStorages = append(offer.DiskStorages, name)
			}
			if takes("iso") {
				offer.ImageStorages = append(offer.ImageStorages, name)
			}
		}
		bridges, err := get[[]struct{ Iface, CIDR, Gateway string }](ctx, e.d, "/nodes/"+node+"/network", params{"type": "any_bridge"})
		for _, bridge := range bridges {
			own, _ := netip.ParsePrefix(bridge.CIDR)
			offer.Bridges[bridge.Iface] = Bridge{own.Masked(), bridge.Gateway}
		}
		return offer, err
	})
}
