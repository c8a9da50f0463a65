// Package kube is a small JSON client for the Kubernetes API and for k3s's supervisor.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// Client talks to one server.
type Client struct {
	// Header goes with every request.
	Header http.Header
	base   string
	http   *http.Client
}

// StatusError is an answer outside 2xx.
type StatusError struct {
	Code int
	URL  string
	Body string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s: %d %s: %.300s", e.URL, e.Code, http.StatusText(e.Code), e.Body)
}

// HasStatus reports whether the server answered with that code.
func HasStatus(err error, code int) bool {
	var status *StatusError
	return errors.As(err, &status) && status.Code == code
}

// NewClient returns a client whose limits leave room for an emulated CPU.
func NewClient(base string, config *tls.Config) *Client {
	return &Client{
		Header: http.Header{},
		base:   strings.TrimRight(base, "/"),
		http: &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
			TLSClientConfig:    config,
			DialContext:        (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			DisableCompression: true,
		}},
	}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Raw gets a path's bytes.
func (c *Client) Raw(ctx context.Context, path string) ([]byte, error) {
	return c.do(ctx, http.MethodGet, path, "", nil)
}

// Get decodes a path's JSON.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	data, err := c.Raw(ctx, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Create posts a new object.
func (c *Client) Create(ctx context.Context, path string, object any) error {
	return c.send(ctx, http.MethodPost, path, "application/json", object)
}

// Ask posts a question and decodes the answer.
func (c *Client) Ask(ctx context.Context, path string, question, into any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	data, err := c.do(ctx, http.MethodPost, path, "application/json", body)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Delete removes an object.
func (c *Client) Delete(ctx context.Context, path string) error {
	_, err := c.do(ctx, http.MethodDelete, path, "", nil)
	return err
}

// Discard removes an object, if it is there.
func (c *Client) Discard(ctx context.Context, path string) error {
	if err := c.Delete(ctx, path); !HasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

// Patch sends a strategic merge patch.
func (c *Client) Patch(ctx context.Context, path string, patch any) error {
	return c.send(ctx, http.MethodPatch, path, "application/strategic-merge-patch+json", patch)
}

// Merge sends a JSON merge patch, since custom resources take no strategic one.
func (c *Client) Merge(ctx context.Context, path string, patch any) error {
	return c.send(ctx, http.MethodPatch, path, "application/merge-patch+json", patch)
}

// Apply applies a manifest on the server's side.
func (c *Client) Apply(ctx context.Context, path string, manifest []byte) error {
	_, err := c.do(ctx, http.MethodPatch, path+"?fieldManager=stand-in&force=true", "application/apply-patch+yaml", manifest)
	return err
}

func (c *Client) send(ctx context.Context, method, path, contentType string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	_, err = c.do(ctx, method, path, contentType, body)
	return err
}

func (c *Client) do(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.Header.Clone()
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		return nil, &StatusError{Code: response.StatusCode, URL: c.base + path, Body: strings.TrimSpace(string(data))}
	}
	return data, err
}
