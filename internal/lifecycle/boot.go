package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/resources"
)

// Boot starts a machine and waits until SSH answers with the pinned key and, at a first boot, until cloud-init
// is out of the way. If that takes too long, the error shows the console.
func Boot(ctx context.Context, driver hypervisor.Driver, login resources.Login, machine resources.Member, limit time.Duration, first bool) (*remote.Shell, error) {
	if err := driver.Start(ctx, machine.Name); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	console := driver.WatchConsole(watching, machine.Name)
	shell, err := remote.Await(ctx, login, machine, limit)
	if err == nil && first {
		progress.Status(ctx, "waiting for cloud-init on %s", machine.Name)
		limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s of waiting for cloud-init", limit))
		defer cancel()
		if _, err = shell.Run(limited, guest.FirstBoot()); err != nil {
			shell.Close()
		}
	}
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w\n%s", err, console())
	}
	return shell, err
}
