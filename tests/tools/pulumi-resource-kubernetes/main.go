// Command pulumi-resource-kubernetes is the real Kubernetes provider. Its own main
// can't be built from the module, which lacks the generated files that it embeds.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	// The schema serves only imports and code generation.
	provider.Serve("kubernetes", "4.24.0", []byte("{}"), nil)
}
