// Command lab runs tests in a sealed lab: go test -exec 'lab run' ./tests
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/k3svm/k3svm/tests/lab"
)

const usage = `usage:
  lab prepare               install and build all that the lab lacks
  lab run COMMAND...        run a command in a new lab, and remove the lab
  lab enter PID COMMAND...  run another command in the lab of that "lab run"

K3SVM_LAB_WITHOUT lists parts to do without, among:
  image tools modules kubernetes command k3s charts gateway-api`

// failed is the exit code for the lab's own failures, as it is for env's and timeout's.
const failed = 125

func main() {
	code, err := run(context.Background(), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = failed
	}
	os.Exit(code)
}

func run(ctx context.Context, args []string) (int, error) {
	switch {
	case len(args) == 1 && args[0] == "prepare":
		_, err := lab.Prepare(ctx)
		return 0, err
	case len(args) >= 2 && args[0] == "run":
		return lab.Run(ctx, args[1:])
	case len(args) >= 3 && args[0] == "enter":
		pid, err := strconv.Atoi(args[1])
		if err != nil {
			return 0, fmt.Errorf("%q is not a process id", args[1])
		}
		return lab.Enter(ctx, pid, args[2:])
	case len(args) == 2 && args[0] == lab.SuperviseCommand:
		return lab.Supervise(ctx, args[1])
	case len(args) == 2 && args[0] == lab.InitCommand:
		return lab.Init(ctx, args[1])
	}
	return 0, errors.New(usage)
}
