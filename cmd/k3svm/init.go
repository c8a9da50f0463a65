package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/project"
	"github.com/k3svm/k3svm/internal/spec"
)

type initCommand struct {
	project.Answers
	noQuestions bool
}

func newInit() *cobra.Command {
	var c initCommand
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Make a project for libvirt or Proxmox, or add a stack to one",
		Long: "Writes a Pulumi project that needs no Go, with a stack file that has passed `k3svm check` and holds your public SSH key.\n" +
			"It writes over no file. On a terminal it asks for what no flag gives; elsewhere it takes the defaults.\n" +
			"With a token in " + project.TokenEnv + ", it offers the nodes, storages and bridges that Proxmox has.",
		Example: "  k3svm init homelab\n  k3svm init homelab --yes --hypervisor libvirt --servers 1\n" +
			"  k3svm init --stack prod --endpoint pve.example.net --cidr 192.168.1.0/24 --gateway 192.168.1.1 --api-address 192.168.1.49",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd, append(args, ".")[0]) },
	}
	c.addFlags(cmd)
	return cmd
}

func (c *initCommand) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&c.noQuestions, "yes", "y", false, "ask nothing, and take the defaults")
	flags.StringVarP(&c.Stack, "stack", "s", project.DefaultStack, "the stack's `name`")
	text := func(value *string, name, usage string) { flags.StringVar(value, name, "", usage) }
	text(&c.Cluster, "cluster", "the cluster's `name` (default: the stack's)")
	text(&c.Hypervisor, "hypervisor", "its `kind`, libvirt or proxmox (default: proxmox if a token or one of its flags is set)")
	text(&c.URI, "uri", "libvirt: its `URI` (default qemu:///system)")
	flags.BoolVar(&c.Emulation, "emulation", false, "libvirt: run without KVM, slowly")
	text(&c.Endpoint, "endpoint", "Proxmox: its `host` or URL (default $PROXMOX_VE_ENDPOINT)")
	text(&c.Fingerprint, "fingerprint", "Proxmox: trust the certificate with this `SHA-256`")
	text(&c.CAFile, "ca-file", "Proxmox: trust the CA in this `file`, which is copied into the project")
	text(&c.Node, "node", "Proxmox: the node's `name` (default: the only one)")
	text(&c.ImageStorage, "image-storage", "Proxmox: the `storage` for images and ISOs (default: local, or the only one)")
	text(&c.Storage, "storage", "the `storage` or pool for disks (default: local-lvm, or the only one; on libvirt, k3svm)")
	text(&c.Bridge, "bridge", "the `bridge` to the LAN (default: vmbr0, or the only one; on libvirt, a NAT network)")
	text(&c.VLAN, "vlan", "Proxmox: a VLAN `tag`")
	text(&c.CIDR, "cidr", "the machines' `subnet` (default: the Proxmox host's on that bridge; for NAT, 10.73.0.0/24)")
	text(&c.Gateway, "gateway", "the router's `address` (default: the Proxmox host's)")
	flags.StringSliceVar(&c.DNS, "dns", nil, "the DNS servers' `addresses` (default: the gateway)")
	text(&c.APIAddress, "api-address", "a free `address` for the Kubernetes API, or none (default for NAT: the subnet's 10th)")
	text(&c.FirstAddress, "first-address", "the first server's `address` (default: the one after the API's)")
	text(&c.WorkerAddress, "worker-address", "the first worker's `address` (default: 10 after the first server's)")
	text(&c.LoadBalancerRange, "load-balancer-range", "free addresses for services, as `FIRST-LAST`, or none (default for NAT: the 200th to 220th)")
	text(&c.Servers, "servers", "the `number` of servers (default 3)")
	text(&c.Workers, "workers", "the `number` of workers (default 0)")
	text(&c.CPUs, "cpus", "each machine's `number` of CPUs (default 2)")
	text(&c.Memory, "memory", "the `size` of each machine's memory (default 4GiB)")
	text(&c.OSDisk, "os-disk", "the `size` of each machine's disk (default 20GiB)")
	flags.StringVar(&c.K3sVersion, "k3s-version", project.DefaultK3sVersion, "the `release` of k3s")
	flags.StringVar(&c.CiliumVersion, "cilium-version", project.DefaultCiliumVersion, "the `release` of Cilium")
	flags.StringArrayVar(&c.SSHKeys, "ssh-key", nil, "a public `key`, its file, or none; may be repeated (default: yours in ~/.ssh)")
	text(&c.PluginDir, "plugin-dir", "tie the project to the "+project.Plugin+" in this `folder` (default: the one that Pulumi finds)")
	complete(cmd, "hypervisor", cobra.FixedCompletions([]string{"libvirt", "proxmox"}, cobra.ShellCompDirectiveNoFileComp))
	complete(cmd, "plugin-dir", completeFolders)
	cmd.MarkFlagsMutuallyExclusive("fingerprint", "ca-file")
}

