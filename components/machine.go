package components

import (
	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// machine is a node's VM, made fit to be a node.
type machine struct {
	plan.Node
	planned   hypervisor.Machine
	vm        *machineResource
	bootstrap *remote.Command
}

func (b *clusterBuilder) machines() ([]machine, error) {
	var machines []machine
	for _, node := range b.cluster.NodeList() {
		m := machine{Node: node, planned: hypervisor.MachineOf(b.base.plan, node)}
		diskIDs := b.disks(m.planned)
		m.vm = b.vm(m.planned, diskIDs)
		if b.err != nil {
			return nil, b.err
		}
		var err error
		if m.bootstrap, err = b.bootstrap(m, diskIDs); err != nil {
			return nil, err
		}
		machines = append(machines, m)
	}
	return machines, nil
}

func (b *clusterBuilder) disks(m hypervisor.Machine) (ids pulumi.Array) {
	for _, name := range m.DiskNames() {
		args := resources.DiskArgs{Hosted: b.base.hosted(m.Hypervisor), Disk: m.Disk(name)}
		ids = append(ids, register[plain](b.registrar, resources.Disk, m.Name+"."+name, args, b.base.ownership(), deleteFirst).ID())
	}
	return ids
}

func (b *clusterBuilder) vm(m hypervisor.Machine, diskIDs pulumi.Array) *machineResource {
	hosted := b.base.hosted(m.Hypervisor)
	login, links := b.base.login()
	seedArgs := resources.CloudInitArgs{Hosted: hosted, Login: login, Seed: m.Seed(), NICs: m.NICs, Networks: m.Networks}
	needs := []pulumi.Resource{register[plain](b.registrar, resources.CloudInit, m.Name, seedArgs, links, deleteFirst)}
	for _, nic := range m.NICs {
		if network, isOurs := b.base.networks[nic.Network]; isOurs {
			needs = append(needs, network)
		}
	}
	if len(diskIDs) > 0 {
		links = with(links, pulumi.Map{"diskIds": diskIDs})
	}
	args := resources.MachineArgs{Hosted: hosted, Login: login, Machine: m, BootTimeout: b.base.plan.Timeouts.Boot}
	return register[machineResource](b.registrar, resources.Machine, m.Name, args, links, dependsOn(needs...), deleteFirst)
}

// bootstrap has no delete script, which a dead machine would fail.
func (b *clusterBuilder) bootstrap(m machine, diskIDs pulumi.Array) (*remote.Command, error) {
	keys := b.base.keys
	script := pulumi.All(b.identity.Token, b.identity.AgentToken).ApplyT(func(tokens []any) string {
		return string(guest.Bootstrap(b.base.plan, m.Node, secret.Text(tokens[0].(string)), secret.Text(tokens[1].(string))))
	}).(pulumi.StringOutput)
	return remote.NewCommand(b.ctx, m.Name, &remote.CommandArgs{
		Connection: remote.ConnectionArgs{
			Host:       pulumi.String(m.Address().String()),
			User:       pulumi.String(b.base.plan.SSH.User),
			PrivateKey: keys.PrivateKey,
			HostKey:    keys.Seed.ApplyT(func(seed string) string { return pki.HostKey(secret.Text(seed), m.Name).Public() }).(pulumi.StringOutput),
			// The Machine has already waited for SSH.
			DialErrorLimit: pulumi.Int(5),
		},
		Create:                 pulumi.String(guest.Interpreter),
		Stdin:                  script,
		AddPreviousOutputInEnv: pulumi.Bool(false),
		Triggers:               append(pulumi.Array{m.vm.ID()}, diskIDs...),
	}, b.options(pulumi.AdditionalSecretOutputs([]string{"stdin"}))...)
}

func (m machine) info(p plan.Plan) NodeInfo {
	info := NodeInfo{Name: m.Name, Address: m.Address(), Server: m.Role == plan.Server, Role: m.Role.Title(), Tags: m.Tags, Description: m.Description}
	if proxmox := p.Hypervisors[m.Hypervisor].Proxmox; proxmox != nil {
		info.Proxmox = &ProxmoxInfo{VMID: m.vm.VMID, Node: m.vm.Host, CloudInitStorage: proxmox.ImageStorage}
	}
	return info
}
