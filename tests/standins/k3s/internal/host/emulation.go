package host

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An emulated CPU pays most for timer interrupts, switches between processes and vector instructions.

const tunedMark = "K3S_STAND_IN_TUNED"

// A budget trades a program's memory and punctuality for CPU time.
type budget struct {
	heap  string        // garbage is collected only at this size
	slack time.Duration // timers may be this late, so that they fire together
}

// The heaps fit a guest of 2 GiB.
var budgets = map[string]budget{
	"k3s":                     {"200MiB", 50 * time.Millisecond},
	"kube-apiserver":          {"620MiB", 100 * time.Millisecond},
	"kube-controller-manager": {"100MiB", 300 * time.Millisecond},
	"kube-scheduler":          {"70MiB", 300 * time.Millisecond},
	"kubelet":                 {"130MiB", 500 * time.Millisecond},
	"containerd":              {"70MiB", 20 * time.Millisecond},
}

// Pace picks an interval for an nspawn guest or an emulated one.
func Pace(native, emulated time.Duration) time.Duration {
	if InContainer() {
		return native
	}
	return emulated
}

// TuneForEmulation starts this program again with cheaper settings, since Go reads them only at its start.
// Children inherit them. It does nothing outside an emulated guest of the lab.
func TuneForEmulation() error {
	if InContainer() || !Exists(Part("kubelet")) || os.Getenv(tunedMark) != "" {
		return nil
	}
	if err := lengthenTimeSlices(); err != nil {
		log.Printf("Failed to lengthen the kernel's time slices: %v", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	// A batch task that wakes up waits for its turn.
	if err := unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0); err != nil {
		return fmt.Errorf("set the scheduling policy: %w", err)
	}
	if err := os.Setenv(tunedMark, "1"); err != nil {
		return err
	}
	// With more processors, Go takes microsecond naps that the timer slack would stretch.
	env := append(os.Environ(), "GODEBUG=cpu.all=off,madvdontneed=0,memprofilerate=0", "GOGC=off", "GOMAXPROCS=1")
	return syscall.Exec(self, os.Args, append(env, applyBudget("k3s")...))
}

// applyBudget prepares the calling thread to start a program, and returns additions to its environment.
func applyBudget(program string) []string {
	if os.Getenv(tunedMark) == "" {
		return nil
	}
	b := budgets[program]
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(b.slack.Nanoseconds()), 0, 0, 0); err != nil {
		log.Printf("Failed to set the timer slack of %s: %v", program, err)
	}
	return []string{"GOMEMLIMIT=" + b.heap}
}

func lengthenTimeSlices() error {
	const debug = "/sys/kernel/debug"
	if err := unix.Mount("debugfs", debug, "debugfs", 0, ""); err != nil {
		return err
	}
	set := func(name string, d time.Duration) error {
		return os.WriteFile(filepath.Join(debug, "sched", name), fmt.Append(nil, d.Nanoseconds()), 0)
	}
	return errors.Join(
		set("latency_ns", 80*time.Millisecond),
		set("min_granularity_ns", 20*time.Millisecond),
		set("wakeup_granularity_ns", 20*time.Millisecond),
		unix.Unmount(debug, 0),
	)
}
