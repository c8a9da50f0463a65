// Builds a stack through the Automation API, with k3svm's program inline, and prints its Ansible inventory.
// Run it with a stack's name, in a folder that has that stack's file. Pulumi must find pulumi-resource-k3svm,
// on PATH or through the folder's Pulumi.yaml.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/stacks"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: automation STACK")
	}
	ctx := context.Background()
	stack, err := auto.UpsertStackInlineSource(ctx, os.Args[1], "site", stacks.Run, auto.WorkDir("."))
	if err != nil {
		log.Fatal(err)
	}
	result, err := stack.Up(ctx, optup.ProgressStreams(os.Stderr), optup.SuppressOutputs())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Outputs["ansible_inventory"].Value)
}
