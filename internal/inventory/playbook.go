package inventory

import (
	_ "embed"
	"fmt"
	"maps"

	"al.essio.dev/pkg/shellescape"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// PlayInterpreter is the command line that takes Play's script on standard input.
const PlayInterpreter = "bash -s"

//go:embed playbook.sh
var playScript string

// Play runs a playbook on this computer, with the stack's own key, against the machines that it can log in to.
func Play(p plan.Plan, playbook, knownHosts string, privateKey secret.Text) secret.Text {
	p.SSH.PrivateKeyPath, p.Guests = "", maps.Clone(p.Guests)
	maps.DeleteFunc(p.Guests, func(_ string, g plan.Guest) bool { return g.Image.IsInstaller() })
	call := shellescape.QuoteCommand([]string{"play", playbook, Of(p).YAML(), knownHosts, string(privateKey)})
	return secret.Text(fmt.Sprintf("set -euo pipefail\n%s%s </dev/null\n", playScript, call))
}
