// Package remote runs scripts on machines over SSH, with their host keys pinned.
package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

const (
	// dialLimit is short because a lost SYN is sent again only after ever longer pauses.
	dialLimit      = 2 * time.Second
	handshakeLimit = 30 * time.Second
	// commandLimit allows for copying a disk's data.
	commandLimit = time.Hour
	silenceLimit = time.Minute

	root = "root"
)

// Shell is an open connection to a machine.
type Shell struct {
	login   resources.Login
	machine resources.Member
	client  *ssh.Client
}

// Dial connects once.
func Dial(ctx context.Context, login resources.Login, machine resources.Member) (*Shell, error) {
	return dial(ctx, login, machine, ssh.FingerprintSHA256(pki.HostKey(login.KeySeed, machine.Name).Signer().PublicKey()))
}

// DialRoot connects once to a new container, whose ed25519 host key has that fingerprint.
func DialRoot(ctx context.Context, login resources.Login, machine resources.Member, fingerprint string) (*Shell, error) {
	login.User = root
	return dial(ctx, login, machine, fingerprint)
}

func dial(ctx context.Context, login resources.Login, machine resources.Member, fingerprint string) (*Shell, error) {
	address := netip.AddrPortFrom(machine.Address, 22).String()
	dialer := net.Dialer{Timeout: dialLimit}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User:              login.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(pki.ClientKey(login.KeySeed).Signer())},
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if ssh.FingerprintSHA256(key) != fingerprint {
				return errors.New("its host key is not the pinned one")
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	shell := &Shell{login, machine, ssh.NewClient(secured, channels, requests)}
	go shell.closeWhenSilent()
	return shell, nil
}

// closeWhenSilent ends the commands of a machine that has lost power, which TCP would take minutes to notice.
func (s *Shell) closeWhenSilent() {
	for {
		time.Sleep(silenceLimit / 4)
		timer := time.AfterFunc(silenceLimit, s.Close)
		_, _, err := s.client.SendRequest("keepalive@openssh.com", true, nil)
		timer.Stop()
		if err != nil {
			return
		}
	}
}

// Await connects as soon as the machine answers with its pinned key.
func Await(ctx context.Context, login resources.Login, machine resources.Member, limit time.Duration) (shell *Shell, err error) {
	err = progress.Wait(ctx, fmt.Sprintf("SSH on %s (%s)", machine.Name, machine.Address), limit, func(ctx context.Context) error {
		shell, err = Dial(ctx, login, machine)
		// These two take turns while a machine boots, and mean the same.
		if timeout, isNet := errors.AsType[net.Error](err); errors.Is(err, syscall.EHOSTUNREACH) || isNet && timeout.Timeout() {
			return errors.New("nothing answers at that address")
		}
		return err
	})
	return shell, err
}

// Again opens another connection to the same machine.
func (s *Shell) Again(ctx context.Context) (*Shell, error) { return Dial(ctx, s.login, s.machine) }

// Name is the machine's.
func (s *Shell) Name() string { return s.machine.Name }

// Close ends the connection.
func (s *Shell) Close() { _ = s.client.Close() }

// Run runs a script as root and returns its output. The script travels on standard input, so it may hold secrets.
func (s *Shell) Run(ctx context.Context, script secret.Text) (string, error) {
	var output bytes.Buffer
	interpreter := guest.Interpreter
	if s.login.User == root {
		interpreter = guest.RootInterpreter
	}
	err := s.Stream(ctx, interpreter, strings.NewReader(string(script)), &output)
	return output.String(), err
}

// Stream runs a command line between a reader and a writer.
func (s *Shell) Stream(ctx context.Context, command string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, commandLimit, fmt.Errorf("no end after %s", commandLimit))
	defer cancel()
	defer context.AfterFunc(ctx, s.Close)()
	session, err := s.client.NewSession()
	if err != nil {
		return fmt.Errorf("on %s: %w", s.machine.Name, err)
	}
	defer session.Close()
	var stderr bytes.Buffer
	session.Stdin, session.Stdout, session.Stderr = stdin, stdout, &stderr
	if err := session.Run(command); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return fmt.Errorf("on %s: %w\n%s", s.machine.Name, err, strings.TrimSpace(stderr.String()))
	}
	return nil
}
