// Command pulumi-resource-k3svm is the provider plugin that Pulumi starts.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	plugin "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/k3svm/k3svm/internal/construct"
	"github.com/k3svm/k3svm/internal/provider"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/version"
)

func main() {
	err := plugin.Main(resources.Package, func(host *plugin.HostClient) (rpc.ResourceProviderServer, error) {
		return provider.New(version.Version, host).With(construct.Components(host.EngineConn())), nil
	})
	if err != nil {
		cmdutil.ExitError(err.Error())
	}
}
