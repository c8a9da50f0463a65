//go:build linux

package tailscale

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const validKey = "tskey-auth-valid"

// guest runs the stand-in's programs in a folder of its own.
type guest struct {
	*testing.T
	dir, server string
	stop        func()
}

func serve(t *testing.T, ephemeral bool) (*Tailnet, string) {
	tailnet := &Tailnet{Name: "example.ts.net", Key: validKey, Ephemeral: ephemeral}
	server, err := tailnet.Start(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return tailnet, server
}

func newGuest(t *testing.T, server string) *guest {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("the stand-in needs python3")
	}
	g := &guest{T: t, dir: t.TempDir(), server: server}
	if err := os.WriteFile(g.path("key"), []byte(validKey+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	g.boot()
	return g
}

func (g *guest) path(name string) string { return filepath.Join(g.dir, name) }

func (g *guest) boot() {
	ctx, cancel := context.WithCancel(g.Context())
	daemon := exec.CommandContext(ctx, "release/tailscaled", "--state", g.path("state"), "--socket", g.path("socket"))
	if err := daemon.Start(); err != nil {
		g.Fatal(err)
	}
	g.stop = func() { cancel(); _ = daemon.Wait() }
	g.Cleanup(g.stop)
	g.await(`"BackendState"`)
}

func (g *guest) run(args ...string) (string, error) {
	cmd := exec.CommandContext(g.Context(), "release/tailscale", append([]string{"--socket", g.path("socket")}, args...)...)
	cmd.Env = append(os.Environ(), "TAILSCALE_STAND_IN_LOG="+g.path("log"))
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (g *guest) must(args ...string) {
	g.Helper()
	if output, err := g.run(args...); err != nil {
		g.Fatalf("%v: %v: %s", args, err, output)
	}
}

func (g *guest) join() {
	g.Helper()
	g.must("up", "--reset", "--hostname=node", "--accept-dns=false", "--timeout=30s", "--auth-key=file:"+g.path("key"), "--login-server="+g.server)
}

func (g *guest) await(want string) {
	g.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if status, _ := g.run("status", "--json"); strings.Contains(status, want) {
			return
		} else if time.Since(start) > 30*time.Second {
			g.Fatalf("the status lacks %s: %s", want, status)
		}
	}
}

func TestALoginSurvivesAReboot(t *testing.T) {
	t.Parallel()
	tailnet, server := serve(t, false)
	g := newGuest(t, server)
	g.join()
	g.stop()
	g.boot()
	g.await(`"node.example.ts.net."`)
	g.must("up", "--reset", "--hostname=renamed", "--timeout=30s", "--login-server="+server)
	if names := tailnet.LoggedIn(); !slices.Equal(names, []string{"renamed"}) {
		t.Errorf("%v are logged in", names)
	}
	if log, _ := os.ReadFile(g.path("log")); !strings.Contains(string(log), "--auth-key=file:") {
		t.Errorf("the log is %s", log)
	}
}

func TestOnlyAnEphemeralDeviceFreesItsName(t *testing.T) {
	t.Parallel()
	for ephemeral, want := range map[bool]string{true: "node", false: "node-1"} {
		tailnet, server := serve(t, ephemeral)
		old, rebuilt := newGuest(t, server), newGuest(t, server)
		old.join()
		old.must("logout")
		old.await("NeedsLogin")
		rebuilt.join()
		if names := tailnet.LoggedIn(); !slices.Equal(names, []string{want}) {
			t.Errorf("%v are logged in, want %s", names, want)
		}
	}
}

func TestUpFails(t *testing.T) {
	t.Parallel()
	_, server := serve(t, false)
	g := newGuest(t, server)
	for flags, want := range map[string]string{
		"--auth-key=wrong":          "backend error: invalid key",
		"--auth-key=file:absent":    "no such file",
		"--timeout=1ms":             "timeout waiting",
		"--timeout=120":             "parse error",
		"--colour=red":              "not defined: -colour",
		"--hostname=a --hostname=b": "multiple times",
		"--hostname=a_b":            "invalid value",
		"--ssh yes":                 "non-flag arguments",
		"--ssh=yes":                 "invalid boolean",
	} {
		if output, err := g.run(strings.Fields("up --reset --login-server=" + server + " " + flags)...); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: %v: %s", flags, err, output)
		}
	}
}
