package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// Object is any Kubernetes object.
type Object struct{ *unstructured.Unstructured }

// Ref names the object.
func (o Object) Ref() resources.ObjectRef {
	return resources.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// ParseObjects reads YAML documents, and skips the empty ones.
func ParseObjects(manifest []byte) ([]Object, error) {
	var objects []Object
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		object := Object{&unstructured.Unstructured{}}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF) && len(objects) > 0:
			return objects, nil
		case err != nil || len(object.Object) > 0 && (object.GetKind() == "" || object.GetName() == ""):
			return nil, errors.New("it is not a manifest of Kubernetes objects")
		case len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// FetchObjects downloads a manifest, and verifies it if it has a checksum.
func FetchObjects(ctx context.Context, file download.File) ([]Object, error) {
	text, err := download.Document(ctx, file.Source)
	if err == nil && file.Checksum != "" {
		err = file.Verify(bytes.NewReader(text))
	}
	if err != nil {
		return nil, err
	}
	objects, err := ParseObjects(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Source, err)
	}
	return objects, nil
}

var errNoKind = errors.New("the cluster doesn't know that kind yet")

// endpoint asks only about the object's own group, which is far less than full discovery.
func (c *Client) endpoint(ctx context.Context, ref resources.ObjectRef) (dynamic.ResourceInterface, error) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return nil, err
	}
	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	if err := c.core.Discovery().RESTClient().Get().AbsPath(root, ref.APIVersion).Do(ctx).Into(&served); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	// A resource is listed before its subresources, which have the same kind.
	for _, resource := range served.APIResources {
		if resource.Kind == ref.Kind {
			return c.dynamic.Resource(version.WithResource(resource.Name)).Namespace(ref.Namespace), nil
		}
	}
	return nil, errNoKind
}

// Apply applies an object on the server's side. An error that no retry can mend is marked as final.
func (c *Client) Apply(ctx context.Context, object Object) error {
	endpoint, err := c.endpoint(ctx, object.Ref())
	if err == nil {
		_, err = endpoint.Apply(ctx, object.GetName(), object.Unstructured, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	}
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) {
		return progress.Final(fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err))
	}
	return err
}

// IsForeign reports whether the cluster has the object, and k3svm has never applied it.
func (c *Client) IsForeign(ctx context.Context, ref resources.ObjectRef) (bool, error) {
	found, err := c.get(ctx, ref)
	if found == nil {
		return false, err
	}
	return !slices.ContainsFunc(found.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager }), nil
}

// Exists reports whether the cluster has the object.
func (c *Client) Exists(ctx context.Context, ref resources.ObjectRef) (bool, error) {
	found, err := c.get(ctx, ref)
	return found != nil, err
}

// get returns nil for an object that is absent.
func (c *Client) get(ctx context.Context, ref resources.ObjectRef) (*unstructured.Unstructured, error) {
	endpoint, err := c.endpoint(ctx, ref)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	found, err := endpoint.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return found, nil
}

// Delete removes an object, and returns nil once it is gone. Its controller may have to let go of it first.
func (c *Client) Delete(ctx context.Context, ref resources.ObjectRef) error {
	endpoint, err := c.endpoint(ctx, ref)
	if err == nil {
		err = endpoint.Delete(ctx, ref.Name, metav1.DeleteOptions{})
	}
	if err == nil {
		return errors.New("it is being deleted")
	}
	return unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if errors.Is(err, errNoKind) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
