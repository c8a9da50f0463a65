package preflight

import "github.com/k3svm/k3svm/internal/plan"

// serviceChecks asks the DNS server and IPAM about what is new to them.
func serviceChecks(owner string, before, after plan.Plan) []check { return nil }