func (c *initCommand) run(cmd *cobra.Command, folder string) error {
	if err := project.CheckRoom(folder, c.Stack); err != nil {
		return err
	}
	draft, err := c.interview(cmd)
	if err != nil {
		return err
	}
	written, err := draft.Write(folder)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if err := printTable(out, draft.Plan.Machines()); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nWrote %s. Next:\n", strings.Join(written, ", "))
	if folder != "." {
		fmt.Fprintf(out, "  cd %s\n", shellescape.Quote(folder))
	}
	fmt.Fprintf(out, "  pulumi login --local    # unless you have a backend\n  pulumi stack init %s\n  k3svm doctor\n  pulumi up\n", c.Stack)
	if len(draft.Plan.SSH.Keys) == 0 && !slices.Contains(c.SSHKeys, project.NoKey) {
		cmd.PrintErrln("warning: ~/.ssh has no public key, so a lost passphrase would lock you out of the machines.\n  Make one with `ssh-keygen`, and add it under site:ssh.authorizedKeys.")
	}
	if _, err := exec.LookPath(project.Plugin); err != nil && c.PluginDir == "" {
		cmd.PrintErrf("note: Pulumi needs %s, which is not on PATH and may not be installed. %s\n", project.Plugin, project.PluginFix())
	}
	return nil
}

// interview asks again, with the earlier answers as defaults, until the plan accepts them or the user gives up.
func (c *initCommand) interview(cmd *cobra.Command) (project.Draft, error) {
	user := project.User{Tell: func(text string) { cmd.PrintErrln(text) }}
	typed := map[string]string{}
	if isInteractive(cmd) && !c.noQuestions {
		user.Confirm = func(text string) (bool, error) { return askYes(cmd, text) }
		user.Ask = func(q project.Question) (string, error) {
			q.Default = cmp.Or(typed[q.Flag], q.Default)
			line, err := askLine(cmd, prompt(q))
			typed[q.Flag] = cmp.Or(line, typed[q.Flag])
			return typed[q.Flag], err
		}
	}
	for {
		answers := c.Answers
		if err := answers.Complete(cmd.Context(), user); err != nil {
			return project.Draft{}, err
		}
		draft, err := answers.Draft()
		if _, refused := errors.AsType[spec.Problems](err); !refused {
			return draft, err
		} else if user.Ask == nil {
			return draft, fmt.Errorf("nothing was written, because the stack file would be refused:\n%w", err)
		}
		if again, failure := askYes(cmd, fmt.Sprintf("\n%v\nGo through the questions again?", err)); !again {
			return draft, cmp.Or(failure, errors.New("nothing was written"))
		}
	}
}

func prompt(q project.Question) string {
	text := q.Text
	if len(q.Choices) > 0 {
		text += " (" + strings.Join(q.Choices, ", ") + ")"
	}
	if q.Default != "" || q.Optional {
		text += " [" + cmp.Or(q.Default, "none") + "]"
	}
	return text + ": "
}
