//go:build lab

// Package tests holds the scenarios, one user story a file. Those tagged e2e are the long ones.
package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	corev1 "k8s.io/api/core/v1"

	"github.com/k3svm/k3svm/tests/scenario"
)

type block = scenario.Map

// The cluster of both stack files, and its first nodes.
const (
	cluster = "clusters.k3s-dev"
	servers = cluster + ".servers"
	first   = "k3s-dev-1"
	second  = "k3s-dev-2"
	third   = "k3s-dev-3"
)

// story is one scenario's stack on its target. Its steps fail the test.
type story struct {
	testing.TB
	ctx    context.Context
	target target
	stack  *scenario.Stack
	// clients is set by the first successful up.
	clients *scenario.Clients
}

func newStory(t testing.TB, on target) *story {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	t.Cleanup(cancel)
	s := &story{TB: t, ctx: ctx, target: on}
	s.stack = s.newStack(on.config())
	return s
}

func (s *story) newStack(config scenario.Config) *scenario.Stack {
	s.Helper()
	config.Set("protect", false)
	stack, err := scenario.NewStack(s.ctx, s.TempDir(), config, s.target.env(), &timedLines{to: s.Output(), start: time.Now()})
	s.must(err)
	s.Cleanup(func() {
		if s.Failed() && os.Getenv("K3SVM_PAUSE") != "" {
			fmt.Printf("paused for a look: `bin/lab enter PID bash`, folder %s\n", stack.Dir)
			time.Sleep(30 * time.Minute)
		}
		// Outside the lab, nothing else would remove the machines.
		if scenario.IsReal() {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
			defer cancel()
			s.must(stack.Destroy(ctx))
		}
	})
	return stack
}

func (s *story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *story) set(path string, value any) { s.stack.Config.Set(path, value) }

func (s *story) up(opts ...optup.Option) scenario.Changes {
	s.Helper()
	changes, err := s.stack.Up(s.ctx, opts...)
	s.must(brief(err))
	s.connect()
	return changes
}

func (s *story) connect() {
	s.Helper()
	clients, err := s.stack.Connect(s.ctx)
	s.must(err)
	s.clients = clients
}

// brief drops Pulumi's progress, which the test's output already has.
func brief(err error) error {
	if err == nil {
		return nil
	}
	_, diagnostics, found := strings.Cut(err.Error(), "Diagnostics:")
	if !found {
		return err
	}
	return fmt.Errorf("pulumi failed:%s", diagnostics)
}

func (s *story) wantError(err error, parts ...string) {
	s.Helper()
	if err == nil {
		s.Fatalf("it succeeded; want an error with %q", parts)
	}
	s.wantText(strings.Join(strings.Fields(err.Error()), " "), parts...)
}

