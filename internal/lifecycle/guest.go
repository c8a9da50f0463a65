package lifecycle

import (
	"context"
	"time"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// Activate gives a guest its wanted power state, with one clean restart if anything waits for that.
func Activate(ctx context.Context, driver hypervisor.Driver, args resources.ActivationArgs) error {
	m := args.Machine
	status, err := driver.Inspect(ctx, m)
	if err != nil {
		return err
	}
	leaving := status.DisksOutside(m)
	mustStop := status.Pending || len(leaving) > 0
	if m.Image.IsInstaller() {
		if mustStop || m.Stopped {
			err = stopInstaller(ctx, driver, m.Name, leaving)
		}
		if err != nil || m.Stopped {
			return err
		}
		return driver.Start(ctx, m.Name)
	}

	step := func(name string) (string, error) {
		shell, err := Boot(ctx, driver, args.Login, resources.Member{Name: m.Name, Address: m.Address()}, time.Duration(args.BootTimeout), nil)
		if err != nil {
			return "", err
		}
		defer shell.Close()
		return shell.Run(ctx, guest.Step(plan.GuestRole, name))
	}
	if staged, err := step("machine_facts"); err != nil || staged == "" && !mustStop {
		return err
	}
	progress.Note(ctx, "%s restarts to take its new settings", m.Name)
	if _, err := step("activate_machine"); err != nil {
		return err
	}
	if err := stopMachine(ctx, driver, m.Name, leaving); err != nil {
		return err
	}
	_, err = step("settle_machine")
	return err
}

// stopInstaller pulls the plug if the power button is ignored, as firmware and many installers do.
func stopInstaller(ctx context.Context, driver hypervisor.Driver, name string, leavingDisks []string) error {
	asked := time.Now()
	err := stopMachine(ctx, driver, name, leavingDisks)
	if err == nil || ctx.Err() != nil || time.Since(asked) < hypervisor.ShutdownLimit {
		return err
	}
	progress.Warn(ctx, "%s has ignored its power button for %s, so it is powered off", name, hypervisor.ShutdownLimit)
	if err := driver.Shutdown(ctx, name, true); err != nil {
		return err
	}
	return stopMachine(ctx, driver, name, leavingDisks)
}

// stopMachine shuts a machine down cleanly, which applies its pending hardware, and takes disks from it.
func stopMachine(ctx context.Context, driver hypervisor.Driver, name string, leavingDisks []string) error {
	progress.Status(ctx, "shutting down %s", name)
	if err := driver.Shutdown(ctx, name, false); err != nil {
		return err
	}
	for _, disk := range leavingDisks {
		if err := driver.Detach(ctx, name, disk); err != nil {
			return err
		}
	}
	return nil
}
