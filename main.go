// The Pulumi program. Everything that it builds comes from the stack's config.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/stacks"
)

func main() { pulumi.Run(stacks.Run) }
