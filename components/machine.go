package components

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// machineBuilder registers what nodes and guests share.
type machineBuilder struct {
	*registrar
	base *foundation
}

func newMachineBuilder(ctx *pulumi.Context, base *foundation, parent pulumi.Resource) machineBuilder {
	r := childrenOf(ctx, parent)
	r.provider = base.provider
	return machineBuilder{r, base}
}

// machine is a node's or a guest's.
type machine struct {
	plan.Node
	planned hypervisor.Machine
	diskIDs pulumi.Array
	vm      *machineResource
	// bootstrap is nil for a VM that boots an installer.
	bootstrap *remote.Command
	// packages is nil for a guest.
	packages *remote.Command
	// last comes after the bootstrap and the user's commands.
	last pulumi.Resource
}

func (b machineBuilder) machine(node plan.Node) machine {
	m := machine{Node: node, planned: hypervisor.MachineOf(b.base.plan, node)}
	hosted := b.base.hosted(m.Hypervisor)
	login, links := b.base.login()
	needs := b.base.reserved(m.Name)
	if m.Container == nil && !m.planned.Image.IsInstaller() {
		seed := resources.CloudInitArgs{Hosted: hosted, Login: login, Seed: m.planned.Seed(), Hostname: m.OwnHostname, NICs: m.NICs, Networks: m.planned.Networks}
		needs = append(needs, register[plain](b.registrar, resources.CloudInit, m.Name, seed, links, deleteFirst))
	}
	for _, nic := range m.NICs {
		if network, isOurs := b.base.networks[nic.Network]; isOurs {
			needs = append(needs, network)
		}
	}
	for _, name := range m.DiskNames() {
		args := resources.DiskArgs{Hosted: hosted, Disk: m.planned.Disk(name)}
		m.diskIDs = append(m.diskIDs, register[plain](b.registrar, resources.Disk, m.Name+"."+name, args, b.base.ownership(), deleteFirst).ID())
	}
	if len(m.diskIDs) > 0 {
		links = with(links, pulumi.Map{"diskIds": m.diskIDs})
	}
	args := resources.MachineArgs{Hosted: hosted, Login: login, Machine: m.planned, BootTimeout: b.base.plan.Timeouts.Boot}
	m.vm = register[machineResource](b.registrar, resources.Machine, m.Name, args, links, dependsOn(needs...), deleteFirst)
	m.last = m.vm
	return m
}

// setUp runs the bootstrap, and then the user's commands, which also wait for the other resources given.
func (b machineBuilder) setUp(m *machine, bootstrap pulumi.StringInput, before ...pulumi.Resource) {
	m.bootstrap = b.run(*m, m.Name, &remote.CommandArgs{Stdin: bootstrap, Triggers: append(pulumi.Array{m.vm.ID()}, m.diskIDs...)})
	m.last = m.bootstrap
	for _, command := range m.Commands {
		args := &remote.CommandArgs{Stdin: pulumi.String(guest.Command(command)), Triggers: pulumi.Array{m.vm.ID()}}
		if len(command.Env) > 0 {
			args.Logging = remote.LoggingNone
		}
		// The name comes from the script, so that an edit of the list runs only what is new.
		name := fmt.Sprintf("%s.command-%.6x", m.Name, sha256.Sum256([]byte(command.Run)))
		m.last = b.run(*m, name, args, dependsOn(append(slices.Clip(before), m.last)...), secretOutput)
	}
}

// secretOutput is for a user's script, which may print anything.
var secretOutput = pulumi.AdditionalSecretOutputs([]string{"stdout", "stderr"})

// run gives a script, which may hold secrets, to a machine. There is no delete script, which a dead machine would fail.
func (b machineBuilder) run(m machine, name string, args *remote.CommandArgs, opts ...pulumi.ResourceOption) *remote.Command {
	keys := b.base.keys
	args.Connection = remote.ConnectionArgs{
		Host:       pulumi.String(m.Address().String()),
		User:       pulumi.String(b.base.plan.SSH.User),
		PrivateKey: keys.PrivateKey,
		HostKey:    keys.Seed.ApplyT(func(seed string) string { return pki.HostKey(secret.Text(seed), m.Name).Public() }).(pulumi.StringOutput),
		// The Machine has already waited for SSH.
		DialErrorLimit: pulumi.Int(5),
	}
	args.Create, args.AddPreviousOutputInEnv = pulumi.String(guest.Interpreter), pulumi.Bool(false)
	args.Stdin = pulumi.ToSecret(args.Stdin).(pulumi.StringOutput)
	var command *remote.Command
	if b.fail(untraced(func() (err error) {
		command, err = remote.NewCommand(b.ctx, name, args, b.options(append(opts, pulumi.AdditionalSecretOutputs([]string{"stdin"}))...)...)
		return err
	})) {
		return &remote.Command{}
	}
	return command
}

// staged is the inputs that make a Node or an Activation look at the machine again.
func (m machine) staged() pulumi.Map {
	links := pulumi.Map{"machineId": m.vm.ID(), "machineRevision": m.vm.Revision}
	if m.bootstrap != nil {
		links["bootstrap"] = m.bootstrap.Stdout
	}
	return links
}

func (m machine) onProxmox(p plan.Plan) *ProxmoxInfo {
	if proxmox := p.Hypervisors[m.Hypervisor].Proxmox; proxmox != nil {
		return &ProxmoxInfo{VMID: m.vm.VMID, Node: m.vm.Host, CloudInitStorage: proxmox.ImageStorage}
	}
	return nil
}

// built is what a site's last steps need of a cluster or a guest.
type built struct {
	// done comes after all of its resources.
	done       pulumi.Resource
	machineIDs pulumi.Array
}
