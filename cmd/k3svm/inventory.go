package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/inventory/folder"
)

type inventoryCommand struct {
	target
	list bool
	host string
}

func newInventory() *cobra.Command {
	var c inventoryCommand
	cmd := &cobra.Command{
		Use:   "inventory [FOLDER]",
		Short: "Write Ansible's inventory, or act as a dynamic one",
		Long: "Writes an inventory, the stack's SSH key, the pinned host keys and a dynamic inventory's script, for you alone to read.\n" +
			"FOLDER defaults to .k3svm/STACK in the project. No file is written over unless this stack wrote it.\n\n" +
			"With --list or --host it answers as an inventory script, and writes nothing. Ansible then logs in with the key\n" +
			"in FOLDER if that is there, and else with your own. Host keys are checked either way.",
		Example: "  k3svm inventory\n  ansible all -m ping -i .k3svm/dev/inventory.yaml\n  ansible all -m ping -i .k3svm/dev/inventory.sh\n" +
			"  ansible all -m ping -i \"$(command -v k3svm)\"",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE:              c.run,
	}
	c.addFlags(cmd)
	cmd.Flags().BoolVar(&c.list, "list", false, "print all groups and hosts as JSON")
	cmd.Flags().StringVar(&c.host, "host", "", "print the variables of the host with this `name` as JSON")
	cmd.MarkFlagsMutuallyExclusive("list", "host")
	complete(cmd, "host", c.completeMachine)
	return cmd
}

func (c *inventoryCommand) run(cmd *cobra.Command, args []string) error {
	stored, err := c.read(cmd)
	if err != nil {
		return err
	}
	var f folder.Folder
	if f.Site, err = stored.Only(); err != nil {
		return err
	}
	project, err := c.projectFolder()
	if err != nil {
		return err
	}
	if f.Path, err = filepath.Abs(append(args, filepath.Join(project, ".k3svm", stored.Stack))[0]); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	switch login := f.Site.Plan.SSH; {
	case c.list:
		if !f.HasKey() && len(login.Keys) == 0 {
			cmd.PrintErrln("The machines accept only the stack's own key. Run `k3svm inventory` once to write it.")
		}
		return writeJSON(out, f.Dynamic().List())
	case c.host != "":
		if _, _, err := stored.Machine(c.host); err != nil {
			return err
		}
		return writeJSON(out, f.Dynamic().HostVars()[c.host])
	}
	if err := f.Write([]string{ownCommand(), "inventory", "--cwd", project, "--stack", cmp.Or(c.Stack, stored.Stack), f.Path}); err != nil {
		return err
	}
	for _, name := range []string{folder.StaticFile, folder.ScriptFile, folder.KnownHostsFile, folder.KeyFile} {
		fmt.Fprintln(out, f.File(name))
	}
	return nil
}

// ownCommand prefers the bare name, which survives an upgrade.
func ownCommand() string {
	path, err := os.Executable()
	if _, missing := exec.LookPath("k3svm"); missing == nil || err != nil {
		return "k3svm"
	}
	return path
}
