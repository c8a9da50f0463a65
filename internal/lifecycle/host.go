package lifecycle

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// sshLimit is how long a machine that should be up gets to answer.
const sshLimit = 45 * time.Second

// host is k3s on one machine, over SSH.
type host struct {
	resources.Member
	role  plan.Role
	shell *remote.Shell
	facts facts
	// hasRelease spares a second pass over the same files.
	hasRelease bool
}

// facts is what a machine says about its k3s. node.sh prints it.
type facts struct {
	installed, running, etcdData, founding bool
	// interrupted is set from when k3s is stopped for a change until it has started well.
	interrupted bool
	// version is the last one that started well.
	version                         plan.Version
	newConfig, newNetwork, newDisks bool
	expires                         time.Time
	bootID                          string
}

func openHost(ctx context.Context, login resources.Login, member resources.Member, role plan.Role, limit time.Duration) (*host, error) {
	shell, err := remote.Await(ctx, login, member, limit)
	if err != nil {
		return nil, err
	}
	h := &host{Member: member, role: role, shell: shell}
	if err := h.readFacts(ctx); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *host) close() {
	if h != nil {
		h.shell.Close()
	}
}

func (h *host) ask(ctx context.Context, step string, args ...string) (string, error) {
	return h.shell.Run(ctx, guest.Step(h.role, step, args...))
}

func (h *host) run(ctx context.Context, step string, args ...string) error {
	_, err := h.ask(ctx, step, args...)
	return err
}

func (h *host) readFacts(ctx context.Context) error {
	output, err := h.ask(ctx, "facts")
	if err != nil {
		return err
	}
	said := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		said[name] = value
	}
	has := func(name string) bool { _, ok := said[name]; return ok }
	h.facts = facts{
		installed: has("installed"), running: has("running"), etcdData: has("etcd-data"), founding: has("founding"), interrupted: has("interrupted"),
		version: plan.Version(said["version"]), bootID: said["boot"],
		newConfig: has("new-config"), newNetwork: has("new-network"), newDisks: has("new-disks"),
	}
	// A certificate that can't be read is one that k3s is just writing, or will write again when it starts.
	if pem, err := base64.StdEncoding.DecodeString(said["certificate"]); err == nil {
		h.facts.expires, _ = pki.Expiry(pem)
	}
	return nil
}

// holdsMembership reports whether the machine has what it needs to be the member that it was.
func (h *host) holdsMembership() bool {
	return h.facts.installed && (h.role == plan.Agent || h.facts.etcdData)
}

// nodePassword is the same after a rebuild, so k3s never takes the node for an impostor.
func (h *host) nodePassword(token secret.Text) string {
	return hex.EncodeToString(pki.Derive(k3s.Password(token), "node password of "+h.Name))
}

var serviceState = regexp.MustCompile(`(?m)^(ActiveState|NRestarts)=(.*)$`)

// awaitService waits for k3s to tell systemd that it is ready, and then for the probe.
func (h *host) awaitService(ctx context.Context, what string, limit time.Duration, probe func(context.Context) error) error {
	// k3s may fail a few times while another server is busy. One that keeps failing won't recover.
	const mostRestarts = 6
	firstRestarts, givenUp, active := -1, 0, false
	err := progress.Wait(ctx, what, limit, func(ctx context.Context) error {
		if !active {
			output, err := h.ask(ctx, "await_start")
			if err != nil {
				return progress.Final(err)
			}
			state := map[string]string{}
			for _, match := range serviceState.FindAllStringSubmatch(output, -1) {
				state[match[1]] = match[2]
			}
			restarts, _ := strconv.Atoi(state["NRestarts"])
			if firstRestarts < 0 {
				firstRestarts = restarts
			}
			// systemd gives up on a service that fails too fast, and then counts from zero.
			if state["ActiveState"] == "failed" {
				givenUp++
			}
			if max(restarts-firstRestarts, givenUp) >= mostRestarts {
				return progress.Final(fmt.Errorf("k3s on %s keeps failing", h.Name))
			}
			if active = state["ActiveState"] == "active"; !active {
				return fmt.Errorf("its service is %s", state["ActiveState"])
			}
		}
		return probe(ctx)
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n%s", err, h.journal(ctx))
	}
	return err
}

var tokenLike = regexp.MustCompile(`(K10)?[0-9a-f]{64}(::\w+:\w*)?`)

// journal connects again, since a wait that ran out has closed the shell.
func (h *host) journal(ctx context.Context) string {
	shell, err := h.shell.Again(ctx)
	var lines string
	if err == nil {
		defer shell.Close()
		lines, err = shell.Run(ctx, guest.Step(h.role, "journal"))
	}
	if err != nil {
		return "The journal could not be read: " + err.Error()
	}
	return fmt.Sprintf("The last lines of `journalctl -u %s` on %s:\n%s", guest.Unit(h.role), h.Name, tokenLike.ReplaceAllString(lines, "[hidden]"))
}

func (h *host) settle(ctx context.Context, version plan.Version) error {
	if err := h.run(ctx, "settle", string(version)); err != nil {
		return err
	}
	return h.readFacts(ctx)
}
