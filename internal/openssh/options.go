// Package openssh has the user's own ssh command log in to machines, with their host keys pinned.
package openssh

import (
	"fmt"
	"strings"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// KnownHost is a machine's line for known_hosts.
func KnownHost(seed secret.Text, machine plan.Node) string {
	return fmt.Sprintf("%s,%s %s", machine.Name, machine.Address(), pki.HostKey(seed, machine.Name).Public())
}

// PinnedByFile is the options with which ssh trusts that known_hosts file and nothing else.
func PinnedByFile(path string) []string {
	return options("StrictHostKeyChecking=yes", "HostKeyAlgorithms=ssh-ed25519", "UpdateHostKeys=no",
		"GlobalKnownHostsFile=/dev/null", "UserKnownHostsFile="+quoted(path))
}

// PinnedInline trusts one line from KnownHost, with no file. It takes OpenSSH 8.5.
func PinnedInline(line string) []string {
	return append(PinnedByFile("/dev/null"), options("KnownHostsCommand=/bin/echo "+line)...)
}

func options(settings ...string) (args []string) {
	for _, setting := range settings {
		args = append(args, "-o", setting)
	}
	return args
}

// quoted keeps ssh from splitting a path at its spaces, and from expanding its percent signs.
func quoted(path string) string {
	path = strings.ReplaceAll(path, "%", "%%")
	if !strings.ContainsAny(path, " \t\"'\\") {
		return path
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}
