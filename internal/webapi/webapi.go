// Package webapi is what the DNS and IPAM clients share: credentials, TLS, time limits, and errors that name the service.
package webapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

const (
	dialLimit     = 5 * time.Second
	callLimit     = 30 * time.Second
	largestAnswer = 64 << 20
)

// ErrDown is in the error of a call that got no answer from the service. The call may still have had its effect.
var ErrDown = errors.New("doesn't answer")

// Client calls one service with one credential. It repeats no call.
type Client struct {
	// Secret is the credential's value.
	Secret            secret.Text
	product, endpoint string
	http              *http.Client
}

// New reads the credential, which stands at that key below the path, and the CA. Its error is a spec.Problems.
func New(product string, at spec.Path, service plan.Service, key string, credential spec.Credential) (*Client, error) {
	var problems spec.Problems
	value := strings.Trim(cmp.Or(string(credential.Value), os.Getenv(credential.Env)), "\r\n")
	if blank := strings.TrimSpace(value) == ""; blank && credential.Env != "" {
		problems.Add(at.Key(key), fmt.Sprintf("the environment variable %s is unset or empty.", credential.Env), "Export it before you run Pulumi.")
	} else if blank {
		problems.Add(at.Key(key), "this secret is empty.", "Set it again.")
	}
	trust := &tls.Config{InsecureSkipVerify: service.Insecure}
	if service.CAFile != "" {
		trust.RootCAs = x509.NewCertPool()
		if pem, err := os.ReadFile(localpath.Expand(service.CAFile)); err != nil {
			problems.Add(at.Key("caFile"), err.Error()+".", "Give the path of the CA's certificate.")
		} else if !trust.RootCAs.AppendCertsFromPEM(pem) {
			problems.Add(at.Key("caFile"), service.CAFile+" holds no certificate in PEM format.", "Give the path of the CA's certificate.")
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return &Client{secret.Text(value), product, service.Endpoint, &http.Client{
		Timeout: callLimit,
		// A redirect would take the credential to another place.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialLimit}).DialContext, TLSClientConfig: trust,
			// Apache closes a connection that has been idle for five seconds, and a write that meets this is lost.
			IdleConnTimeout: 3 * time.Second,
		},
	}}, nil
}

func (c *Client) String() string { return c.product + " at " + c.endpoint }

// Quote makes a server's message fit for an error: one short line that doesn't hold the credential.
func (c *Client) Quote(message string) string {
	message = strings.ReplaceAll(message, string(c.Secret), c.Secret.String())
	return fmt.Sprintf("%.300s", strings.TrimSuffix(strings.Join(strings.Fields(message), " "), "."))
}

// Call sends a request and decodes its JSON answer, whatever the status: both services give their verdict in the body.
func (c *Client) Call(ctx context.Context, method, path string, header http.Header, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.endpoint+"/"+path, strings.NewReader(body))
	if err != nil {
		return fmt.Errorf("%s: %w", c, err)
	}
	request.Header = header
	response, err := c.http.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s has a certificate that is not trusted (%w): set caFile to the CA that signed it", c, untrusted.Err)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s %w: %w", c, ErrDown, failure.Err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	switch {
	case err != nil:
		return fmt.Errorf("%s %w: %w", c, ErrDown, err)
	case response.StatusCode/100 == 3:
		return fmt.Errorf("%s redirects elsewhere (HTTP %d): set endpoint to the API's own URL", c, response.StatusCode)
	case json.Unmarshal(text, answer) == nil:
		return nil
	case response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("%s %w: HTTP %d", c, ErrDown, response.StatusCode)
	default:
		return fmt.Errorf("%s gives an answer that is not its API's (HTTP %d): check endpoint", c, response.StatusCode)
	}
}
