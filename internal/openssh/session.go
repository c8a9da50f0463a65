package openssh

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

// Session lends the stack's key to ssh through an agent in this process. The key is never in a file,
// so not even a kill leaves it behind.
type Session struct {
	// Args are ssh's arguments, up to and including the host.
	Args     []string
	folder   string
	listener net.Listener
}

// Open starts the agent, in a folder that only this user can enter.
func Open(ctx context.Context, login resources.Login, machine plan.Node) (*Session, error) {
	folder, err := os.MkdirTemp("", "k3svm-")
	if err != nil {
		return nil, err
	}
	socket, public, knownHosts := filepath.Join(folder, "agent"), filepath.Join(folder, "key.pub"), filepath.Join(folder, "known_hosts")
	key, keyring := pki.ClientKey(login.KeySeed), agent.NewKeyring()
	private, err := ssh.ParseRawPrivateKey([]byte(key.Private()))
	err = errors.Join(err, keyring.Add(agent.AddedKey{PrivateKey: private}),
		os.WriteFile(public, []byte(key.Public()+"\n"), 0o600), os.WriteFile(knownHosts, []byte(KnownHost(login.KeySeed, machine)+"\n"), 0o600))
	s := &Session{folder: folder}
	if err == nil {
		s.listener, err = new(net.ListenConfig).Listen(ctx, "unix", socket)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	go s.serve(keyring)
	// The user's config still holds, for a jump host say. It may not hand our agent on, or reuse a connection that we haven't checked.
	s.Args = slices.Concat(PinnedByFile(knownHosts), options(
		"IdentityAgent="+quoted(socket), "IdentityFile="+quoted(public), "IdentitiesOnly=yes", "ForwardAgent=no", "ControlPath=none", "ConnectTimeout=15",
	), []string{"-l", login.User, machine.Address().String()})
	return s, nil
}

func (s *Session) serve(keyring agent.Agent) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_ = agent.ServeAgent(keyring, conn) // It ends with an error when ssh hangs up.
		}()
	}
}

// Close ends the agent and removes its folder.
func (s *Session) Close() error { return errors.Join(s.listener.Close(), os.RemoveAll(s.folder)) }
