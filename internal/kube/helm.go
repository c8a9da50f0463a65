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
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k3svm/k3svm/internal/plan"
)

// Revision is one revision of a Helm release, as Helm stores it in a Secret.
type Revision struct{ secret corev1.Secret }

// Of names the release.
func (r Revision) Of() plan.ReleaseRef {
	return plan.ReleaseRef{Name: r.secret.Labels["name"], Namespace: r.secret.Namespace}
}

// Revisions returns those of the releases' revisions whose labels match the selector, newest first.
func (c *Client) Revisions(ctx context.Context, selector string, of ...plan.ReleaseRef) ([]Revision, error) {
	if len(of) == 0 {
		return nil, nil
	}
	names := make([]string, len(of))
	for i, ref := range of {
		names[i] = ref.Name
	}
	secrets, err := c.core.CoreV1().Secrets("").List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,name in (" + strings.Join(names, ",") + ")," + selector})
	if err != nil {
		return nil, err
	}
	var revisions []Revision
	for _, secret := range secrets.Items {
		if revision := (Revision{secret}); slices.Contains(of, revision.Of()) {
			revisions = append(revisions, revision)
		}
	}
	slices.SortFunc(revisions, func(a, b Revision) int { return b.revision() - a.revision() })
	return revisions, nil
}

// The selectors for Revisions.
const (
	Deployed = "status=deployed"
	Pending  = "status in (pending-install,pending-upgrade)"
)

func (r Revision) revision() int {
	revision, _ := strconv.Atoi(r.secret.Labels["version"])
	return revision
}

func (r Revision) decode(into any) error {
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
func (r Revision) Version() (plan.Version, error) {
	var release struct {
		Chart struct{ Metadata struct{ Version string } }
	}
	err := r.decode(&release)
	return plan.VersionOf(release.Chart.Metadata.Version), err
}

// MarkFailed lets Helm install or upgrade over the revision. It changes none of the release's objects.
func (c *Client) MarkFailed(ctx context.Context, r Revision) error {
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
