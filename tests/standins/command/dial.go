package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/retry"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func (c *connection) dial(ctx context.Context, log logger) (*ssh.Client, error) {
	config, err := c.config(ctx)
	if err != nil {
		return nil, err
	}
	if c.Proxy == nil {
		return persist(ctx, log, "Dial", &c.endpoint, func() (*ssh.Client, error) {
			return ssh.Dial("tcp", c.address(), config)
		})
	}
	client, err := c.dialThroughProxy(ctx, log, config)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	return client, nil
}

func (c *connection) dialThroughProxy(ctx context.Context, log logger, config *ssh.ClientConfig) (*ssh.Client, error) {
	hopConfig, err := c.Proxy.config(ctx)
	if err != nil {
		return nil, err
	}
	hop, err := persist(ctx, log, "Dial proxy", c.Proxy, func() (*ssh.Client, error) {
		return ssh.Dial("tcp", c.Proxy.address(), hopConfig)
	})
	if err != nil {
		return nil, err
	}
	tunnel, err := persist(ctx, log, "Dial from proxy", &c.endpoint, func() (net.Conn, error) {
		return hop.Dial("tcp", c.address())
	})
	if err != nil {
		return nil, err
	}
	// Like the real provider, this retries on the one tunnel, which a failed handshake has closed.
	return persist(ctx, log, "Dial", &c.endpoint, func() (*ssh.Client, error) {
		conn, channels, requests, err := ssh.NewClientConn(tunnel, c.address(), config)
		if err != nil {
			return nil, err
		}
		return ssh.NewClient(conn, channels, requests), nil
	})
}

// persist retries every kind of failure, a wrong host key included, up to the endpoint's limit.
func persist[T any](ctx context.Context, log logger, what string, e *endpoint, attempt func() (T, error)) (T, error) {
	limit := valueOr(e.DialErrorLimit, 10)
	shownLimit := strconv.Itoa(limit)
	if limit == -1 {
		shownLimit = "inf"
	}
	var result T
	done, _, err := retry.Until(ctx, retry.Acceptor{Accept: func(retries int, _ time.Duration) (bool, any, error) {
		var err error
		if result, err = attempt(); err == nil {
			return true, nil, nil
		}
		if limit >= 0 && retries >= limit {
			return true, nil, fmt.Errorf("after %d failed attempts: %w", retries, err)
		}
		log.status(fmt.Sprintf("%s %d/%s failed: retrying", what, retries+1, shownLimit))
		return false, nil, nil
	}})
	if err == nil && !done {
		err = ctx.Err()
	}
	return result, err
}

func (e *endpoint) address() string {
	return net.JoinHostPort(e.Host, strconv.Itoa(cmp.Or(e.Port, 22)))
}

func (e *endpoint) config(ctx context.Context) (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{
		User:            cmp.Or(e.User, "root"),
		Timeout:         time.Duration(valueOr(e.PerDialTimeout, 15)) * time.Second,
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	}
	if e.HostKey != nil {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(*e.HostKey))
		if err != nil {
			return nil, fmt.Errorf("failed to parse host key: %w", err)
		}
		// Only the key's own type is offered. For RSA that means SHA-1, which today's sshd refuses.
		config.HostKeyAlgorithms = []string{key.Type()}
		config.HostKeyCallback = ssh.FixedHostKey(key)
	}
	var err error
	config.Auth, err = e.authMethods(ctx)
	return config, err
}

func (e *endpoint) authMethods(ctx context.Context) ([]ssh.AuthMethod, error) {
	var methods []ssh.AuthMethod
	if e.PrivateKey != nil {
		signer, err := e.signer()
		if err != nil {
			return nil, err
		}
		methods = append(methods, ssh.PublicKeys(signer))
	}
	if e.Password != nil {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{*e.Password}, len(questions)), nil
		}
		methods = append(methods, ssh.Password(*e.Password), ssh.KeyboardInteractive(answer))
	}
	// A dead agent is fatal even beside a private key, and so is an empty path.
	if socket := valueOr(e.AgentSocketPath, os.Getenv("SSH_AUTH_SOCK")); socket != "" || e.AgentSocketPath != nil {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, err
		}
		methods = append(methods, ssh.PublicKeysCallback(agent.NewClient(conn).Signers))
	}
	return methods, nil
}

func (e *endpoint) signer() (ssh.Signer, error) {
	if e.PrivateKeyPassword == nil {
		return ssh.ParsePrivateKey([]byte(*e.PrivateKey))
	}
	return ssh.ParsePrivateKeyWithPassphrase([]byte(*e.PrivateKey), []byte(*e.PrivateKeyPassword))
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
