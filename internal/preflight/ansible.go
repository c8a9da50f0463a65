package preflight

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

func ansibleChecks(owner string, ansible plan.Ansible) (checks []check) {
	at := spec.Root("ansible")
	if len(ansible.Playbooks) > 0 {
		checks = append(checks, probing(at.Key("playbooks"), "Install Ansible on this computer.", func(context.Context) error {
			_, err := exec.LookPath("ansible-playbook")
			return err
		}))
	}
	if path := ansible.InventoryPath; path != "" {
		checks = append(checks, probing(at.Key("inventoryPath"), "Move it away, or choose another path.", func(context.Context) error {
			content, err := os.ReadFile(localpath.Expand(path))
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			return inventory.CheckOurs(path, string(content), owner)
		}))
	}
	return checks
}
