package openssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

var (
	login   = resources.Login{User: "k3s", KeySeed: "seed"}
	machine = plan.Node{Machine: plan.Machine{Name: "one", NICs: []plan.NIC{{Address: netip.MustParseAddr("127.0.0.1")}}}}
)

// serve answers as a machine of that name, and refuses each session in words that show that the login worked.
func serve(t *testing.T, name string) (port string) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if meta.User() != login.User || !bytes.Equal(key.Marshal(), pki.ClientKey(login.KeySeed).Signer().PublicKey().Marshal()) {
			return nil, errors.New("no")
		}
		return nil, nil
	}}
	config.AddHostKey(pki.HostKey(login.KeySeed, name).Signer())
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for channel := range channels {
					_ = channel.Reject(ssh.Prohibited, "logged in")
				}
			}
		}
	}()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func runSSH(t *testing.T, args []string, port string) string {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	printed, _ := exec.CommandContext(ctx, "ssh", slices.Concat(args, []string{"-F", "/dev/null", "-o", "BatchMode=yes", "-p", port, "true"})...).CombinedOutput()
	return string(printed)
}

func TestSSHLogsInWithNoKeyInAFileAndOnlyToThePinnedHost(t *testing.T) {
	temp, err := os.MkdirTemp("", "a 5% b")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temp)
	t.Setenv("TMPDIR", temp)
	session, err := Open(t.Context(), login, machine)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"one": "logged in", "impostor": "Host key verification failed"} {
		if got := runSSH(t, session.Args, serve(t, name)); !strings.Contains(got, want) {
			t.Errorf("%s: want %q, got %s", name, want, got)
		}
	}
	files, _ := filepath.Glob(filepath.Join(temp, "*", "*"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); bytes.Contains(content, []byte("PRIVATE")) {
			t.Errorf("%s holds the key", file)
		}
	}
	err = session.Close()
	if left, _ := os.ReadDir(temp); err != nil || len(files) != 3 || len(left) > 0 {
		t.Errorf("of %v, %v is left: %v", files, left, err)
	}
}

func TestAHostKeyIsPinnedWithNoFile(t *testing.T) {
	// The alias keeps the test's port out of the name that ssh looks up.
	args := append(PinnedInline(KnownHost(login.KeySeed, machine)), "-o", "HostKeyAlias=127.0.0.1", "-o", "PubkeyAuthentication=no", "-o", "IdentityFile=/dev/null", "127.0.0.1")
	// The login is tried only once the host is trusted.
	for name, want := range map[string]string{"one": "Permission denied", "impostor": "Host key verification failed"} {
		if got := runSSH(t, args, serve(t, name)); !strings.Contains(got, want) {
			t.Errorf("%s: want %q, got %s", name, want, got)
		}
	}
}
