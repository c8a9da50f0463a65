package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/resources"
)

// FirstBoot is what a machine's first boot starts from.
type FirstBoot struct {
	// ContainerHostKey is empty for a VM, which has its user and host key from cloud-init.
	ContainerHostKey string
}

// Boot starts a machine and waits until SSH answers with the pinned key and, at a first boot, until that
// is over. If it takes too long, the error shows the console.
func Boot(ctx context.Context, driver hypervisor.Driver, login resources.Login, machine resources.Member, limit time.Duration, first *FirstBoot) (*remote.Shell, error) {
	if err := driver.Start(ctx, machine.Name); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	console := driver.WatchConsole(watching, machine.Name)
	shell, err := awaitLogin(ctx, login, machine, limit, first)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w\n%s", err, console())
	}
	return shell, err
}

func awaitLogin(ctx context.Context, login resources.Login, machine resources.Member, limit time.Duration, first *FirstBoot) (*remote.Shell, error) {
	finish := guest.FirstBoot()
	if first != nil && first.ContainerHostKey != "" {
		if err := adopt(ctx, login, machine, limit, first.ContainerHostKey); err != nil {
			return nil, err
		}
		finish = guest.CloseRoot(pki.ClientKey(login.KeySeed))
	}
	shell, err := remote.Await(ctx, login, machine, limit)
	if err != nil || first == nil {
		return shell, err
	}
	progress.Status(ctx, "waiting for the first boot of %s to end", machine.Name)
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s of waiting for cloud-init", limit))
	defer cancel()
	if _, err = shell.Run(limited, finish); err != nil {
		shell.Close()
		return nil, err
	}
	return shell, nil
}

// adopt logs in to a new container as root. One that an interrupted run has adopted no longer has its first host key.
func adopt(ctx context.Context, login resources.Login, machine resources.Member, limit time.Duration, hostKey string) error {
	var root *remote.Shell
	err := progress.Wait(ctx, fmt.Sprintf("SSH on %s (%s)", machine.Name, machine.Address), limit, func(ctx context.Context) (err error) {
		if root, err = remote.DialRoot(ctx, login, machine, hostKey); err == nil {
			return nil
		}
		if adopted, failure := remote.Dial(ctx, login, machine); failure == nil {
			adopted.Close()
			return nil
		}
		return err
	})
	if root == nil {
		return err
	}
	defer root.Close()
	_, err = root.Run(ctx, guest.Adopt(login.User, pki.ClientKey(login.KeySeed), pki.HostKey(login.KeySeed, machine.Name)))
	return err
}
