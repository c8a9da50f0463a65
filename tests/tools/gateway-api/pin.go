// Package pin pins the module whose CRDs the lab's mirror serves.
package pin

import _ "sigs.k8s.io/gateway-api/pkg/consts" // Keeps the requirement through `go mod tidy`.
