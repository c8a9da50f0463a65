package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Variables that would lead a tool to the machine's own settings, agents or clusters.
var (
	droppedPrefixes = []string{"ANSIBLE_", "DBUS_", "HELM_", "KUBE", "LIBVIRT_", "PULUMI_", "SSH_", "SSL_CERT_", "VIRSH_", "XDG_"}
	droppedSuffixes = []string{"_PROXY", "_CA_BUNDLE"}
)

// inheritedEnv is the user's environment without those, and with Go's folders pinned
// so that they don't move with HOME.
func inheritedEnv(ctx context.Context) ([]string, error) {
	out, err := output(ctx, "go", "env", "-json", "GOROOT", "GOENV", "GOPATH", "GOCACHE", "GOMODCACHE")
	if err != nil {
		return nil, err
	}
	var goEnv struct{ GOROOT, GOENV, GOPATH, GOCACHE, GOMODCACHE string }
	if err := json.Unmarshal(out, &goEnv); err != nil {
		return nil, fmt.Errorf("read go env: %w", err)
	}
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	if os.Geteuid() != 0 {
		// The lab runs as root, whose files would break the user's own build cache.
		goEnv.GOCACHE = filepath.Join(cache, "lab", "go-build")
	}
	return withEnv(slices.DeleteFunc(os.Environ(), dropped),
		"PATH="+goEnv.GOROOT+"/bin:"+os.Getenv("PATH")+":/usr/sbin:/sbin",
		"K3SVM_CACHE="+cache,
		"GOENV="+goEnv.GOENV,
		"GOPATH="+goEnv.GOPATH,
		"GOCACHE="+goEnv.GOCACHE,
		"GOMODCACHE="+goEnv.GOMODCACHE,
	), nil
}

func cacheDir() (string, error) {
	if dir := os.Getenv("K3SVM_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "k3svm"), err
}

func dropped(variable string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
	return slices.ContainsFunc(droppedPrefixes, func(s string) bool { return strings.HasPrefix(name, s) }) ||
		slices.ContainsFunc(droppedSuffixes, func(s string) bool { return strings.HasSuffix(name, s) })
}

// environment is what every process in the lab gets.
func (p plan) environment() []string {
	return withEnv(p.Env,
		"PATH="+p.path("bin")+":"+lookupEnv(p.Env, "PATH"),
		"HOME="+p.path("home"),
		"TMPDIR="+p.path("tmp"),
		"USER=root",
		"LOGNAME=root",
		"LC_ALL=C.UTF-8",
		"GOPROXY=off",
		"GOSUMDB=off",
		"GOTOOLCHAIN=local",
		"PULUMI_HOME="+p.path("home/.pulumi"),
		"PULUMI_SKIP_UPDATE_CHECK=true",
		// The lab's old Go host takes one of the SDK's modules for a plugin, and Pulumi would try for 2 s to download it.
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		// That host also ignores the project's buildTarget. `go run` keeps the linked program just as well.
		"PULUMI_GO_USE_RUN=true",
		"SSL_CERT_FILE="+p.path(caFile),
		EnvDir+"="+p.Scratch,
		EnvMirror+"=https://"+mirrorAddress,
		EnvGuestRoot+"="+p.guestRoot(),
	)
}

// guestRoot is the folder itself, since mounts and copies may not follow the lab's link to it.
func (p plan) guestRoot() string {
	root, _ := os.Readlink(p.path("guest-root")) // A lab may be made without the image.
	return root
}

func withEnv(env []string, variables ...string) []string {
	env = slices.Clone(env)
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
	}
	return append(env, variables...)
}

func lookupEnv(env []string, name string) string {
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
