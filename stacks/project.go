package stacks

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

// Token is the type of the component that runs this program inside the provider.
const Token = resources.Package + ":index:Stack"

// ProjectYAML is the whole Pulumi.yaml of a project that builds what Run builds, and needs no compiler.
// pluginDir is the folder of pulumi-resource-k3svm. If it is empty, Pulumi looks on PATH and among its plugins.
func ProjectYAML(pluginDir string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: %s\ndescription: Clusters and guests, as each stack's file describes them\nruntime: yaml\n", spec.Namespace)
	if pluginDir != "" {
		fmt.Fprintf(&text, "plugins:\n  providers:\n    - name: %s\n      path: %q\n", resources.Package, pluginDir)
	}
	fmt.Fprintf(&text, "resources:\n  %s:\n    type: %s\noutputs:\n", spec.Namespace, Token)
	for name := range props.Fields(reflect.TypeFor[Outputs]()) {
		fmt.Fprintf(&text, "  %s: ${%s.%[1]s}\n", name, spec.Namespace)
	}
	return text.String()
}
