package hypervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/plan"
)

// ISOKey starts the name of the stored ISO that a machine needs. It comes from the config alone,
// so a machine that has its ISO doesn't depend on the source still being there.
func (m Machine) ISOKey() string {
	return fmt.Sprintf("%.4x-", sha256.Sum256([]byte(cmp.Or(string(m.Image.Checksum), m.Image.ISO))))
}

// ISO finds a machine's installer, and the name to store it under. The name follows the content too,
// so a new machine never gets an earlier file of the same path.
func (m Machine) ISO(ctx context.Context) (file download.File, name string, err error) {
	if file, err = download.Image(ctx, plan.Image{Source: m.Image.ISO, Checksum: m.Image.Checksum}); err != nil {
		return file, "", err
	}
	_, digest := file.Checksum.Split()
	return file, m.ISOKey() + digest[:16] + ".iso", nil
}
