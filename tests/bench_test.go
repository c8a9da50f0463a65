//go:build lab && e2e

package tests

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/tests/scenario"
)

// roundsEnv sets fewer or more than three rounds.
const roundsEnv = "K3SVM_BENCH_ROUNDS"

// contender is one part of a round. Its stack and guests are gone before the next starts.
type contender struct {
	name string
	run  func(*testing.B)
}

// inRounds lets the contenders take turns, so that a slow spell of the computer meets them all.
func inRounds(b *testing.B, contenders ...contender) {
	rounds, err := strconv.Atoi(os.Getenv(roundsEnv))
	if err != nil {
		rounds = 3
	}
	for round := range rounds {
		for _, c := range contenders {
			// A repeated name would get a #, which the state's URL can't hold.
			b.Run(fmt.Sprint(c.name, "-round", round+1), c.run)
		}
	}
}

// report gives tests/figures one sample, under a name that is the same in every round.
func (s *story) report(name string, value float64) { s.TB.(*testing.B).ReportMetric(value, name) }

func (s *story) timed(name string, work func()) {
	start := time.Now()
	work()
	s.report(name, time.Since(start).Seconds())
}

func (s *story) run(name string, args ...string) string {
	s.Helper()
	printed, err := s.stack.Run(s.ctx, name, args...)
	s.must(brief(err))
	return printed
}

func (s *story) pulumi(args ...string) {
	s.Helper()
	s.run("pulumi", append(args, "--stack", scenario.Name, "--suppress-outputs")...)
}

func k3svm() string { return filepath.Join(scenario.Root(), "bin", "k3svm") }

// upBy is one of the ways in which users run an update. It copies Pulumi's progress to the writer.
type upBy func(s *story, progress io.Writer) error

func byCLI(s *story, progress io.Writer) error {
	cmd := s.stack.Command(s.ctx, "pulumi", "up", "--yes", "--skip-preview", "--suppress-outputs", "--stack", scenario.Name)
	cmd.Stdout, cmd.Stderr = progress, progress
	return cmd.Run()
}

func byAPI(s *story, progress io.Writer) error {
	_, err := s.stack.Stack.Up(s.ctx, optup.ProgressStreams(progress), optup.SuppressOutputs())
	return err
}

// timedUp also reports, as NAME@TYPE, when the last resource of each type was done.
func (s *story) timedUp(name string, up upBy) {
	s.Helper()
	s.must(s.stack.Save())
	log := &phases{start: time.Now(), done: map[string]time.Duration{}}
	lines := &timedLines{to: log, start: log.start}
	s.timed(name, func() {
		if err := up(s, lines); err != nil {
			s.Fatalf("%v\n%s", err, &log.text)
		}
	})
	for phase, done := range log.done {
		s.report(name+"@"+phase, done.Seconds())
	}
}

// phases takes Pulumi's progress a line at a time.
type phases struct {
	mu    sync.Mutex
	start time.Time
	done  map[string]time.Duration
	text  strings.Builder
}

var stepDone = regexp.MustCompile(`(?:k3svm|command|kubernetes):\S+:(\w+) \S+?(\.packages)? (?:created|updated) `)

func (p *phases) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if step := stepDone.FindSubmatch(line); step != nil {
		p.done[fmt.Sprintf("%s%s", step[1], step[2])] = time.Since(p.start)
	}
	return p.text.Write(line)
}

// timeUnchanged times the runs that find nothing to do, and fails if one finds something.
func (s *story) timeUnchanged(name string, measure func(name string, work func())) {
	up := []string{"up", "--yes", "--skip-preview", "--expect-no-changes"}
	measure(name+"-preview", func() { s.pulumi("preview", "--expect-no-changes") })
	measure(name+"-up", func() { s.pulumi(up...) })
	measure(name+"-up-refresh", func() { s.pulumi(append(up, "--refresh")...) })
	measure(name+"-refresh", func() { s.pulumi("refresh", "--yes", "--skip-preview", "--expect-no-changes") })
	measure(name+"-up-api", func() {
		_, err := s.stack.Stack.Up(s.ctx, optup.ExpectNoChanges())
		s.must(brief(err))
	})
}

// BenchmarkBuild builds the program and the provider with an empty build cache.
func BenchmarkBuild(b *testing.B) {
	inRounds(b, contender{"ours", func(b *testing.B) {
		s := &story{TB: b, ctx: b.Context(), stack: &scenario.Stack{Dir: scenario.Root(), Env: map[string]string{"GOCACHE": b.TempDir()}}}
		s.timed("build", func() { s.run("go", "build", "-o", b.TempDir(), ".", "./cmd/pulumi-resource-k3svm") })
	}})
}
