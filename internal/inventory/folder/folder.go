// Package folder keeps all that Ansible needs of a stack in one folder on this computer.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/openssh"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/state"
)

// The folder's files.
const (
	StaticFile     = "inventory.yaml"
	ScriptFile     = "inventory.sh"
	KnownHostsFile = "known_hosts"
	KeyFile        = "id_ed25519"
)

const shebang = "#!/bin/sh\n"

// Folder is a site's. Its path is absolute.
type Folder struct {
	Path string
	Site *state.Site
}

// File locates one of the folder's files.
func (f Folder) File(name string) string { return filepath.Join(f.Path, name) }

// HasKey reports whether the stack's key has been written here.
func (f Folder) HasKey() bool {
	content, err := os.ReadFile(f.File(KeyFile))
	return err == nil && f.checkOurs(KeyFile, string(content)) == nil
}

// Dynamic is the inventory for --list. It needs no file: it carries the host keys, and names the stack's key only if that is here.
func (f Folder) Dynamic() inventory.Inventory {
	return f.inventory(f.HasKey(), func(m plan.Node) []string { return openssh.PinnedInline(openssh.KnownHost(f.Site.Login.KeySeed, m)) })
}

func (f Folder) inventory(withKey bool, pin func(plan.Node) []string) inventory.Inventory {
	vars := map[string]map[string]string{}
	for _, m := range f.withLogin() {
		args := pin(m)
		// The variable overrides an ansible.cfg that turns the checking off.
		vars[m.Name] = map[string]string{"ansible_ssh_host_key_checking": "true"}
		if withKey {
			vars[m.Name]["ansible_ssh_private_key_file"], args = f.File(KeyFile), append(args, "-o", "IdentitiesOnly=yes")
		}
		vars[m.Name]["ansible_ssh_common_args"] = shellescape.QuoteCommand(args)
	}
	return inventory.Of(f.Site.Plan).WithVars(vars)
}

// withLogin leaves out the guests that boot an installer, which have keys of their own.
func (f Folder) withLogin() (machines []plan.Node) {
	for _, m := range f.Site.Plan.Machines() {
		if image, _ := f.Site.Plan.ImageOf(m); !image.IsInstaller() {
			machines = append(machines, m)
		}
	}
	return machines
}

// Write writes all files, or none if any is another's. command is the one that the script hands Ansible's arguments to.
func (f Folder) Write(command []string) error {
	heading := inventory.Heading(f.Site.Owner) + "\n"
	knownHosts := heading
	for _, m := range f.withLogin() {
		knownHosts += openssh.KnownHost(f.Site.Login.KeySeed, m) + "\n"
	}
	files := map[string]string{
		StaticFile:     heading + f.inventory(true, func(plan.Node) []string { return openssh.PinnedByFile(f.File(KnownHostsFile)) }).YAML(),
		ScriptFile:     shebang + heading + "exec " + shellescape.QuoteCommand(command) + ` "$@"` + "\n",
		KnownHostsFile: knownHosts,
		KeyFile:        string(pki.ClientKey(f.Site.Login.KeySeed).Private()),
	}
	var refusals []error
	ignored := ".gitignore\n"
	for name := range plan.Sorted(files) {
		old, err := os.ReadFile(f.File(name))
		if err == nil {
			err = f.checkOurs(name, string(old))
		}
		if ignored += name + "\n"; err != nil && !errors.Is(err, fs.ErrNotExist) {
			refusals = append(refusals, err)
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%w\n  Nothing was written. Name another folder, or remove what an earlier build of the stack has left", errors.Join(refusals...))
	}
	if _, err := os.Lstat(f.File(".gitignore")); errors.Is(err, fs.ErrNotExist) {
		files[".gitignore"] = ignored
	}
	err := os.MkdirAll(f.Path, 0o700)
	for name, content := range plan.Sorted(files) {
		if err == nil {
			err = f.replace(name, content)
		}
	}
	return err
}

// checkOurs tells the key by its public half, since ssh reads no key below a heading.
func (f Folder) checkOurs(name, content string) error {
	if name == KeyFile {
		signer, err := ssh.ParsePrivateKey([]byte(content))
		if err != nil || ssh.FingerprintSHA256(signer.PublicKey()) != ssh.FingerprintSHA256(pki.ClientKey(f.Site.Login.KeySeed).Signer().PublicKey()) {
			return fmt.Errorf("%s exists, and is not this stack's key", f.File(name))
		}
		return nil
	}
	return inventory.CheckOurs(f.File(name), strings.TrimPrefix(content, shebang), f.Site.Owner)
}

// replace renames a file into place, so that it is never seen half written or with an older file's mode.
func (f Folder) replace(name, content string) error {
	partial, err := os.CreateTemp(f.Path, "."+name+"-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.WriteString(content)
	if err := errors.Join(err, partial.Chmod(cmp.Or(map[string]fs.FileMode{ScriptFile: 0o700}[name], 0o600)), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), f.File(name))
}
