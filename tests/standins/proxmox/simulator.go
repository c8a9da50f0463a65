package proxmox

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

// Simulator is a running cluster.
//
// Calls and tasks all run under one mutex, which they let go of wherever Proxmox would take
// time. What keeps them apart from each other there is the same locks that Proxmox uses.
type Simulator struct {
	opts    Options
	dir     string
	address string
	routes  []route
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	server   *http.Server
	nodes    []*node
	tokens   map[string]Token
	pools    map[string]string // the comment, by name
	vms      map[int]*vm
	tasks    []*task
	locks    map[string]bool
	requests []Request
	faults   Faults
	dice     *rand.Rand

	allocating, peakAllocating int
}

type node struct {
	Node
	stores []*store
	down   bool
}

// Start starts a simulator. Close ends it.
func Start(opts Options) (*Simulator, error) {
	opts.setDefaults()
	dir, err := os.MkdirTemp(os.Getenv("K3SVM_LAB"), "proxmox-")
	if err != nil {
		return nil, err
	}
	s := &Simulator{
		opts: opts, dir: dir, address: opts.Address, routes: routesOf(opts.Version),
		tokens: map[string]Token{}, pools: map[string]string{}, vms: map[int]*vm{}, locks: map[string]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if err := s.populate(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the Proxmox simulator: %w", err), s.Close())
	}
	return s, nil
}

func (s *Simulator) populate() (err error) {
	if s.opts.Version != V8 && s.opts.Version != V9 {
		return fmt.Errorf("unknown version %q", s.opts.Version)
	}
	if err := s.addNodes(); err != nil {
		return err
	}
	for _, pool := range s.opts.Pools {
		s.pools[pool] = ""
	}
	for _, token := range s.opts.Tokens {
		if err := s.SetToken(token); err != nil {
			return err
		}
	}
	for _, existing := range s.opts.VMs {
		if err := s.AddVM(existing); err != nil {
			return err
		}
	}
	if s.opts.Certificate == nil {
		if s.opts.Certificate, err = selfSigned(s.address); err != nil {
			return err
		}
	}
	return s.SetReachable(true)
}

func (s *Simulator) addNodes() error {
	for _, spec := range s.opts.Nodes {
		spec.CPUs, spec.Memory = cmp.Or(spec.CPUs, 32), cmp.Or(spec.Memory, 256*GiB)
		if spec.Bridges == nil {
			spec.Bridges = []Bridge{{Name: "vmbr0"}}
		}
		s.nodes = append(s.nodes, &node{Node: spec})
	}
	for _, spec := range s.opts.Storages {
		if !slices.Contains(storageTypes, spec.Type) {
			return fmt.Errorf("storage %s: type %q is none of %v", spec.Name, spec.Type, storageTypes)
		}
		spec.Size = cmp.Or(spec.Size, 2*TiB)
		var st *store
		for _, n := range s.nodes {
			if spec.Nodes != nil && !slices.Contains(spec.Nodes, n.Name) {
				continue
			}
			if st == nil || !spec.Shared {
				st = &store{Storage: spec, node: n.Name, volumes: map[string]*volume{}}
			}
			n.stores = append(n.stores, st)
		}
	}
	return nil
}

// SetReachable opens or closes the endpoint. While it is closed, connections are refused
// and tasks and guests carry on.
func (s *Simulator) SetReachable(reachable bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reachable == (s.server != nil) {
		return nil
	}
	if !reachable {
		server := s.server
		s.server = nil
		return server.Close()
	}
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", s.address)
	if err != nil {
		return err
	}
	if s.address == s.opts.Address {
		s.address = listener.Addr().String()
	}
	server := &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	s.server = server
	// Without ALPN it speaks HTTP/1.1 only, as pveproxy does.
	secured := tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*s.opts.Certificate}})
	s.workers.Go(func() { _ = server.Serve(secured) })
	return nil
}

// URL is the endpoint, with no path.
func (s *Simulator) URL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "https://" + s.address
}

// Token is the first token, as PROXMOX_VE_API_TOKEN takes it.
func (s *Simulator) Token() string { return s.opts.Tokens[0].String() }

// Close stops the endpoint, kills the guests and removes every volume.
func (s *Simulator) Close() error {
	err := s.SetReachable(false)
	s.mu.Lock()
	s.cancel()
	for _, v := range slices.Collect(maps.Values(s.vms)) {
		err = errors.Join(err, s.cutPower(v))
	}
	s.mu.Unlock()
	s.workers.Wait()
	return errors.Join(err, os.RemoveAll(s.dir))
}

// unlocked lets other calls and tasks run during slow work.
func (s *Simulator) unlocked(work func() error) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	return work()
}

// pause lets time pass. It fails once the simulator is closed.
func (s *Simulator) pause(d time.Duration) error {
	return s.unlocked(func() error {
		select {
		case <-time.After(d):
			return nil
		case <-s.ctx.Done():
			return errors.New("interrupted by signal")
		}
	})
}

func (s *Simulator) findNode(name string) (*node, error) {
	if name == "" || name == "localhost" {
		return s.nodes[0], nil
	}
	for _, n := range s.nodes {
		if n.Name == name {
			return n, nil
		}
	}
	return nil, fmt.Errorf("hostname lookup '%s' failed - failed to get address info for: %[1]s: Name or service not known", name)
}

func (s *Simulator) quorate() bool {
	up := 0
	for _, n := range s.nodes {
		if !n.down {
			up++
		}
	}
	return 2*up > len(s.nodes)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
