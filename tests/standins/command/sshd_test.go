package main

import (
	"crypto/ed25519"
	"net"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"
)

const password = "open sesame"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHostKey() ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	return must(ssh.NewSignerFromKey(must(key, err)))
}

// startSSHD serves shell commands on loopback and, like a stock sshd, accepts no variables.
func startSSHD(t *testing.T, hostKey ssh.Signer) (port int) {
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if string(given) != password {
			return nil, ssh.ErrNoAuth
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, channels, requests, err := ssh.NewServerConn(conn, config)
			if err != nil {
				continue
			}
			go ssh.DiscardRequests(requests)
			for channel := range channels {
				serveSession(t, channel)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func serveSession(t *testing.T, opened ssh.NewChannel) {
	channel, requests, err := opened.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	for request := range requests {
		var payload struct{ Script string }
		ok := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(ok, nil)
		if ok {
			cmd := exec.CommandContext(t.Context(), "sh", "-c", payload.Script)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = channel, channel, channel.Stderr()
			_ = cmd.Run()
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(cmd.ProcessState.ExitCode())}))
			return
		}
	}
}
