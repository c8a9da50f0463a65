//go:build lab && e2e

package tests

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// usage is a process's peak memory and its processor time so far.
type usage struct {
	isEngine  bool
	mebibytes float64
	seconds   float64
}

// watched reports what the engine, and our program and provider together, have used during the work.
func (s *story) watched(name string, work func()) {
	done, result := make(chan struct{}), make(chan map[string]usage, 1)
	go func() {
		seen := map[string]usage{}
		for ticks := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-ticks:
				maps.Copy(seen, usages())
			case <-done:
				result <- seen
				return
			}
		}
	}()
	func() {
		defer close(done)
		work()
	}()
	totals := map[string]float64{}
	for _, used := range <-result {
		whose := map[bool]string{true: "-engine", false: "-own"}[used.isEngine]
		totals[whose+"-MiB"] += used.mebibytes
		totals[whose+"-cpu"] += used.seconds
	}
	for metric, total := range totals {
		s.report(name+metric, total)
	}
}

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// usages is by process. The lab's /proc shows only the lab's own.
func usages() map[string]usage {
	const userTime, systemTime, ticksPerSecond = 13, 14, 100
	all := map[string]usage{}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		exe, _ := os.Readlink(process + "/exe")
		program := filepath.Base(exe)
		if program != "pulumi" && !strings.HasSuffix(program, "k3svm") {
			continue
		}
		status, _ := os.ReadFile(process + "/status")
		stat, _ := os.ReadFile(process + "/stat")
		// One that has just ended shows neither.
		if peak, fields := peakMemory.FindSubmatch(status), strings.Fields(string(stat)); peak != nil && len(fields) > systemTime {
			all[process] = usage{program == "pulumi", number(string(peak[1])) / 1024, (number(fields[userTime]) + number(fields[systemTime])) / ticksPerSecond}
		}
	}
	return all
}

func number(digits string) float64 {
	n, _ := strconv.ParseFloat(digits, 64)
	return n
}
