package stackfile

import (
	"fmt"

	"github.com/k3svm/k3svm/internal/plan"
)

// Load reads a stack file into a plan, and also returns its config values.
func Load(path string) (plan.Plan, map[string]string, error) {
	config, err := Read(path)
	if err != nil {
		return plan.Plan{}, nil, err
	}
	if len(config) == 0 {
		return plan.Plan{}, nil, fmt.Errorf("%s: the file has no config.\n  Put the site: keys below a line `config:`, indented", path)
	}
	p, err := plan.Load(config)
	return p, config, err
}
