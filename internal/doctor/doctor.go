// Package doctor checks all that `pulumi up` needs, and gives each failure its fix. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/preflight"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/rehearsal"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/state"
)

// Verdict is how a check ended.
type Verdict string

// Only a failure keeps `pulumi up` from working.
const (
	Passed  Verdict = "ok"
	Warned  Verdict = "warning"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Result is one check's outcome. For a warning or a failure, the text ends with the fix.
type Result struct {
	Check   string
	Verdict Verdict
	Text    string
}

// Doctor examines the project in the working directory.
type Doctor struct {
	// Stack is empty for the selected one, or else for that of the only stack file.
	Stack string
	// Show gets each result as soon as it is known.
	Show func(Result)
	// AskPassphrase is nil where nobody can be asked.
	AskPassphrase func() (secret.Text, error)
}

// The checks' names.
const (
	checkProject    = "project"
	checkPulumi     = "pulumi"
	checkLanguage   = "language host"
	checkProvider   = "k3svm plugin"
	checkBackend    = "backend"
	checkStack      = "stack"
	checkPassphrase = "passphrase"
	checkState      = "state"
	checkFile       = "stack file"
	checkInputs     = "variables and files"
	checkPlugins    = "other plugins"
	checkAgent      = "SSH agent"
	checkEdits      = "edits"
	checkPreflight  = "preflight"
)

// exam is one run. Each check leaves here what later ones need.
type exam struct {
	Doctor
	verdicts map[string]Verdict

	source      state.Source
	project     *workspace.Project
	projectPath string
	pulumiPath  string
	backend     string
	file        string
	// isNew is set once it is certain that the stack has no state.
	isNew  bool
	stored state.State
	config state.Config
	wanted rehearsal.Result
}

// step is a check. It is skipped if one that it needs has failed.
type step struct {
	name  string
	needs []string
	run   func(context.Context) (found string, _ error)
}

// warning is a check's error that doesn't stop `pulumi up`.
type warning struct{ error }

func fault(what, fix string) error { return fmt.Errorf("%s\n%s", what, fix) }

// Examine checks a stack, built or not. It reports whether nothing has failed.
func (d Doctor) Examine(ctx context.Context) bool {
	e := &exam{Doctor: d, source: state.Source{Stack: d.Stack}}
	return e.run(ctx, []step{
		{checkProject, nil, e.findProject},
		{checkPulumi, nil, e.findPulumi},
		{checkLanguage, []string{checkProject, checkPulumi}, e.findLanguageHost},
		{checkProvider, []string{checkProject}, e.findProvider},
		{checkBackend, []string{checkPulumi}, e.findBackend},
		{checkStack, []string{checkProject}, e.findStack},
		{checkFile, nil, e.readFile},
		{checkPassphrase, []string{checkBackend}, e.tryPassphrase},
		{checkState, []string{checkBackend}, e.readState},
		{checkInputs, []string{checkFile}, e.rehearse},
		{checkPlugins, []string{checkInputs}, e.findPlugins},
		{checkAgent, nil, tryAgent},
		{checkEdits, []string{checkState, checkInputs}, e.judgeEdits},
		// Without the state, a stack's own machines would look like someone else's.
		{checkPreflight, []string{checkState, checkInputs}, e.preflight},
	})
}

// ExamineNew checks a stack file whose stack isn't built yet, with no Pulumi.
func (d Doctor) ExamineNew(ctx context.Context, file string) bool {
	e := &exam{Doctor: d, file: file, isNew: true}
	return e.run(ctx, []step{
		{checkFile, nil, e.readFile},
		{checkInputs, []string{checkFile}, e.rehearse},
		{checkAgent, nil, tryAgent},
		{checkPreflight, []string{checkInputs}, e.preflight},
	})
}

// skip is a check's error that says why it can't be made.
type skip string

func (s skip) Error() string { return string(s) }

func (e *exam) run(ctx context.Context, steps []step) (passed bool) {
	e.verdicts, passed = map[string]Verdict{}, true
	for _, s := range steps {
		result, err := Result{Check: s.name, Verdict: Passed}, e.needs(s.needs...)
		if err == nil {
			result.Text, err = s.run(ctx)
		}
		if ctx.Err() != nil {
			return false
		}
		if err != nil {
			result.Verdict, result.Text = Failed, err.Error()
		}
		if _, is := errors.AsType[warning](err); is {
			result.Verdict = Warned
		} else if _, is := errors.AsType[skip](err); is {
			result.Verdict = Skipped
		}
		e.verdicts[s.name], passed = result.Verdict, passed && result.Verdict != Failed
		e.Show(result)
	}
	return passed
}

func (e *exam) needs(checks ...string) error {
	for _, check := range checks {
		if verdict := e.verdicts[check]; verdict == Failed || verdict == Skipped {
			return skip("needs: " + check)
		}
	}
	return nil
}

func (e *exam) readFile(context.Context) (string, error) {
	if e.file == "" {
		return "", e.needs(checkStack)
	}
	p, values, err := stackfile.Load(e.file)
	e.config.Values = values
	return fmt.Sprintf("%s, with %s", e.file, count(len(p.Machines()), "machine")), err
}

func (e *exam) rehearse(ctx context.Context) (_ string, err error) {
	e.wanted, err = rehearsal.Run(ctx, e.config, e.stored)
	return "all that the stack file names can be read", err
}

func tryAgent(ctx context.Context) (string, error) {
	return "it answers, or none is set", preflight.SSHAgent(ctx).Err()
}

// built is the stack's ownership id and last plan, which are zero for a new one.
func (e *exam) built() *state.Site {
	if len(e.stored.Sites) == 0 {
		return &state.Site{}
	}
	return e.stored.Sites[0]
}

func (e *exam) judgeEdits(context.Context) (string, error) {
	site := e.built()
	transition := plan.Compare(site.Plan, e.wanted.Plan)
	err := transition.Refusals.Err()
	if err != nil && !site.IsAsPlanned() {
		return "", warning{fault(err.Error(), "The last update didn't finish, so this may concern what was never built. `pulumi preview` knows.")}
	}
	return fmt.Sprintf("%s to change, %s to restart", count(len(e.wanted.Changes), "resource"), count(len(transition.Restarts), "machine")), err
}

func (e *exam) preflight(ctx context.Context) (string, error) {
	for _, host := range e.wanted.Plan.Hypervisors {
		if host.Proxmox != nil && host.Proxmox.Token.Value == spec.Encrypted {
			return "", skip("the token of hypervisor " + host.Name + " is encrypted, and only Pulumi can read it")
		}
	}
	var mu sync.Mutex
	var warnings []string
	ctx = progress.With(ctx, func(level progress.Level, message string) {
		mu.Lock()
		defer mu.Unlock()
		if level == progress.WarningLevel {
			warnings = append(warnings, message)
		}
	})
	site := e.built()
	problems := preflight.RunAll(ctx, new(drivers.Cache), site.Owner, site.Plan, e.wanted.Plan)
	// The agent has had a check of its own.
	agent := preflight.SSHAgent(ctx)
	err := slices.DeleteFunc(problems, func(p spec.Problem) bool { return slices.Contains(agent, p) }).Err()
	mu.Lock()
	defer mu.Unlock()
	if err == nil && len(warnings) > 0 {
		err = warning{errors.New(strings.Join(warnings, "\n"))}
	}
	return "hypervisors, addresses and downloads", err
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
