package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

// balancer serves the API on an agent's 127.0.0.1:6444. It stays with one server while that one works.
type balancer struct {
	file     string
	fallback string // the configured server

	mu      sync.Mutex
	known   knownServers
	current string
	open    map[net.Conn]bool
}

// knownServers outlives a restart, so that an agent needs its configured server only once.
type knownServers struct {
	ServerURL       string
	ServerAddresses []string
}

func startBalancer(g *host.Group, s *config.Settings) (*balancer, error) {
	target, err := url.Parse(s.ServerURL)
	if err != nil || target.Scheme != "https" {
		return nil, fmt.Errorf("only https:// URLs are supported, invalid scheme: %s", s.ServerURL)
	}
	b := &balancer{
		file:     s.AgentPath("etc/k3s-agent-load-balancer.json"),
		fallback: net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443")),
		open:     map[net.Conn]bool{},
	}
	// The list is forgotten when `server` changes.
	if data, err := os.ReadFile(b.file); err != nil || json.Unmarshal(data, &b.known) != nil || b.known.ServerURL != s.ServerURL {
		b.known = knownServers{ServerURL: s.ServerURL}
	}
	listener, err := new(net.ListenConfig).Listen(g, "tcp", config.APIAddress)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(g, func() { _ = listener.Close() })
	g.Go(func() error {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return err
			}
			go b.forward(g, conn)
		}
	})
	return b, nil
}

// candidates lists every server, starting at the current one. The caller holds the lock.
func (b *balancer) candidates() []string {
	all := slices.Clone(b.known.ServerAddresses)
	if !slices.Contains(all, b.fallback) {
		all = append(all, b.fallback)
	}
	at := max(slices.Index(all, b.current), 0)
	return slices.Concat(all[at:], all[:at])
}

func (b *balancer) forward(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	upstream := b.dial(ctx)
	if upstream == nil {
		return
	}
	go func() {
		_, _ = io.Copy(upstream, client)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.open, upstream)
}

func (b *balancer) dial(ctx context.Context) net.Conn {
	b.mu.Lock()
	candidates := b.candidates()
	b.mu.Unlock()
	dialer := net.Dialer{Timeout: 3 * time.Second}
	for _, address := range candidates {
		if conn, err := dialer.DialContext(ctx, "tcp", address); err == nil {
			b.mu.Lock()
			b.current, b.open[conn] = address, true
			b.mu.Unlock()
			return conn
		}
	}
	return nil
}

// failOver moves on to the next server, and cuts the connections that would otherwise hang on a dead one.
func (b *balancer) failOver() {
	b.mu.Lock()
	defer b.mu.Unlock()
	candidates := b.candidates()
	b.current = candidates[1%len(candidates)]
	for conn := range b.open {
		_ = conn.Close()
	}
}

// refresh is both the health check and the source of the list.
func (b *balancer) refresh(ctx context.Context, supervisor *kube.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var addresses []string
	if err := supervisor.Get(ctx, ServersPath, &addresses); err != nil {
		b.failOver()
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(addresses) == 0 || slices.Equal(addresses, b.known.ServerAddresses) {
		return nil
	}
	log.Printf("Updated load balancer k3s-agent-load-balancer server addresses -> %v", addresses)
	b.known.ServerAddresses = addresses
	data, err := json.Marshal(b.known)
	if err != nil {
		return err
	}
	return host.WriteFile(b.file, data, 0o644)
}