func (s *story) wantText(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func (s *story) upFails(parts ...string) {
	s.Helper()
	_, err := s.stack.Up(s.ctx)
	s.wantError(err, parts...)
}

func (s *story) previewRefuses(parts ...string) {
	s.Helper()
	_, err := s.stack.Preview(s.ctx)
	s.wantError(err, parts...)
}

// printedBy returns what Pulumi prints while the steps run.
func (s *story) printedBy(steps func()) string {
	before := len(s.stack.Log.String())
	steps()
	return s.stack.Log.String()[before:]
}

func (s *story) wantNoChanges(changes scenario.Changes, err error) {
	s.Helper()
	s.must(brief(err))
	if len(changes) > 0 {
		s.Fatalf("want no changes, got %v", changes)
	}
}

func (s *story) wantSettled() {
	s.Helper()
	s.wantNoChanges(s.stack.Up(s.ctx))
}

func (s *story) kubectl(args ...string) string {
	s.Helper()
	printed, err := s.clients.Kubectl(s.ctx, args...)
	s.must(err)
	return strings.TrimSpace(printed)
}

func (s *story) apply(manifest string) {
	s.Helper()
	path := s.clients.Path("manifest.yaml")
	s.must(os.WriteFile(path, []byte(manifest), 0o600))
	s.kubectl("apply", "--filename", path)
}

func (s *story) ssh(node, script string) string {
	s.Helper()
	printed, err := s.clients.SSH(s.ctx, node, script)
	s.must(err)
	return printed
}

func (s *story) cli(args ...string) string {
	s.Helper()
	printed, err := s.stack.CLI(s.ctx, args...)
	s.must(brief(err))
	return printed
}

func (s *story) eventually(limit time.Duration, probe func() error) {
	s.Helper()
	deadline := time.Now().Add(limit)
	for err := probe(); err != nil; err = probe() {
		if time.Now().After(deadline) {
			s.Fatalf("after %s: %v", limit, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (s *story) nodes() map[string]corev1.Node {
	s.Helper()
	var list corev1.NodeList
	s.must(json.Unmarshal([]byte(s.kubectl("get", "nodes", "--output", "json")), &list))
	nodes := map[string]corev1.Node{}
	for _, node := range list.Items {
		nodes[node.Name] = node
	}
	return nodes
}

// wantHealthy holds the cluster against the outputs: exactly those nodes, all Ready and in service,
// and exactly those servers voting in one etcd.
func (s *story) wantHealthy() {
	s.Helper()
	nodes := s.nodes()
	if len(nodes) != len(s.clients.NodeNames) {
		s.Fatalf("the cluster has %d nodes, want %v", len(nodes), s.clients.NodeNames)
	}
	for _, name := range s.clients.NodeNames {
		node := nodes[name]
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == "Ready" && c.Status == "True" })
		if !ready || node.Spec.Unschedulable || node.Annotations["k3svm/restart"] != "" {
			s.Fatalf("%s: Ready is %t, cordoned is %t, annotations are %v", name, ready, node.Spec.Unschedulable, node.Annotations)
		}
	}
	want := scenario.EtcdView{ClusterID: s.etcd(s.clients.Servers[0]).ClusterID, Voters: len(s.clients.Servers)}
	for _, server := range s.clients.Servers[1:] {
		if got := s.etcd(server); got != want {
			s.Fatalf("etcd on %s is %+v, want %+v", server, got, want)
		}
	}
	if got := s.etcd(s.clients.Servers[0]); got != want || got.ClusterID == "" {
		s.Fatalf("etcd is %+v, want %+v", got, want)
	}
}

func (s *story) etcd(server string) scenario.EtcdView {
	s.Helper()
	view, err := s.clients.Etcd(s.ctx, server)
	s.must(err)
	return view
}

// destroy also checks that the target holds nothing of the stack afterwards.
func (s *story) destroy() {
	s.Helper()
	s.must(brief(s.stack.Destroy(s.ctx)))
	if left := s.target.holdings(s); len(left) > 0 {
		s.Fatalf("destroy left %v", left)
	}
}

// wantNoSecrets looks for the stack's secrets, and any others given, in the state and in all that was printed.
func (s *story) wantNoSecrets(others ...string) {
	s.Helper()
	state, err := s.stack.StateFiles()
	s.must(err)
	s.wantText(state, "k3svm:index:Machine")
	// The base64 is that of "-----BEGIN EC PRIVATE KEY", as a kubeconfig has it.
	secrets := append([]string{"PRIVATE KEY", "::server:", "::node:", "LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtF"}, others...)
	if s.clients != nil && s.clients.Token != "" {
		secrets = append(secrets, s.clients.Token[strings.LastIndex(s.clients.Token, ":")+1:])
	}
	for where, text := range map[string]string{"state": state, "log": s.stack.Log.String()} {
		for i, secret := range secrets {
			if strings.Contains(text, secret) {
				s.Errorf("the %s holds secret %d in the clear", where, i)
			}
		}
	}
}

// timedLines prefixes Pulumi's lines with the scenario's clock, and drops its idle dots.
type timedLines struct {
	mu    sync.Mutex
	to    io.Writer
	start time.Time
	rest  string
}

func (l *timedLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.Split(l.rest+string(p), "\n")
	l.rest = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "@") {
			fmt.Fprintf(l.to, "%4.0fs %s\n", time.Since(l.start).Seconds(), line)
		}
	}
	return len(p), nil
}
