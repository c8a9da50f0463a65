package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/version"
	"github.com/k3svm/k3svm/schema"
	"github.com/k3svm/k3svm/stacks"
)

// Plugin is the file name of the provider.
const Plugin = "pulumi-resource-" + resources.Package

const (
	projectFile = "Pulumi.yaml"
	schemaFile  = "stack.schema.json"
	ignored     = "# Keys, kubeconfigs and snapshots.\n/.k3svm/\n*.kubeconfig\n*.k3svm.age\n"
)

// stackName is Pulumi's rule.
var stackName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)

// StackFile is the name of a stack's file.
func StackFile(stack string) string { return "Pulumi." + stack + ".yaml" }

// CheckRoom refuses a folder that has this stack, or a project that isn't ours. It is worth asking before any question.
func CheckRoom(folder, stack string) error {
	if !stackName.MatchString(stack) {
		return fmt.Errorf("--stack: %q is not a name that Pulumi takes. Use letters, digits, hyphens, underscores and dots", stack)
	}
	if _, err := os.Lstat(filepath.Join(folder, StackFile(stack))); err == nil {
		return fmt.Errorf("%s exists, and init writes over no file.\n  Edit it, or add another stack with --stack", filepath.Join(folder, StackFile(stack)))
	}
	for _, name := range []string{projectFile, "Pulumi.yml", "Pulumi.json"} {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		// Pulumi looks for stack files beside the project's, with its extension.
		if found, err := workspace.LoadProject(path); err != nil || name != projectFile || found.Name != spec.Namespace || found.StackConfigDir != "" {
			return fmt.Errorf("%s belongs to another Pulumi project.\n  Name an empty folder: k3svm init FOLDER", path)
		}
	}
	return nil
}

// Draft is a project's files, which have passed the plan.
type Draft struct {
	Plan plan.Plan
	// own are the stack's files, and shared are those of the project, which an earlier stack may have brought. Both are by name.
	own, shared map[string]string
}

// Draft renders complete answers. Its error is a spec.Problems if the plan refuses them.
func (a Answers) Draft() (Draft, error) {
	keys, err := publicKeys(a.SSHKeys)
	if err != nil {
		return Draft{}, err
	}
	if a.PluginDir != "" {
		if a.PluginDir, err = filepath.Abs(localpath.Expand(a.PluginDir)); err != nil {
			return Draft{}, err
		}
	}
	d := Draft{own: map[string]string{}, shared: map[string]string{projectFile: stacks.ProjectYAML(a.PluginDir), schemaFile: string(schema.Stack), ".gitignore": ignored}}
	// The CA goes into the project, where a colleague has it too.
	var caFile string
	if a.CAFile != "" {
		pem, err := os.ReadFile(localpath.Expand(a.CAFile))
		if err != nil || strings.Contains(string(pem), "PRIVATE KEY") {
			return Draft{}, fmt.Errorf("--ca-file: %w", cmp.Or(err, errors.New("it holds a private key. Give the certificate alone")))
		}
		caFile = a.Stack + "-proxmox-ca.pem"
		d.own[caFile] = string(pem)
	}
	text := a.stackFile(keys, caFile)
	config, err := stackfile.Parse([]byte(text))
	if err == nil {
		d.Plan, err = plan.Load(config)
	}
	d.own[StackFile(a.Stack)] = text
	return d, err
}

// Write returns the names of the files that it made. If it fails, it leaves none.
func (d Draft) Write(folder string) (written []string, err error) {
	err = os.MkdirAll(folder, 0o755)
	for i, files := range []map[string]string{d.own, d.shared} {
		for name, content := range plan.Sorted(files) {
			if err != nil {
				break
			}
			if err = create(filepath.Join(folder, name), content); err == nil {
				written = append(written, name)
			} else if isShared := i > 0; isShared && errors.Is(err, fs.ErrExist) {
				err = nil
			}
		}
	}
	if err != nil {
		for _, name := range written {
			err = errors.Join(err, os.Remove(filepath.Join(folder, name)))
		}
		return nil, fmt.Errorf("nothing was written: %w", err)
	}
	return written, nil
}

func create(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// PluginFix says how to let Pulumi find the provider, which a release has beside this program.
func PluginFix() string {
	own, _ := os.Executable()
	path := filepath.Join(filepath.Dir(own), Plugin)
	if _, err := os.Stat(path); err != nil {
		path = "/path/to/" + Plugin
	}
	return fmt.Sprintf("Run this, or put it on PATH:\n  pulumi plugin install resource %s %s --file %s", resources.Package, version.Version, shellescape.Quote(path))
}
