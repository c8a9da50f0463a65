//go:build lab

package tests

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/tests/scenario"
)

// target is a hypervisor, as its owner's hands reach it.
type target interface {
	// config is the checkout's stack file for it, scaled to fit.
	config() scenario.Config
	env() map[string]string
	powerOff(s *story, node string)
	deleteMachine(s *story, node string)
	// holdings lists the machines, volumes and networks that weren't there at the start.
	holdings(s *story) []string
}

type libvirtTarget struct {
	t      testing.TB
	before []string
}

func virsh(ctx context.Context, args ...string) ([]string, error) {
	printed, err := scenario.Run(ctx, "virsh", append([]string{"--connect", "qemu:///system", "--quiet"}, args...)...)
	return strings.Fields(printed), err
}

func onLibvirt(t *testing.T) target { return newLibvirt(t) }

func newLibvirt(t testing.TB) target {
	l := &libvirtTarget{t: t}
	l.before = l.holdings(&story{TB: t, ctx: t.Context()})
	t.Cleanup(func() {
		// A failed scenario's guests would slow the next one, and have its addresses.
		if t.Failed() && !scenario.IsReal() {
			const script = `for d in $(virsh list --all --name); do virsh destroy "$d"; virsh undefine --nvram "$d"; done
				for n in $(virsh net-list --all --name); do virsh net-destroy "$n"; virsh net-undefine "$n"; done`
			_, _ = scenario.Run(context.Background(), "sh", "-c", script)
		}
	})
	return l
}

func (l *libvirtTarget) config() scenario.Config {
	config, err := scenario.DevConfig()
	if err != nil {
		l.t.Fatal(err)
	}
	return config
}

func (*libvirtTarget) env() map[string]string { return nil }

func (s *story) virsh(args ...string) []string {
	s.Helper()
	words, err := virsh(s.ctx, args...)
	s.must(err)
	return words
}

func (*libvirtTarget) powerOff(s *story, node string) { s.virsh("destroy", node) }

func (*libvirtTarget) deleteMachine(s *story, node string) {
	s.virsh("destroy", node)
	s.virsh("undefine", node)
}

func (l *libvirtTarget) holdings(s *story) []string {
	s.Helper()
	all := slices.Concat(s.virsh("list", "--all", "--name"), s.virsh("net-list", "--all", "--name"))
	for _, pool := range s.virsh("pool-list", "--name") {
		s.virsh("pool-refresh", pool)
		all = append(all, slices.DeleteFunc(s.virsh("vol-list", pool), func(word string) bool { return strings.HasPrefix(word, "/") })...)
	}
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(l.before, name) })
}
