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

// Reachable is the inventory for Play: the machines that the stack's own key logs in to.
func Reachable(p plan.Plan) string {
	p.SSH.PrivateKeyPath, p.Guests = "", maps.Clone(p.Guests)
	maps.DeleteFunc(p.Guests, func(_ string, g plan.Guest) bool { return g.Image.IsInstaller() })
	return Of(p).YAML()
}

// Play runs a playbook on this computer.
func Play(playbook, inventory, knownHosts string, privateKey secret.Text) secret.Text {
	call := shellescape.QuoteCommand([]string{"play", playbook, inventory, knownHosts, string(privateKey)})
	return secret.Text(fmt.Sprintf("set -euo pipefail\n%s%s </dev/null\n", playScript, call))
}
