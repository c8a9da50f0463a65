package components

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi-command/sdk/go/command/local"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// ansible writes the inventory and runs the playbooks in order, once all else is done.
func (f *foundation) ansible(r *registrar, name string, done []pulumi.Resource, machineIDs pulumi.Array) {
	if path := f.plan.Ansible.InventoryPath; path != "" {
		args := resources.InventoryArgs{Path: path, Content: inventory.Of(f.plan).File(path)}
		done = []pulumi.Resource{register[plain](r, resources.Inventory, name, args, f.ownership(), dependsOn(done...))}
	}
	if len(f.plan.Ansible.Playbooks) == 0 {
		return
	}
	hosts, knownHosts := inventory.Reachable(f.plan), f.knownHosts(f.plan.Machines())
	for _, playbook := range f.plan.Ansible.Playbooks {
		script := pulumi.All(knownHosts, f.keys.PrivateKey).ApplyT(func(keys []any) string {
			return string(inventory.Play(localpath.Expand(playbook), hosts, keys[0].(string), secret.Text(keys[1].(string))))
		}).(pulumi.StringOutput)
		played, err := local.NewCommand(r.ctx, name+"."+strings.ReplaceAll(playbook, ":", "_"), &local.CommandArgs{
			Create: pulumi.String(inventory.PlayInterpreter), Stdin: script, AddPreviousOutputInEnv: pulumi.Bool(false),
			Triggers: append(pulumi.Array{pulumi.String(f.playbookSums[playbook])}, machineIDs...),
		}, r.options(dependsOn(done...), secretOutput, pulumi.AdditionalSecretOutputs([]string{"stdin"}))...)
		if r.fail(err) {
			return
		}
		done = []pulumi.Resource{played}
	}
}

// playbookFolders are where Ansible looks beside a playbook for the rest of it.
var playbookFolders = []string{"files", "group_vars", "handlers", "host_vars", "roles", "tasks", "templates", "vars"}

// playbookSum covers a playbook and those folders, but for hidden files and Python's caches, which running it makes.
func playbookSum(playbook string) (string, error) {
	sum, beside := sha256.New(), os.DirFS(filepath.Dir(playbook))
	text, err := os.ReadFile(playbook)
	sum.Write(text)
	for _, folder := range playbookFolders {
		err = errors.Join(err, fs.WalkDir(beside, folder, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case err != nil:
				return err
			case entry.IsDir() && (entry.Name()[0] == '.' || entry.Name() == "__pycache__"):
				return fs.SkipDir
			case entry.Name()[0] == '.' || !entry.Type().IsRegular():
				return nil
			}
			content, err := fs.ReadFile(beside, path)
			fmt.Fprintf(sum, "%q %x", path, sha256.Sum256(content))
			return err
		}))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
