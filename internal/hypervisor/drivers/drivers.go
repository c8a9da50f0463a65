// Package drivers picks the driver for a hypervisor. It is the only package that knows them all.
package drivers

import (
	"encoding/json"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/hypervisor/libvirt"
	"github.com/k3svm/k3svm/internal/hypervisor/proxmox"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
)

// Cache lets all resources on one hypervisor share its connection. Its zero value is ready to use.
type Cache struct {
	drivers once.Results[string, hypervisor.Driver]
}

// For returns the driver of a hypervisor for the stack with that ownership id. One that makes machines
// needs the VM ids that the stack declares, so that it picks none of them as a free one.
func (c *Cache) For(host plan.Hypervisor, owner string, declared ...plan.IDRange) (hypervisor.Driver, error) {
	key, err := json.Marshal([]any{host, declared})
	if err != nil {
		return nil, err
	}
	return c.drivers.Get(owner+string(key), func() (hypervisor.Driver, error) {
		if host.Libvirt != nil {
			return libvirt.New(host, owner), nil
		}
		return proxmox.New(host, owner, declared...)
	})
}
