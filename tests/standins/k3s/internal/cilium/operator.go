package cilium

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const (
	crdsPath    = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
	poolsCRD    = "ciliumloadbalancerippools.cilium.io"
	policiesCRD = "ciliuml2announcementpolicies.cilium.io"
)

//go:embed crds/*.yaml
var crds embed.FS

var requiredGatewayKinds = []string{
	"gatewayclasses", "gateways", "httproutes", "grpcroutes", "referencegrants", "backendtlspolicies", "tlsroutes",
}

// Operator registers Cilium's CRDs, which the chart does not hold.
func Operator(g *host.Group) error {
	api, err := kube.FromPod(g)
	if err != nil {
		return err
	}
	if option("enable-gateway-api") == "true" {
		if err := checkGatewayCRDs(g, api); err != nil {
			return err
		}
	}
	// Real Cilium is Ready before its CRDs exist too, so a finished release promises nothing about them.
	g.Go(func() error { return serveHealth(g, "127.0.0.1:9234") })
	for _, name := range []string{policiesCRD, poolsCRD} {
		manifest, err := crds.ReadFile("crds/" + name + ".yaml")
		if err != nil {
			return err
		}
		if err := api.Apply(g, crdsPath+name, manifest); err != nil {
			return fmt.Errorf("unable to register CRDs: %w", err)
		}
		log.Printf("Registered %s", name)
	}
	return nil
}

// checkGatewayCRDs wants version v1 of each kind, which older releases of the Gateway API lack.
func checkGatewayCRDs(ctx context.Context, api *kube.Client) error {
	// Discovery, because the first request for a kind makes the API server compile all of its rules.
	type resource struct{ Name string }
	var served struct{ Resources []resource }
	missing := api.Get(ctx, "/apis/gateway.networking.k8s.io/v1", &served)
	for _, kind := range requiredGatewayKinds {
		if !slices.Contains(served.Resources, resource{kind}) {
			missing = errors.Join(missing, fmt.Errorf("no v1 of %s", kind))
		}
	}
	if missing != nil {
		return fmt.Errorf("required GatewayAPI resources are not found: %w", missing)
	}
	return nil
}
