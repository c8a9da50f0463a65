package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

const maxCommands = 64

var parsePackage = matching(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$`, "the name of a package", "Write one name an item, as apt has it, with no version.")

// addSteps appends packages and commands to those that the machine inherits.
func (r *resolver) addSteps(at spec.Path, given spec.Steps, m Machine) Machine {
	m.Packages, m.Commands = slices.Clip(m.Packages), slices.Clip(m.Commands)
	for i, name := range given.Packages {
		m.Packages = append(m.Packages, require(r, at.Key("packages").Index(i), name, "htop", parsePackage))
	}
	if total := len(m.Commands) + len(given.Commands); total > maxCommands {
		r.Add(at.Key("commands"), fmt.Sprintf("a machine would run %d commands, and the limit is %d.", total, maxCommands), "Join some, or move them to a playbook.")
		return m
	}
	for i, command := range given.Commands {
		listed := at.Key("commands").Index(i)
		switch {
		case strings.TrimSpace(command.Run) == "":
			r.Add(listed, "this command is empty.", "Write a script, or {run: SCRIPT, env: {NAME: SECRET}}.")
		case slices.ContainsFunc(m.Commands, func(earlier spec.Command) bool { return earlier.Run == command.Run }):
			r.Add(listed, "the machine already has this very command, and each runs once.", "Remove it, or tell it apart with a comment.")
		}
		for name, value := range Sorted(command.Env) {
			require(r, listed.Key("env", name), name, "TOKEN", parseEnvName)
			r.requireCredential(listed.Key("env", name), value)
		}
		m.Commands = append(m.Commands, command)
	}
	return m
}

func (r *resolver) resolveAnsible() {
	at, given := spec.Root("ansible"), r.site.Ansible
	r.plan.Ansible = Ansible(given)
	if strings.HasSuffix(given.InventoryPath, "/") {
		r.Add(at.Key("inventoryPath"), given.InventoryPath+" is a folder.", "Name a file in it, such as "+given.InventoryPath+"k3svm.yml.")
	}
	for i, playbook := range given.Playbooks {
		if playbook == "" || slices.Contains(given.Playbooks[:i], playbook) {
			r.Add(at.Key("playbooks").Index(i), fmt.Sprintf("%q is empty, or is listed twice.", playbook), "Give each playbook's path once.")
		}
	}
}
