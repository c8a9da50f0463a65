package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// planLink leads to the plan. Only processes in a lab see it.
const planLink = runDir + "/plan"

// Enter runs args in a running lab, and returns the command's exit code.
// pid is that of the lab's `lab run`, or of a process in the lab.
func Enter(ctx context.Context, pid int, args []string) (int, error) {
	if os.Geteuid() != 0 {
		return 0, fmt.Errorf("only root can enter a lab: use sudo %s", strings.Join(os.Args, " "))
	}
	member, planPath := findMember(pid)
	if member == 0 {
		return 0, fmt.Errorf("process %d is neither a lab that is ready nor in one", pid)
	}
	p, err := readPlan(planPath)
	if err != nil {
		return 0, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	nsenter := []string{"--target", strconv.Itoa(member), "--net", "--mount", "--pid", "--uts", "--ipc", "env", "--chdir", cwd}
	cmd := exec.CommandContext(ctx, "nsenter", append(nsenter, args...)...)
	cmd.Env = p.environment()
	return attend(cmd, catchSignals())
}

// findMember returns the first process in a lab among pid and its descendants, or 0.
func findMember(pid int) (member int, planPath string) {
	if path, err := os.Readlink(fmt.Sprintf("/proc/%d/root%s", pid, planLink)); err == nil {
		return pid, path
	}
	for _, child := range children(pid) {
		if member, planPath := findMember(child); member != 0 {
			return member, planPath
		}
	}
	return 0, ""
}

func children(parent int) []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		status, _ := os.ReadFile(path) // A process that has ended is nobody's child.
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
