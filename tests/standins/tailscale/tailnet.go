// Package tailscale is the coordination server of the Tailscale stand-in, whose programs are in the folder release.
// A guest reaches it through `tailscale up --login-server`. There is no tunnel.
package tailscale

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// CommandLog is the file on a guest with a line for each call of `tailscale`.
const CommandLog = "/var/log/tailscale-commands.log"

// Tailnet is a coordination server. Set its fields before it serves.
type Tailnet struct {
	// Name is the DNS name, such as example.ts.net.
	Name string
	// Key is the one valid auth key. It is reusable.
	Key string
	// Ephemeral makes a device give up its name when it logs out.
	Ephemeral bool

	mu      sync.Mutex
	devices map[string]*device // by machine key, which a rebuilt guest loses
}

type device struct {
	hostname, name string
	loggedIn       bool
}

// Start serves on host:port until ctx ends, and returns the URL for --login-server. The port may be 0.
func (t *Tailnet) Start(ctx context.Context, address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: t, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}

// LoggedIn gives the sorted names, without the tailnet's, of the devices that have not logged out.
func (t *Tailnet) LoggedIn() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var names []string
	for _, d := range t.devices {
		if d.loggedIn {
			names = append(names, d.name)
		}
	}
	slices.Sort(names)
	return names
}

func (t *Tailnet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Machine, Hostname, Key string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.devices[request.Machine]
	switch {
	case r.URL.Path == "/logout" && t.Ephemeral:
		delete(t.devices, request.Machine)
	case r.URL.Path == "/logout" && known != nil:
		known.loggedIn = false
	case r.URL.Path != "/login":
		http.NotFound(w, r)
	case request.Key != t.Key && (known == nil || !known.loggedIn):
		http.Error(w, "invalid key: unable to validate API key", http.StatusUnauthorized)
	default:
		_, _ = io.WriteString(w, t.login(request.Machine, request.Hostname)+"."+t.Name+".")
	}
}

// login returns the device's name, which stays for as long as its hostname does.
func (t *Tailnet) login(machine, hostname string) string {
	if d := t.devices[machine]; d != nil && d.hostname == hostname {
		d.loggedIn = true
		return d.name
	}
	if t.devices == nil {
		t.devices = map[string]*device{}
	}
	delete(t.devices, machine)
	taken := map[string]bool{}
	for _, d := range t.devices {
		taken[d.name] = true
	}
	base := strings.ToLower(strings.ReplaceAll(hostname, ".", "-"))
	name := base
	for n := 1; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	t.devices[machine] = &device{hostname: hostname, name: name, loggedIn: true}
	return name
}
