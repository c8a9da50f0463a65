// Command demo builds the dev stack inside the lab, and shows it working.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/k3svm/k3svm/tests/scenario"
)

const parts = `
Real:       Pulumi, its Kubernetes provider and Helm; libvirt and QEMU (emulating, without KVM); Debian, cloud-init,
            keepalived and Ansible; etcd, the Kubernetes control plane, kubelet and containerd; the Gateway API CRDs.
Stand-ins:  the k3s binary that starts those parts; the Cilium chart and its pods; Pulumi's command provider.
            "make up" uses the real ones.`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run leaves nothing to clean up: the lab ends its guests and removes its folder.
func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 40*time.Minute)
	defer cancel()
	config, err := scenario.DevConfig()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "demo-")
	if err != nil {
		return err
	}
	stack, err := scenario.NewStack(ctx, dir, config, nil, os.Stdout)
	if err != nil {
		return err
	}
	if _, err := stack.Up(ctx); err != nil {
		return err
	}
	c, err := stack.Connect(ctx)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		title string
		run   func() (string, error)
	}{
		{"$ virsh list", func() (string, error) { return scenario.Run(ctx, "virsh", "-c", "qemu:///system", "list") }},
		{"$ kubectl get nodes    # on the API address, " + c.APIAddress, func() (string, error) { return c.Kubectl(ctx, "get", "nodes") }},
		{"# etcd, as each server sees it", func() (string, error) { return etcdViews(ctx, c) }},
		{"$ helm list --all-namespaces", func() (string, error) { return c.Helm(ctx, "list", "--all-namespaces") }},
		{"$ ansible all -i inventory.ini -m ping", func() (string, error) { return c.Ping(ctx, "inventory.ini") }},
	} {
		printed, err := step.run()
		if err != nil {
			return err
		}
		fmt.Printf("\n%s\n%s", step.title, printed)
	}
	fmt.Println(parts)
	return nil
}

func etcdViews(ctx context.Context, c *scenario.Clients) (string, error) {
	var lines string
	for _, server := range c.Servers {
		view, err := c.Etcd(ctx, server)
		if err != nil {
			return "", err
		}
		lines += fmt.Sprintf("%s: cluster %s, %d voting members\n", server, view.ClusterID, view.Voters)
	}
	return lines, nil
}
