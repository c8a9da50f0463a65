// Package proxmox drives Proxmox VE 8.4 and 9 through its API, with a token: no SSH to the host, no root-only call.
package proxmox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// The variables that people already have set for other Proxmox tools.
const (
	endpointEnv = "PROXMOX_VE_ENDPOINT"
	insecureEnv = "PROXMOX_VE_INSECURE"
)

// parallelWrites bounds the clones, imports and allocations on one host. Each holds a storage lock
// that the others wait for only ten seconds.
const parallelWrites = 4

// Driver is one Proxmox node, as one stack sees it.
type Driver struct {
	host  plan.Hypervisor
	owner string
	// declared are the ids that the stack gives out itself.
	declared []plan.IDRange
	// node is where new machines go. One that was migrated is found wherever it is.
	node     string
	endpoint string
	tokenID  string
	client   *pve.Client
	writes   chan struct{}
	*registry
}

var tokenPattern = regexp.MustCompile(`^([^\s@!=]+(?:@[^\s!=]+)+![A-Za-z][\w.-]*)=[!-~]+$`)

// New reads the credentials. Its error is a spec.Problems.
func New(host plan.Hypervisor, owner string, declared ...plan.IDRange) (hypervisor.Driver, error) {
	var problems spec.Problems
	at, config := host.Path().Key("proxmox"), host.Proxmox

	endpoint := config.Endpoint
	if endpoint == "" {
		var err error
		if endpoint, err = plan.ParseProxmoxEndpoint(strings.TrimSpace(os.Getenv(endpointEnv))); err != nil {
			problems.Add(at.Key("endpoint"), fmt.Sprintf("this is not set, and %s holds no endpoint.", endpointEnv), "Set one of them, for example to pve.example.net.")
		}
	}
	token := strings.TrimPrefix(strings.TrimSpace(cmp.Or(string(config.Token.Value), os.Getenv(config.Token.Env))), "PVEAPIToken=")
	parts := tokenPattern.FindStringSubmatch(token)
	switch {
	case token == "":
		problems.Add(at.Key("token"), fmt.Sprintf("the environment variable %s is unset or empty.", config.Token.Env), "Export it as user@realm!name=secret.")
	case parts == nil:
		problems.Add(at.Key("token"), "the token doesn't have the form user@realm!name=secret.", "Join its id and its secret with =. In a shell, put it in single quotes.")
	}
	trust, err := tlsConfig(config)
	if err != nil {
		problems.Add(at.Key("caFile"), err.Error()+".", "Give a copy of /etc/pve/pve-root-ca.pem.")
	}
	if len(problems) > 0 {
		return nil, problems
	}

	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig: trust, TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: callLimit,
		// The API's proxy closes a connection that has been idle for five seconds.
		MaxConnsPerHost: 16, MaxIdleConnsPerHost: 16, IdleConnTimeout: 3 * time.Second,
	}
	return &Driver{
		host: host, owner: owner, declared: declared, node: config.Node, endpoint: endpoint, tokenID: parts[1],
		client:   pve.NewClient(endpoint, pve.WithHTTPClient(&http.Client{Transport: transport}), pve.WithAPIToken(parts[1], token[len(parts[1])+1:])),
		writes:   make(chan struct{}, parallelWrites),
		registry: registryFor(endpoint, owner),
	}, nil
}

func tlsConfig(config *plan.Proxmox) (*tls.Config, error) {
	insecure, _ := strconv.ParseBool(os.Getenv(insecureEnv))
	switch {
	case config.CAFile != "":
		pem, err := os.ReadFile(localpath.Expand(config.CAFile))
		roots := x509.NewCertPool()
		if err == nil && !roots.AppendCertsFromPEM(pem) {
			err = fmt.Errorf("%s holds no certificate in PEM format", config.CAFile)
		}
		return &tls.Config{RootCAs: roots}, err
	case config.Fingerprint != "":
		// The pin takes the place of the chain and the name.
		return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			if fmt.Sprintf("%x", sha256.Sum256(state.PeerCertificates[0].Raw)) != config.Fingerprint {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errors.New("it doesn't have the pinned fingerprint")}
			}
			return nil
		}}, nil
	case config.Insecure != nil:
		insecure = *config.Insecure
	}
	return &tls.Config{InsecureSkipVerify: insecure}, nil
}

// fingerprintOf writes the refused certificate's SHA-256 as Proxmox shows it.
func fingerprintOf(refused *tls.CertificateVerificationError) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(refused.UnverifiedCertificates[0].Raw)), " ", ":")
}

// explain adds what to do about a certificate or a token that was refused.
func (d *Driver) explain(err error) (what, fix string) {
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the certificate of %s is not trusted: %v.", d.endpoint, refused.Err),
			fmt.Sprintf("If `pvenode cert info` on the host shows this fingerprint, add this line under %s:\n  fingerprint: %q", d.host.Path().Key("proxmox"), fingerprintOf(refused))
	}
	if failure, ok := pve.AsAPIError(err); ok && failure.StatusCode == http.StatusUnauthorized {
		return fmt.Sprintf("%s doesn't accept the token %s.", d.endpoint, d.tokenID), "Check its secret, and that it hasn't expired."
	}
	if pve.IsForbidden(err) {
		return err.Error() + ".", d.grantLines()
	}
	return err.Error() + ".", ""
}

var errNoNAT = errors.New("a NAT network needs libvirt")

// EnsureNetwork is never reached: the plan refuses a NAT network on Proxmox.
func (*Driver) EnsureNetwork(context.Context, plan.Network) error { return errNoNAT }

// NetworkStatus is never reached.
func (*Driver) NetworkStatus(context.Context, string) (hypervisor.Presence, error) {
	return hypervisor.Presence{}, errNoNAT
}

// DeleteNetwork is never reached.
func (*Driver) DeleteNetwork(context.Context, string) error { return errNoNAT }

// WatchConsole can only say where to look: Proxmox opens no console to a token.
func (d *Driver) WatchConsole(_ context.Context, name string) func() string {
	return func() string {
		at, _ := d.known(name)
		if at.kind == lxc {
			return fmt.Sprintf("Look inside with `pct enter %d` on %s.", at.id, at.node)
		}
		return fmt.Sprintf("Look at its serial console with `qm terminal %d` on %s.", at.id, at.node)
	}
}
