package preflight

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// downloadChecks makes sure that what the edit will download is there. An edit that needs none works offline.
func downloadChecks(old, c plan.Cluster) []check {
	var checks []check
	add := func(needed bool, at spec.Path, fix string, probe func(context.Context) error) {
		if needed {
			checks = append(checks, func(ctx context.Context) (problems spec.Problems) {
				if err := probe(ctx); err != nil {
					problems.Add(at, err.Error()+".", fix)
				}
				return problems
			})
		}
	}
	added := slices.DeleteFunc(c.NodeList(), func(n plan.Node) bool {
		_, existed := old.Nodes[n.Name]
		return existed
	})
	add(c.Image.Source != "" && (len(added) > 0 || c.Image != old.Image), c.Path().Key("image"),
		"Check the url or path, and give a checksum where none is published. Without internet, point it at a mirror or a local file.",
		func(ctx context.Context) error { return probeImage(ctx, c.Image, added) })
	add(len(added) > 0 || c.K3s.Release != old.K3s.Release, c.Path().Key("k3s", "version"),
		"Check that this release exists. Without internet, set k3s.mirror.",
		func(ctx context.Context) error {
			binary, err := lifecycle.Binary(ctx, c.K3s.Release)
			if err == nil {
				_, err = download.Head(ctx, binary.Source)
			}
			return err
		})
	add(c.Cilium.Version != old.Cilium.Version || c.Cilium.Source != old.Cilium.Source, c.Path().Key("cilium", "version"),
		"Check that this release exists. Without internet, set cilium.mirror.",
		func(ctx context.Context) error {
			return probeChart(ctx, addons.CiliumChart(c.Cilium.Source), c.Cilium.Version)
		})
	add(c.Cilium.GatewayAPI != old.Cilium.GatewayAPI, c.Path().Key("cilium", "gatewayApi"),
		"Check that this release exists. Without internet, set cilium.gatewayApi.mirror.",
		func(ctx context.Context) error { return probeGatewayAPI(ctx, c.Cilium.GatewayAPI) })
	return checks
}

func probeImage(ctx context.Context, image plan.Image, users []plan.Node) error {
	header, err := download.Describe(ctx, image.Source)
	if err != nil {
		return err
	}
	for _, node := range users {
		if !node.OSDisk.AtLeast && node.OSDisk.Size < header.Size {
			return fmt.Errorf("%s holds a %s disk, which is more than the osDisk of %s, %s", image.Source, header.Size, node.Name, node.OSDisk.Size)
		}
	}
	_, err = download.Image(ctx, image)
	return err
}

// probeChart leaves an OCI registry to Helm, which has the login. For a chart file, Helm would ignore the version.
func probeChart(ctx context.Context, chart addons.Chart, version plan.Version) error {
	type release struct{ Version string }
	var offered []release
	source := chart.Name
	switch {
	case chart.Repository != "":
		source = plan.Below(chart.Repository, "index.yaml")
		var index struct{ Entries map[string][]release }
		text, err := download.Document(ctx, source)
		if err != nil {
			return err
		}
		if yaml.Unmarshal(text, &index) != nil {
			return fmt.Errorf("%s is not the index of a Helm repository", source)
		}
		offered = index.Entries[chart.Name]
	case strings.HasPrefix(source, "oci://"):
		return nil
	default:
		packed, err := download.Document(ctx, source)
		if err != nil {
			return err
		}
		offered = make([]release, 1)
		if readChartFile(packed, &offered[0]) != nil {
			return fmt.Errorf("%s is not a packed Helm chart", source)
		}
	}
	if !slices.Contains(offered, release{version.Bare()}) {
		return fmt.Errorf("%s doesn't have version %s of the chart", source, version.Bare())
	}
	return nil
}

func readChartFile(packed []byte, metadata any) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if err != nil {
			return err
		}
		if _, name, _ := strings.Cut(header.Name, "/"); name == "Chart.yaml" {
			return yaml.NewDecoder(archive).Decode(metadata)
		}
	}
}

func probeGatewayAPI(ctx context.Context, gateway plan.GatewayAPI) error {
	objects, err := kube.FetchObjects(ctx, download.File{Source: gateway.Source, Checksum: gateway.Checksum})
	if err != nil {
		return err
	}
	for _, object := range objects {
		version := object.GetAnnotations()["gateway.networking.k8s.io/bundle-version"]
		if object.GetKind() == "CustomResourceDefinition" && version != string(gateway.Version) {
			return fmt.Errorf("%s holds CRDs of release %q, not of %s", gateway.Source, version, gateway.Version)
		}
	}
	return nil
}
