//go:build lab

package tests

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// machinesOnly stops an update where a guest would have to do more than answer SSH.
var machinesOnly = []optup.Option{optup.Exclude([]string{"**command:remote:Command::*"}), optup.ExcludeDependents()}

// listeners boots guests that are only an SSH server, with the address and host key of their seed.
// They are for scenarios about the hypervisor, with more machines than could really boot.
func listeners() proxmox.Booter {
	var seeds sync.Map
	return proxmox.Light(func(machine proxmox.Machine) (io.Closer, error) {
		// A later boot has no seed.
		stored, _ := seeds.LoadOrStore(machine.Dir, machine.Seed)
		seed := stored.(*proxmox.Seed)
		var data struct {
			Keys struct {
				Private string `yaml:"ed25519_private"`
			} `yaml:"ssh_keys"`
		}
		var network struct {
			Ethernets map[string]struct{ Addresses []netip.Prefix }
		}
		if err := errors.Join(yaml.Unmarshal(seed.UserData, &data), yaml.Unmarshal(seed.NetworkConfig, &network)); err != nil {
			return nil, err
		}
		key, err := ssh.ParsePrivateKey([]byte(data.Keys.Private))
		if err != nil {
			return nil, err
		}
		return listen(network.Ethernets["nic0"].Addresses[0].Addr(), key)
	})
}

type listener struct {
	net.Listener
	address string
}

func (l listener) Close() error {
	_, err := scenario.Run(context.Background(), "ip", "address", "delete", l.address, "dev", "lo")
	return errors.Join(err, l.Listener.Close())
}

func listen(address netip.Addr, key ssh.Signer) (io.Closer, error) {
	l := listener{address: address.String() + "/32"}
	_, err := scenario.Run(context.Background(), "ip", "address", "add", l.address, "dev", "lo")
	if err == nil {
		l.Listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", netip.AddrPortFrom(address, 22).String())
	}
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return nil, nil }}
	config.AddHostKey(key)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go answer(conn, config)
		}
	}()
	return l, nil
}

// answer reads each command's input and reports success.
func answer(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for opening := range channels {
		channel, requests, err := opening.Accept()
		if err != nil {
			return
		}
		_ = (<-requests).Reply(true, nil)
		_, _ = io.Copy(io.Discard, channel)
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}
