package inventory

import (
	"fmt"
	"path"
	"strings"
)

// File is the content of an inventory file at that path, in the format that Ansible expects of its name.
func (inv Inventory) File(name string) string {
	if path.Ext(name) == ".ini" {
		return inv.INI()
	}
	return inv.YAML()
}

// Heading is the first line of the inventory file of the stack with that ownership id.
func Heading(owner string) string {
	return fmt.Sprintf("# Written by k3svm for stack %s. Edits are lost.", owner)
}

// CheckOurs refuses a file's content unless that stack wrote it.
func CheckOurs(name, content, owner string) error {
	if first, _, _ := strings.Cut(content, "\n"); strings.TrimSpace(first) != Heading(owner) {
		return fmt.Errorf("%s exists, and this stack didn't write it", name)
	}
	return nil
}
