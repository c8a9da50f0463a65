package doctor

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/state"
)

func (e *exam) findBackend(ctx context.Context) (string, error) {
	printed, err := e.source.Pulumi(ctx, "whoami", "--json")
	var login struct{ URL string }
	if err == nil {
		err = json.Unmarshal(printed, &login)
	}
	if err != nil {
		return "", fault(err.Error(), "Run `pulumi login --local` to keep the state on this computer, or `pulumi login` for another backend.")
	}
	// A database's address may hold a password, and a bucket's a key in its query.
	scheme, rest, _ := strings.Cut(login.URL, "://")
	rest, _, _ = strings.Cut(rest, "?")
	if scheme != "file" {
		rest = rest[strings.LastIndex(rest, "@")+1:]
	}
	e.backend = scheme + "://" + rest
	return e.backend, nil
}

type listedStack struct {
	Name    string
	Current bool
}

// findStack settles on a stack file even without a backend, so that the file is checked in the same run.
func (e *exam) findStack(ctx context.Context) (string, error) {
	var listed []listedStack
	unasked := e.needs(checkBackend)
	if unasked == nil {
		printed, err := e.source.Pulumi(ctx, "stack", "ls", "--json")
		if err != nil {
			return "", err
		}
		if err := json.Unmarshal(printed, &listed); err != nil {
			return "", fmt.Errorf("reading the list of stacks: %w", err)
		}
	}
	files := stackfile.List(filepath.Join(filepath.Dir(e.projectPath), e.project.StackConfigDir))
	names := slices.Sorted(maps.Keys(files))
	name := cmp.Or(e.Stack, os.Getenv("PULUMI_STACK"))
	if i := slices.IndexFunc(listed, func(s listedStack) bool { return s.Current }); name == "" && i >= 0 {
		name = listed[i].Name
	} else if name == "" && len(names) == 1 {
		name = names[0]
	}
	switch e.source.Stack, e.file = name, files[path.Base(name)]; {
	case name == "" && len(names) > 0:
		return "", fault("no stack is selected.", "Pass --stack with one of "+strings.Join(names, ", ")+".")
	case e.file == "":
		return "", fault(fmt.Sprintf("the project has no Pulumi.%s.yaml.", path.Base(cmp.Or(name, "STACK"))), "Write one with `k3svm init --stack "+path.Base(cmp.Or(name, "STACK"))+"`.")
	case unasked != nil:
		return "", unasked
	// A list leaves out one's own organisation, which the flag may spell out.
	case !slices.ContainsFunc(listed, func(s listedStack) bool { return path.Base(s.Name) == path.Base(name) }):
		e.isNew = true
		return "", fault(fmt.Sprintf("%s has no stack %s.", e.backend, name), "Run `pulumi stack init "+name+"`. If it is built already, log in to its backend instead.")
	default:
		return name, nil
	}
}

func (e *exam) tryPassphrase(ctx context.Context) (string, error) {
	if e.file == "" {
		return "", e.needs(checkStack)
	}
	var settings struct{ EncryptionSalt, SecretsProvider string }
	text, err := os.ReadFile(e.file)
	if err != nil || yaml.Unmarshal(text, &settings) != nil {
		return "", e.needs(checkFile)
	}
	// A stack on Pulumi's own service has its key there, unless it says otherwise.
	isDefault := slices.Contains([]string{"", "default"}, settings.SecretsProvider)
	if settings.EncryptionSalt == "" && settings.SecretsProvider != "passphrase" && (!isDefault || strings.HasPrefix(e.backend, "http")) {
		return "the stack needs none", nil
	}
	passphrase, from, err := e.passphrase()
	switch {
	case err != nil:
		return "", err
	case settings.EncryptionSalt != "" && !opens(ctx, passphrase, settings.EncryptionSalt):
		return "", fault("the one from "+from+" is not this stack's.", "Give the one with which the stack was made.")
	case passphrase == "":
		return "", warning{fault("it is empty, so all who can read the state can read the cluster's keys.", "Set one with `pulumi stack change-secrets-provider passphrase`.")}
	default:
		return "from " + from, nil
	}
}

// passphrase looks in Pulumi's order.
func (e *exam) passphrase() (passphrase, from string, _ error) {
	if passphrase, isSet := os.LookupEnv(state.PassphraseEnv); isSet {
		return passphrase, state.PassphraseEnv, nil
	}
	if file := os.Getenv(state.PassphraseFileEnv); file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return "", "", fault(err.Error()+".", "Correct "+state.PassphraseFileEnv+".")
		}
		return strings.TrimSpace(string(text)), file, nil
	}
	if e.AskPassphrase == nil {
		return "", "", state.ErrNoPassphrase
	}
	if e.isNew {
		return "", "", warning{errors.New("none is set, so Pulumi will ask for one at each run")}
	}
	var err error
	e.source.Passphrase, err = e.AskPassphrase()
	return string(e.source.Passphrase), "the terminal", err
}

// opens tries the passphrase on a stack file's salt, which is v1:SALT:CIPHERTEXT. A stack with no secret yet has nothing else to try it on.
func opens(ctx context.Context, passphrase, encryptionSalt string) bool {
	encoded, ciphertext, _ := strings.Cut(strings.TrimPrefix(encryptionSalt, "v1:"), ":")
	salt, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		_, err = config.NewSymmetricCrypterFromPassphrase(passphrase, salt).DecryptValue(ctx, ciphertext)
	}
	return err == nil
}

func (e *exam) readState(ctx context.Context) (string, error) {
	const nothing = "nothing is built yet"
	if e.isNew {
		return nothing, nil
	}
	err := e.needs(checkStack, checkPassphrase)
	if err == nil {
		e.stored, err = e.source.Read(ctx)
	}
	if err != nil {
		return "", err
	}
	if e.verdicts[checkFile] == Passed {
		decrypted, err := e.source.Config(ctx)
		if err != nil {
			return "", err
		}
		e.config = decrypted
	}
	switch {
	case e.stored.Unfinished:
		return "", warning{fault("an update has not finished.", "Unless one is running, `pulumi up` carries on. If it finds the stack locked, run `pulumi cancel` first.")}
	case len(e.stored.Resources) == 0:
		return nothing, nil
	default:
		return count(len(e.built().Machines), "machine") + " built", nil
	}
}
