package provider

import (
	"context"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

func (r *run) activation() protocol.Resource[resources.ActivationArgs, resources.None] {
	activate := func(ctx context.Context, args resources.ActivationArgs) error {
		return r.do(args.Hosted, func(d hypervisor.Driver) error { return lifecycle.Activate(ctx, d, args) })
	}
	return protocol.Resource[resources.ActivationArgs, resources.None]{
		Token:       resources.Activation,
		Description: "A guest's power. It restarts the guest when hardware, network settings or disks wait for that.",
		Create:      creating[resources.None](activate),
		Update:      updating[resources.None](activate),
	}
}
