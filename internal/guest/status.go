package guest

import (
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// SystemFacts prints a machine's release, whether it waits for a reboot, and the time of the newest file in the snapshot folder.
func SystemFacts(role plan.Role, snapshotFolder string) secret.Text {
	s := newScript()
	s.set("unit", Unit(role))
	s.include("common.sh", "staged.sh", "node.sh", "status.sh")
	return s.call("system_facts", snapshotFolder)
}
