//go:build lab && e2e

package tests

import (
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// stranger has the release archive and Pulumi, and neither Go nor the checkout.
type stranger struct {
	*story
	home, folder string
	env          map[string]string
}

const (
	strangersRelease = "0.9.7"
	strangersNode    = "home-cp-1"
)

func TestAStrangerStartsFromTheArchive(t *testing.T) {
	if scenario.IsReal() {
		t.Skip("this scenario needs the simulator")
	}
	host := newProxmox(t, proxmox.Options{})
	u := &stranger{story: &story{TB: t, ctx: t.Context(), target: host}, home: t.TempDir()}
	u.install(host)

	u.run(0, "k3svm init homelab --cluster home --storage Storage --cidr 192.168.1.0/24 --gateway 192.168.1.1 --api-address 192.168.1.40 "+
		"--servers 1 --os-disk 16GiB --fingerprint "+host.sim.Fingerprint(), strangersNode, "192.168.1.41")
	u.folder = filepath.Join(u.home, "homelab")
	u.edit(func(c scenario.Config) {
		c.UseMirror()
		c.Set("protect", false)
		c.Set("guests.dns", block{"address": "192.168.1.42", "image": c["clusters"].(block)["home"].(block)["image"]})
	})
	u.run(0, "k3svm doctor --new Pulumi.dev.yaml", "ok       preflight")
	u.run(1, "k3svm doctor", "pulumi stack init dev")
	u.run(0, "pulumi stack init dev && cat Pulumi.dev.yaml", "# yaml-language-server: $schema=stack.schema.json", "encryptionsalt", "node: proxmox")
	u.run(0, "k3svm doctor", "ok       preflight")
	u.run(3, "k3svm status", "nothing built yet")
	u.run(0, "pulumi up --yes --suppress-outputs --non-interactive")

	u.movesThePluginIntoPulumi()
	u.run(0, "k3svm doctor", "among Pulumi's plugins", "2 machines built", "0 resources to change", "ok       preflight")
	u.run(1, "k3svm doctor --new Pulumi.dev.yaml", "something already answers at 192.168.1.41")
	u.usesSSH()
	u.usesKubeconfig()
	u.usesAnsible()
	u.watchesStatus()

	u.run(0, "pulumi destroy --yes --skip-preview --suppress-outputs --non-interactive")
	if left := host.holdings(u.story); len(left) > 0 {
		t.Errorf("destroy left %v", left)
	}
}

func (u *stranger) install(host *proxmoxTarget) {
	u.folder, u.env = u.home, map[string]string{"DIST": u.home, "VERSION": strangersRelease, "PLATFORMS": runtime.GOOS + "/" + runtime.GOARCH}
	u.run(0, filepath.Join(scenario.Root(), "scripts", "dist.sh"))
	name := "k3svm-" + strangersRelease + "-" + runtime.GOOS + "-" + runtime.GOARCH
	u.run(0, "sha256sum --check SHA256SUMS && tar -xzf "+name+".tar.gz && ls "+name, "LICENSE")

	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, "go"))
		return err == nil && folder != "/usr/bin" && folder != "/bin"
	})
	u.env = map[string]string{
		"PATH": strings.Join(append([]string{filepath.Join(u.home, name)}, path...), ":"), "HOME": u.home, "TMPDIR": u.TempDir(),
		"PULUMI_BACKEND_URL": "file://" + u.home, "PULUMI_CONFIG_PASSPHRASE": rand.Text(),
	}
	maps.Copy(u.env, host.env())
	u.run(0, "k3svm --version", strangersRelease)
	own := pki.ClientKey("the stranger")
	u.must(errors.Join(os.Mkdir(filepath.Join(u.home, ".ssh"), 0o700),
		os.WriteFile(filepath.Join(u.home, ".ssh", "id_ed25519"), []byte(own.Private()), 0o600),
		os.WriteFile(filepath.Join(u.home, ".ssh", "id_ed25519.pub"), []byte(own.Public()+"\n"), 0o600)))
}

// movesThePluginIntoPulumi takes the other way to install it, as doctor words that.
func (u *stranger) movesThePluginIntoPulumi() {
	// The lab's scenarios share Pulumi's plugins.
	u.Cleanup(func() {
		u.must(os.RemoveAll(filepath.Join(os.Getenv("PULUMI_HOME"), "plugins", "resource-k3svm-v"+strangersRelease)))
	})
	u.run(0, `plugin=$(command -v pulumi-resource-k3svm) && fix=$(PULUMI_IGNORE_AMBIENT_PLUGINS=1 k3svm doctor | grep 'plugin install resource k3svm'; true) &&
		eval "$fix" && rm "$plugin"`)
}

// run types a line, and returns all that it prints.
func (u *stranger) run(code int, line string, parts ...string) string {
	u.Helper()
	cmd := exec.CommandContext(u.ctx, "timeout", "20m", "bash", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Env = u.folder, os.Environ()
	for name, value := range u.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var printed strings.Builder
	both := io.MultiWriter(&printed, u.Output())
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = both, both, 5*time.Second
	start := time.Now()
	err := cmd.Run()
	u.Logf("%.1fs: %s", time.Since(start).Seconds(), line)
	if cmd.ProcessState.ExitCode() != code {
		u.Fatalf("want exit code %d, got %v", code, err)
	}
	u.wantText(printed.String(), parts...)
	return printed.String()
}

func (u *stranger) edit(change func(scenario.Config)) {
	path := filepath.Join(u.folder, "Pulumi.dev.yaml")
	text, err := os.ReadFile(path)
	var file block
	u.must(errors.Join(err, yaml.Unmarshal(text, &file)))
	config, prefixed := scenario.Config{}, block{}
	for key, value := range file["config"].(block) {
		config[strings.TrimPrefix(key, "site:")] = value
	}
	change(config)
	for key, value := range config {
		prefixed["site:"+key] = value
	}
	file["config"] = prefixed
	comment, _, _ := strings.Cut(string(text), "\n")
	text, err = yaml.Marshal(file)
	u.must(errors.Join(err, os.WriteFile(path, append([]byte(comment+"\n"), text...), 0o600)))
}
