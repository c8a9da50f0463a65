package proxmox

import (
	"context"
	"net/http"
	"strconv"

	"github.com/k3svm/k3svm/internal/hypervisor"
)

type power struct{ Status, QMPStatus string }

func (d *Driver) power(ctx context.Context, v *vm) (power, error) {
	return get[power](ctx, d, v.path("/status/current"), nil)
}

func (p power) isPaused() bool { return p.QMPStatus == "paused" || p.QMPStatus == "io-error" }

// Start powers a machine on, which applies what is pending, or resumes one that is paused.
func (d *Driver) Start(ctx context.Context, name string) error {
	return d.withVM(ctx, "starting", name, func(v *vm) error {
		switch power, err := d.power(ctx, v); {
		case err == nil && power.isPaused():
			return d.send(ctx, http.MethodPost, v.path("/status/resume"), params{})
		case err == nil && power.Status != "running":
			return againIf(d.send(ctx, http.MethodPost, v.path("/status/start"), params{}), "already running")
		default:
			return err
		}
	})
}

// Shutdown presses the power button and waits, or pulls the plug.
func (d *Driver) Shutdown(ctx context.Context, name string, force bool) error {
	return d.withVM(ctx, "stopping", name, func(v *vm) error { return d.stop(ctx, v, force) })
}

func (d *Driver) stop(ctx context.Context, v *vm, force bool) error {
	switch power, err := d.power(ctx, v); {
	case err != nil || power.Status != "running":
		return err
	case force:
		return againIf(d.send(ctx, http.MethodPost, v.path("/status/stop"), params{}), "not running")
	default:
		limit := params{"timeout": strconv.Itoa(int(hypervisor.ShutdownLimit.Seconds()))}
		return againIf(d.send(ctx, http.MethodPost, v.path("/status/shutdown"), limit), "not running")
	}
}
