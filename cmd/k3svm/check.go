package main

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/stackfile"
)

func newCheck() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a stack file and list its machines",
		Long: "Runs the validation of `pulumi preview` on a stack file, with no Pulumi, network, credential or passphrase.\n" +
			"It opens none of the files that the stack names, and reads no variable.",
		Example:           "  k3svm check Pulumi.dev.yaml\n  k3svm check --json Pulumi.dev.yaml",
		Args:              oneArgument,
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			p, _, err := stackfile.Load(args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), p.Machines())
			}
			return printTable(cmd.OutOrStdout(), p.Machines())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the machines as JSON")
	return cmd
}

type machineJSON struct {
	Name       string     `json:"name"`
	Cluster    string     `json:"cluster"`
	Role       plan.Role  `json:"role"`
	Hypervisor string     `json:"hypervisor"`
	Address    netip.Addr `json:"address"`
	CPUs       int        `json:"cpus"`
	MemoryMiB  int64      `json:"memoryMiB"`
	OSDiskGiB  int64      `json:"osDiskGiB"`
}

func printJSON(out io.Writer, nodes []plan.Node) error {
	machines := make([]machineJSON, len(nodes))
	for i, n := range nodes {
		machines[i] = machineJSON{n.Name, n.Cluster, n.Role, n.Hypervisor, n.Address(), n.Hardware.CPUs, int64(n.Hardware.Memory / plan.MiB), int64(n.OSDisk.Size / plan.GiB)}
	}
	return writeJSON(out, map[string][]machineJSON{"machines": machines})
}

func printTable(out io.Writer, nodes []plan.Node) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tCLUSTER\tROLE\tHYPERVISOR\tADDRESS\tCPUS\tMEMORY\tOS DISK\tDATA DISKS")
	for _, n := range nodes {
		disks := []string{"-"}
		for i, name := range n.DiskNames() {
			disks = append(disks[:i], name+"="+n.Disks[name].Size.String())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%s\t%s\t%s\n",
			n.Name, cmp.Or(n.Cluster, "-"), n.Role, n.Hypervisor, n.Address(), n.Hardware.CPUs, n.Hardware.Memory, n.OSDisk.Size, strings.Join(disks, ","))
	}
	return table.Flush()
}
