// Package kube is the provider's client for one server's Kubernetes API and k3s's own endpoints beside it.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/secret"
)

const (
	// fieldManager is our name in server-side apply.
	fieldManager = "k3svm"
	dialLimit    = 2 * time.Second
	requestLimit = time.Minute
	// healthLimit outlasts an etcd election.
	healthLimit = 12 * time.Second
)

// Client talks to one address.
type Client struct {
	Address netip.Addr
	core    kubernetes.Interface
	dynamic dynamic.Interface
	// supervisor has no client certificate: k3s would judge the request by that, and not by its token.
	supervisor *http.Client
}

// New makes a client for the kubeconfig's cluster, at the given address.
func New(kubeconfig secret.Text, address netip.Addr) (*Client, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's kubeconfig: %w", err)
	}
	config.Host, config.Timeout, config.QPS = k3s.URL(address), requestLimit, -1
	config.Dial = (&net.Dialer{Timeout: dialLimit}).DialContext
	config.WarningHandler = rest.NoWarnings{}
	// SSH reaches the machines directly, so this does too.
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{Address: address}
	if c.core, err = kubernetes.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	c.supervisor, err = rest.HTTPClientFor(rest.AnonymousClientConfig(config))
	return c, err
}

// Ready reports whether the API server is ready, which takes a working etcd member behind it.
func (c *Client) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, healthLimit)
	defer cancel()
	var status int
	err := c.core.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).StatusCode(&status).Error()
	if err != nil && status != 0 {
		return fmt.Errorf("%s answers %d, not ready", k3s.Endpoint(c.Address), status)
	}
	return err
}

// EtcdMember is one member of the cluster's etcd.
type EtcdMember struct {
	// Name is k3s's own: the node's name and a random suffix.
	Name    string
	Address netip.Addr
	Learner bool
}

// EtcdMembers lists etcd's members as this server sees them.
func (c *Client) EtcdMembers(ctx context.Context, token secret.Text) ([]EtcdMember, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, k3s.URL(c.Address)+"/db/info", nil)
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth("server", string(k3s.Password(token)))
	resp, err := c.supervisor.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", req.URL, resp.Status)
	}
	var info struct {
		Members []struct {
			ID        uint64
			Name      string
			PeerURLs  []string
			IsLearner bool
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&info); err != nil {
		return nil, fmt.Errorf("reading %s: %w", req.URL, err)
	}
	var members []EtcdMember
	for _, m := range info.Members {
		// When etcd doesn't answer, some k3s releases make up a list that holds only themselves, with no id.
		if m.ID == 0 || len(m.PeerURLs) == 0 {
			return nil, fmt.Errorf("%s can't reach its etcd", k3s.Endpoint(c.Address))
		}
		peer, err := url.Parse(m.PeerURLs[0])
		if err != nil {
			return nil, err
		}
		address, err := netip.ParseAddr(peer.Hostname())
		if err != nil {
			return nil, err
		}
		members = append(members, EtcdMember{m.Name, address, m.IsLearner})
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("%s lists no etcd member", req.URL)
	}
	return members, nil
}
