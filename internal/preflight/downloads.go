package preflight

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// probing reports the probe's error under the path.
func probing(at spec.Path, fix string, probe func(context.Context) error) check {
	return func(ctx context.Context) (problems spec.Problems) {
		if err := probe(ctx); err != nil {
			problems.Add(at, err.Error()+".", fix)
		}
		return problems
	}
}

const imageFix = "Check the url or path, and give a checksum where none is published. Without internet, point it at a mirror or a local file."

// downloadChecks makes sure that what the edit will download is there. An edit that needs none works offline.
func downloadChecks(old, c plan.Cluster) []check {
	var checks []check
	add := func(needed bool, at spec.Path, mirror string, probe func(context.Context) error) {
		if needed {
			checks = append(checks, probing(at, "Check that this release exists. Without internet, set "+mirror+".", probe))
		}
	}
	added := slices.DeleteFunc(c.NodeList(), func(n plan.Node) bool {
		_, existed := old.Nodes[n.Name]
		return existed
	})
	if c.Image.Source != "" && (len(added) > 0 || c.Image != old.Image) {
		checks = append(checks, probing(c.Path().Key("image"), imageFix, func(ctx context.Context) error { return probeImage(ctx, c.Image, added) }))
	}
	add(len(added) > 0 || c.K3s.Release != old.K3s.Release || c.K3s.Airgap && !old.K3s.Airgap, c.Path().Key("k3s", "version"), "k3s.mirror",
		func(ctx context.Context) error {
			assets, err := lifecycle.Assets(ctx, c.K3s.Release, c.K3s.Airgap)
			return errors.Join(err, probeFiles(ctx, assets...))
		})
	if t := c.Tailscale; t != nil {
		add(len(added) > 0 || old.Tailscale == nil || old.Tailscale.Archive != t.Archive, c.Path().Key("tailscale", "version"), "tailscale.mirror",
			func(ctx context.Context) error {
				archive, err := download.WithOwnSum(ctx, t.Archive)
				if err != nil {
					return err
				}
				return probeFiles(ctx, archive)
			})
	}
	// After a hand-over, these are only what cilium_values is made for.
	isOurs := !c.CiliumIsHandedOver() || old.Name == ""
	for _, release := range c.Releases() {
		was, _ := plan.FindRelease(old.Releases(), release.ReleaseRef)
		changed := was.ChartVersion != release.ChartVersion || addons.ChartOf(was) != addons.ChartOf(release)
		add(changed && (isOurs || release.ReleaseRef != plan.CiliumRelease), release.Path.Key("version"), "its mirror or source",
			func(ctx context.Context) error { return probeChart(ctx, addons.ChartOf(release), release.Version()) })
	}
	add(isOurs && c.Cilium.GatewayAPI != old.Cilium.GatewayAPI, c.Path().Key("cilium", "gatewayApi"), "cilium.gatewayApi.mirror",
		func(ctx context.Context) error { return probeGatewayAPI(ctx, c.Cilium.GatewayAPI) })
	return checks
}

func guestChecks(before, after plan.Plan) (checks []check) {
	for name, guest := range plan.Sorted(after.Guests) {
		image := guest.Image
		probe := func(ctx context.Context) error { return probeImage(ctx, image, []plan.Node{guest.Node()}) }
		if image.ISO != "" {
			probe = func(ctx context.Context) error {
				iso, _, err := hypervisor.Machine{Image: image}.ISO(ctx)
				if err != nil {
					return err
				}
				return probeFiles(ctx, iso)
			}
		}
		if image.Source+image.ISO != "" && image != before.Guests[name].Image {
			checks = append(checks, probing(guest.Path().Key("image"), imageFix, probe))
		}
	}
	return checks
}

func probeFiles(ctx context.Context, files ...download.File) error {
	for _, file := range files {
		if _, err := download.Head(ctx, file.Source); err != nil {
			return err
		}
	}
	return nil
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
	if !slices.ContainsFunc(offered, func(r release) bool { return plan.VersionOf(r.Version) == version }) {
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
