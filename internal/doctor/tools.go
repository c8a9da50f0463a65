package doctor

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"golang.org/x/mod/semver"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/project"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/version"
)

func (e *exam) findProject(context.Context) (_ string, err error) {
	if e.projectPath, err = workspace.DetectProjectPathFrom("."); err != nil {
		return "", fault("this folder has no Pulumi.yaml.", "Make a project with `k3svm init`, or name its folder with --cwd.")
	}
	if e.project, err = workspace.LoadProject(e.projectPath); err != nil {
		return "", fault(err.Error(), "Correct that file.")
	}
	if e.project.Name != spec.Namespace {
		return "", fault(fmt.Sprintf("%s is named %s, and stack files are read by a project named %s.", e.projectPath, e.project.Name, spec.Namespace),
			"Make one with `k3svm init`. A program of your own is checked by `pulumi preview`.")
	}
	return e.projectPath, nil
}

func (e *exam) findPulumi(ctx context.Context) (string, error) {
	printed, err := e.source.Pulumi(ctx, "version")
	if err != nil {
		return "", err
	}
	if e.pulumiPath, err = exec.LookPath("pulumi"); err != nil {
		return "", err
	}
	const upgrade = "Upgrade it: https://www.pulumi.com/docs/install/"
	found, tested := plan.VersionOf(strings.TrimSpace(string(printed))), plan.VersionOf(sdk.Version.String())
	switch {
	case semver.Major(string(found)) != semver.Major(string(tested)):
		return "", fault(fmt.Sprintf("%s reports the version %q, and k3svm needs a release such as %s.", e.pulumiPath, found, tested), upgrade)
	case found.Minor() < tested.Minor():
		return "", warning{fault(fmt.Sprintf("this is %s, and k3svm is tested with %s.", found, tested), upgrade)}
	default:
		return fmt.Sprintf("%s at %s", found, e.pulumiPath), nil
	}
}

// onPath looks where Pulumi looks first.
func onPath(name string) string {
	path, err := exec.LookPath(name)
	if err != nil || env.IgnoreAmbientPlugins.Value() {
		return ""
	}
	return path
}

func executableIn(folder, name string) string {
	path, _ := exec.LookPath(filepath.Join(folder, name))
	return path
}

// installed lists the versions of a plugin in Pulumi's own folder.
func installed(kind apitype.PluginKind, name string) (versions []string) {
	plugins, _ := workspace.GetPlugins() // A folder that can't be read has none.
	for _, plugin := range plugins {
		if plugin.Kind == kind && plugin.Name == name && plugin.Version != nil {
			versions = append(versions, plugin.Version.String())
		}
	}
	return versions
}

func (e *exam) findLanguageHost(context.Context) (string, error) {
	runtime := e.project.Runtime.Name()
	name := "pulumi-language-" + runtime
	pulumi, err := filepath.EvalSymlinks(e.pulumiPath)
	if err != nil {
		return "", err
	}
	path := cmp.Or(onPath(name), executableIn(filepath.Dir(pulumi), name))
	if path == "" && len(installed(apitype.LanguagePlugin, runtime)) == 0 {
		return "", fault(name+" is neither on PATH nor beside pulumi.", "Install all of Pulumi's release, which has it: https://www.pulumi.com/docs/install/")
	}
	if _, err := exec.LookPath("go"); runtime == "go" && err != nil {
		return "", fault("this project is a Go program, and go is not on PATH.", "Install Go, or make a project that needs none with `k3svm init`.")
	}
	return cmp.Or(path, name), nil
}

// findProvider looks in Pulumi's order: the project's own folder for it, PATH, and the installed plugins.
func (e *exam) findProvider(context.Context) (string, error) {
	for _, plugin := range cmp.Or(e.project.Plugins, &workspace.Plugins{}).Providers {
		if plugin.Name != resources.Package {
			continue
		}
		folder := plugin.Path
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(filepath.Dir(e.projectPath), folder)
		}
		if path := executableIn(folder, project.Plugin); path != "" {
			return path, checkSameBuild(path)
		}
		if _, err := os.Stat(filepath.Join(folder, "PulumiPlugin.yaml")); err == nil {
			return "", warning{fault(folder+" has only its source, which Pulumi compiles at each run.", "Run `make build`.")}
		}
		return "", fault(fmt.Sprintf("Pulumi.yaml names the folder %s, which has no %s.", folder, project.Plugin), "Correct the path, or remove `plugins:` and put the plugin on PATH.")
	}
	if path := onPath(project.Plugin); path != "" {
		return path, checkSameBuild(path)
	}
	switch versions := installed(apitype.ResourcePlugin, resources.Package); {
	case len(versions) == 0:
		return "", fault(project.Plugin+" is neither on PATH nor among Pulumi's plugins.", project.PluginFix())
	case !slices.Contains(versions, version.Version):
		return "", warning{fault(fmt.Sprintf("Pulumi has %s of it, and this k3svm is %s.", strings.Join(versions, ", "), version.Version), project.PluginFix())}
	default:
		return version.Version + ", among Pulumi's plugins", nil
	}
}

// checkSameBuild finds a plugin that an upgrade has left behind. Without a commit in both, it can't tell.
func checkSameBuild(path string) error {
	commit := func(info *debug.BuildInfo) string {
		for _, setting := range cmp.Or(info, &debug.BuildInfo{}).Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
		return ""
	}
	plugin, _ := buildinfo.ReadFile(path)
	own, _ := debug.ReadBuildInfo()
	if commit(plugin) != "" && commit(own) != "" && commit(plugin) != commit(own) {
		return warning{fault(path+" is of another release than this k3svm.", "Take both from one archive, or run `make build`.")}
	}
	return nil
}

func (e *exam) findPlugins(context.Context) (string, error) {
	var found, missing, fixes []string
	for name, wanted := range plan.Sorted(e.wanted.Plugins) {
		if onPath("pulumi-resource-"+name) != "" || slices.Contains(installed(apitype.ResourcePlugin, name), wanted) {
			found = append(found, name+" "+wanted)
		} else {
			missing, fixes = append(missing, name+" "+wanted), append(fixes, fmt.Sprintf("  pulumi plugin install resource %s %s", name, wanted))
		}
	}
	if len(missing) == 0 {
		return cmp.Or(strings.Join(found, ", "), "none is needed"), nil
	}
	err := fault("Pulumi has yet to download "+strings.Join(missing, " and ")+".", "With no internet, add --file ARCHIVE to:\n"+strings.Join(fixes, "\n"))
	if env.DisableAutomaticPluginAcquisition.Value() {
		return "", err
	}
	return "", warning{err}
}
