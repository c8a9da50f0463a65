package kube

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/plan"
)

// CiliumReady returns nil once Cilium's agent on the node is ready.
func (c *Client) CiliumReady(ctx context.Context, node string) error {
	pods, err := c.core.CoreV1().Pods(addons.CiliumNamespace).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=cilium", FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				return nil
			}
		}
	}
	return errors.New("its Cilium agent is not ready")
}

// CiliumRolledOut returns nil once every node runs the current agent. Helm's own wait is content with all but two.
func (c *Client) CiliumRolledOut(ctx context.Context) error {
	agents, err := c.core.AppsV1().DaemonSets(addons.CiliumNamespace).Get(ctx, "cilium", metav1.GetOptions{})
	if err != nil {
		return err
	}
	status := agents.Status
	if current := min(status.UpdatedNumberScheduled, status.NumberAvailable); status.ObservedGeneration < agents.Generation || current < status.DesiredNumberScheduled {
		return fmt.Errorf("%d of %d Cilium agents are current and ready", current, status.DesiredNumberScheduled)
	}
	return nil
}

// Release is one revision of Cilium's Helm release, as Helm stores it in a Secret.
type Release struct{ secret corev1.Secret }

// CiliumReleases returns the release's revisions, newest first. The selector narrows them by Helm's labels.
func (c *Client) CiliumReleases(ctx context.Context, selector string) ([]Release, error) {
	secrets, err := c.core.CoreV1().Secrets(addons.CiliumNamespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,name=" + addons.CiliumRelease + "," + selector})
	if err != nil {
		return nil, err
	}
	var releases []Release
	for _, secret := range secrets.Items {
		releases = append(releases, Release{secret})
	}
	slices.SortFunc(releases, func(a, b Release) int { return b.revision() - a.revision() })
	return releases, nil
}

// The selectors for CiliumReleases.
const (
	Deployed = "status=deployed"
	Pending  = "status in (pending-install,pending-upgrade)"
)

func (r Release) revision() int {
	revision, _ := strconv.Atoi(r.secret.Labels["version"])
	return revision
}

func (r Release) decode(into any) error {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(r.secret.Data["release"])))
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("reading Helm's secret %s: %w", r.secret.Name, err)
	}
	return nil
}

// Version is the chart's version.
func (r Release) Version() (plan.Version, error) {
	var release struct {
		Chart struct{ Metadata struct{ Version string } }
	}
	err := r.decode(&release)
	return plan.Version("v" + release.Chart.Metadata.Version), err
}

// MarkFailed lets Helm install or upgrade over the revision. It changes none of the release's objects.
func (c *Client) MarkFailed(ctx context.Context, r Release) error {
	var release map[string]json.RawMessage
	var info map[string]json.RawMessage
	if err := r.decode(&release); err != nil {
		return err
	}
	err := json.Unmarshal(release["info"], &info)
	if err != nil {
		return err
	}
	info["status"] = json.RawMessage(`"failed"`)
	if release["info"], err = json.Marshal(info); err != nil {
		return err
	}
	var encoded bytes.Buffer
	text := base64.NewEncoder(base64.StdEncoding, &encoded)
	zipped := gzip.NewWriter(text)
	if err := errors.Join(json.NewEncoder(zipped).Encode(release), zipped.Close(), text.Close()); err != nil {
		return err
	}
	r.secret.Data["release"], r.secret.Labels["status"] = encoded.Bytes(), "failed"
	_, err = c.core.CoreV1().Secrets(r.secret.Namespace).Update(ctx, &r.secret, metav1.UpdateOptions{})
	return err
}
