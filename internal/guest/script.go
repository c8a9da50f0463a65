// Package guest holds the scripts that run on machines, and hands them their data as quoted variables.
package guest

import (
	"bytes"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/klauspost/compress/gzip"

	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// Interpreter is the command line that takes a script on standard input. The command provider has no
// time limit of its own.
const Interpreter = "sudo -n " + RootInterpreter

// RootInterpreter is the same for root, on a machine that may have no sudo yet.
const RootInterpreter = "timeout 1h bash -s"

//go:embed files
var files embed.FS

func file(name string) string {
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// script is built up as variables, then function definitions, then one call.
type script struct{ strings.Builder }

func newScript() *script {
	s := &script{}
	s.WriteString("set -euo pipefail\n")
	return s
}

func (s *script) set(name, value string) {
	fmt.Fprintf(s, "%s=%s\n", name, shellescape.Quote(value))
}

func (s *script) setList(name string, values []string) {
	fmt.Fprintf(s, "%s=(%s)\n", name, shellescape.QuoteCommand(values))
}

// include leaves out comments and indentation.
func (s *script) include(names ...string) {
	for _, name := range names {
		for line := range strings.Lines(file(name)) {
			if trimmed := strings.TrimLeft(line, " \t"); trimmed != "\n" && !strings.HasPrefix(trimmed, "#") {
				s.WriteString(trimmed)
			}
		}
	}
}

var packed once.Results[string, string]

// pack includes files compressed, for a script that the state holds: twice for each machine, and written at every step.
// The standard library's gzip would change its output, and so rerun every bootstrap, with the Go release.
func (s *script) pack(names ...string) {
	text, _ := packed.Get(strings.Join(names, " "), func() (string, error) {
		var plain script
		plain.include(names...)
		var compressed bytes.Buffer
		// None of these can fail, with a valid level and a buffer.
		writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestCompression)
		_, _ = io.WriteString(writer, plain.String())
		_ = writer.Close()
		return base64.StdEncoding.EncodeToString(compressed.Bytes()), nil
	})
	fmt.Fprintf(s, "eval \"$(echo %s | base64 -d | gzip -d)\"\n", text)
}

// call ends the script. Bash reads it as it runs, so no command may have its standard input.
// Arguments of a shell function never show in the process list.
func (s *script) call(function string, args ...string) secret.Text {
	fmt.Fprintf(s, "%s </dev/null\n", shellescape.QuoteCommand(append([]string{function}, args...)))
	return secret.Text(s.String())
}

// Unit is the systemd service of a role, named as k3s's own installer names it. A guest has none.
func Unit(role plan.Role) string {
	return map[plan.Role]string{plan.Server: "k3s", plan.Agent: "k3s-agent"}[role]
}

// FirstBoot waits for cloud-init to finish, and keeps it from ever running again.
func FirstBoot() secret.Text {
	s := newScript()
	s.include("first-boot.sh")
	return s.call("finish_first_boot")
}

// CloseRoot takes from a container's root the key that it was made with.
func CloseRoot(clientKey pki.SSHKey) secret.Text {
	s := newScript()
	s.include("common.sh", "first-boot.sh")
	return s.call("close_root", clientKey.Public())
}

// Tailscale runs one function of tailscale.sh.
func Tailscale(function string, args ...string) secret.Text {
	s := newScript()
	s.include("common.sh", "tailscale.sh")
	return s.call(function, args...)
}

// Step runs one function of node.sh or staged.sh.
func Step(role plan.Role, function string, args ...string) secret.Text {
	s := newScript()
	s.set("unit", Unit(role))
	s.include("common.sh", "staged.sh", "node.sh")
	return s.call(function, args...)
}

// Receive is the command line that stores standard input in a file of the staging folder.
func Receive(name string) string {
	return shellescape.QuoteCommand([]string{"sudo", "-n", "sh", "-c", `umask 077 && cat >"/var/lib/k3svm/staged/$0"`, name})
}
