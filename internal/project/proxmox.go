package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor/proxmox"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// The variables that the provider reads too.
const (
	TokenEnv    = "PROXMOX_VE_API_TOKEN"
	endpointEnv = "PROXMOX_VE_ENDPOINT"
)

const askLimit = 30 * time.Second

func hasToken() bool { return strings.TrimSpace(os.Getenv(TokenEnv)) != "" }

func (i *interview) proxmox(ctx context.Context) {
	i.settle(&i.Endpoint, Question{Flag: "endpoint", Text: "The Proxmox host's name or address", Default: strings.TrimSpace(os.Getenv(endpointEnv))})
	var offer proxmox.Offer
	node := Question{Flag: "node", Text: "The Proxmox node that runs the machines"}
	if !hasToken() {
		i.Tell(TokenEnv + " is not set, so the host is not asked for its nodes, storages and bridges.")
		i.settle(&i.Node, node)
	} else if i.Endpoint != "" && i.broken == nil {
		var err error
		offer, err = i.explore(ctx, node)
		i.broken = cmp.Or(i.broken, err)
	}
	i.settle(&i.Storage, Question{Flag: "storage", Text: "Storage for disks", Default: "local-lvm", Choices: offer.DiskStorages})
	i.settle(&i.ImageStorage, Question{Flag: "image-storage", Text: "Storage for images and ISOs", Default: "local", Choices: offer.ImageStorages})
	i.settle(&i.Bridge, Question{Flag: "bridge", Text: "Bridge", Default: "vmbr0", Choices: slices.Sorted(maps.Keys(offer.Bridges))})
	// The host's own address says nothing of a VLAN's subnet.
	var bridge proxmox.Bridge
	if i.VLAN == "" {
		bridge = offer.Bridges[i.Bridge]
	}
	i.network(bridge.Subnet, bridge.Gateway)
}

// explore settles the node, and returns what that has.
func (i *interview) explore(ctx context.Context, node Question) (offer proxmox.Offer, _ error) {
	host, err := i.connect(ctx)
	if err != nil {
		return offer, err
	}
	if node.Choices, err = limited(ctx, host.Nodes); err != nil {
		return offer, err
	}
	if i.settle(&i.Node, node); !slices.Contains(node.Choices, i.Node) {
		return offer, nil
	}
	offer, err = limited(ctx, func(ctx context.Context) (proxmox.Offer, error) { return host.Offer(ctx, i.Node) })
	if err == nil && min(len(offer.DiskStorages), len(offer.ImageStorages), len(offer.Bridges)) == 0 {
		i.Tell("The token sees no bridge, no storage for disks or none for ISOs on " + i.Node + ". `k3svm doctor` will name the privileges that it lacks.")
	}
	return offer, err
}

func limited[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return call(ctx)
}

// connect pins an unknown certificate only if the user says so. No variable turns the check off.
func (i *interview) connect(ctx context.Context) (proxmox.Explorer, error) {
	given := spec.Proxmox{Endpoint: i.Endpoint, Node: "any", Fingerprint: i.Fingerprint, CAFile: i.CAFile, Insecure: new(false)}
	p, problems := plan.Resolve(spec.Site{Hypervisors: map[string]spec.Hypervisor{pve: {Proxmox: &given}}})
	if len(problems) > 0 {
		return proxmox.Explorer{}, problems
	}
	host, err := proxmox.Explore(p.Hypervisors[pve])
	if err != nil {
		return host, err
	}
	_, err = limited(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, host.CheckTrust(ctx) })
	unknown, isUntrusted := errors.AsType[proxmox.UntrustedError](err)
	if !isUntrusted {
		return host, nil
	}
	if i.Confirm == nil || i.Fingerprint+i.CAFile != "" {
		return host, fmt.Errorf("%w\nIf `pvenode cert info` on the host shows the same, pass it with --fingerprint. Or pass its CA with --ca-file", err)
	}
	if agreed, err := i.Confirm(fmt.Sprintf("%v\nDoes `pvenode cert info` on the host show the same?", unknown)); err != nil || !agreed {
		return host, cmp.Or(err, errors.New("the certificate was not accepted, so the token was not sent"))
	}
	i.Fingerprint = unknown.Fingerprint
	return i.connect(ctx)
}
