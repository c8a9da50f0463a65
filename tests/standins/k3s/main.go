// Command k3s stands in for k3s in the test lab. It reads k3s's configuration and runs real etcd and
// Kubernetes parts under k3s's paths, ports, tokens and membership rules. See README.md.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/agent"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/cilium"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/longhorn"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/server"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/snapshot"
)

// version is linked in, so that one source serves as any release.
var version = "v0.0.0+k3s1"

func main() {
	log.SetFlags(0)
	if err := run(filepath.Base(os.Args[0]), os.Args[1:]); err != nil {
		log.Fatalf("level=fatal msg=%q", err)
	}
}

// run picks the program by the name it was called under, then by its first argument.
func run(name string, args []string) error {
	switch name {
	case "kubectl":
		return kubectl(args)
	case "ctr", "crictl":
		return run("k3s", append([]string{name}, args...))
	case "cilium-agent":
		return host.Run(cilium.Agent)
	case "cilium-operator":
		return host.Run(cilium.Operator)
	case "longhorn-manager":
		return host.Run(longhorn.Manager)
	case "longhorn-uninstall":
		return host.Run(longhorn.Uninstall)
	}
	if len(args) == 0 {
		return errors.New("usage: k3s server|agent|etcd-snapshot|kubectl|ctr|--version")
	}
	switch command, rest := args[0], args[1:]; command {
	case "--version", "-v":
		fmt.Printf("k3s version %s (00000000)\ngo version %s\n", version, runtime.Version())
		return nil
	case "server":
		return daemon(config.Server, rest, server.Run)
	case "agent":
		return daemon(config.Agent, rest, agent.Run)
	case "kubectl":
		return kubectl(rest)
	case "ctr":
		return become("/usr/bin/ctr", append([]string{"--address", agent.ContainerdSocket, "--namespace", "k8s.io"}, rest...))
	case "etcd-snapshot":
		return snapshot.Command(rest)
	case "secrets-encrypt", "certificate", "token", "crictl", "check-config", "completion":
		return fmt.Errorf("the k3s stand-in does not implement `k3s %s`", command)
	default:
		return fmt.Errorf("no help topic for '%s'", command)
	}
}

func daemon(role config.Role, args []string, start func(*host.Group, *config.Settings) error) error {
	if err := host.TuneForEmulation(); err != nil {
		return err
	}
	settings, err := config.Load(role, args)
	if err != nil {
		return err
	}
	settings.Version = version
	log.Printf("Starting k3s %s (stand-in)", version)
	return host.Run(func(g *host.Group) error { return start(g, settings) })
}

func kubectl(args []string) error {
	if os.Getenv("KUBECONFIG") == "" && host.Exists(config.AdminKubeconfig) {
		if err := os.Setenv("KUBECONFIG", config.AdminKubeconfig); err != nil {
			return err
		}
	}
	return become(host.Part("kubectl"), args)
}

func become(program string, args []string) error {
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, append([]string{program}, args...), os.Environ()))
}
