//go:build lab && e2e

package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/stackfile/stackfiletest"
	"github.com/k3svm/k3svm/stacks"
	"github.com/k3svm/k3svm/tests/lab"
	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

var (
	pluginFolder = filepath.Join(scenario.Root(), "cmd", "pulumi-resource-k3svm")
	// pluginBinary is for `pulumi package`, which would download the modules of a source folder.
	pluginBinary = filepath.Join(pluginFolder, "pulumi-resource-k3svm")
)

// shell runs a script in the project's folder, with the checkout in $CHECKOUT.
func (s *story) shell(script string) string {
	s.Helper()
	printed, err := s.stack.Run(s.ctx, "env", "CHECKOUT="+scenario.Root(), "PULUMI_STACK="+scenario.Name, "bash", "-euo", "pipefail", "-c", script)
	s.must(err)
	return printed
}

// put writes a file of the project.
func (s *story) put(name, content string) {
	s.Helper()
	s.must(os.WriteFile(filepath.Join(s.stack.Dir, name), []byte(content), 0o600))
}

func (s *story) example(path string) string {
	s.Helper()
	text, err := os.ReadFile(filepath.Join(scenario.Root(), "examples", path))
	s.must(err)
	return string(text)
}

// asExample gives the stack an example's project file, and the token as its only config.
func (s *story) asExample(project string, pve *proxmoxTarget) {
	s.Helper()
	s.put("Pulumi.yaml", strings.Replace(project, "name: shop", "name: site", 1))
	delete(s.stack.Env, "PROXMOX_VE_API_TOKEN")
	s.put("token", pve.token)
	s.shell("pulumi config set --secret proxmoxToken <token && rm token")
	var file struct{ Config block }
	s.must(yaml.Unmarshal([]byte(s.shell("cat "+s.stack.File())), &file))
	s.stack.Config = scenario.Config{"proxmoxToken": file.Config["site:proxmoxToken"]}
}

func (s *story) checkExample(pve *proxmoxTarget) {
	s.Helper()
	s.up()
	s.wantText(s.kubectl("get", "nodes"), "prod-cp-1   Ready")
	s.wantText(string(s.clients.All["endpoint"])+string(s.clients.All["firstServer"]), `"192.168.1.40:6443""192.168.1.41"`)
	s.wantSettled()
	// These work from the state alone.
	s.stack.Config = scenario.Config{}
	s.must(s.stack.Save())
	s.wantNoChanges(s.stack.Refresh(s.ctx))
	s.destroy()
	s.wantNoSecrets(pve.token[strings.Index(pve.token, "=")+1:])
}

// labSettings go beside the example's main.go.
const labSettings = `package main

import "github.com/k3svm/k3svm/components"

func init() {
	const mirror = %q
	proxmox.Endpoint, proxmox.Node, proxmox.Fingerprint = "", "proxmox", %q
	prod.Servers.Count, prod.Servers.Storage, prod.Protect = new(1), "Storage", new(false)
	prod.Image = components.Image{URL: mirror + "/images/debian-12-lab-amd64.qcow2"}
	prod.K3s.Mirror, prod.Cilium.Mirror, prod.Cilium.GatewayAPI.Mirror = mirror+"/k3s", mirror+"/charts", mirror+"/gateway-api"
}
`

func TestAGoModuleTakesThisOneFromGit(t *testing.T) {
	needsLab(t)
	pve := newProxmox(t, proxmox.Options{})
	s := newStory(t, pve)
	origin := t.TempDir()
	s.stack.Env["GOPRIVATE"], s.stack.Env["GIT_CONFIG_GLOBAL"] = "github.com/k3svm", s.write("gitconfig", fmt.Sprintf(
		"[url \"file://%s\"]\ninsteadOf = https://github.com/k3svm/k3svm\n[user]\nname = test\nemail = test@example.net\n", origin))
	commit := strings.TrimSpace(s.shell(`cd ` + origin + ` && git init -q
		git -C "$CHECKOUT" ls-files -z --cached --others --exclude-standard | tar -C "$CHECKOUT" --null --ignore-failed-read -cT - | tar -x
		git add . && git commit -qm copy && git rev-parse --short=12 HEAD`))
	// This uses the user's module cache, since another would miss Go's build cache, and takes its own entries out again.
	defer s.shell(`cd "$(go env GOMODCACHE)" && shopt -s nullglob
		rm -rf github.com/k3svm/k3svm@*-` + commit + ` cache/download/github.com/k3svm/k3svm/@v/*` + commit + `*
		for info in cache/vcs/*.info; do
			if grep -q github.com/k3svm/k3svm "$info"; then rm -rf "${info%.info}"{,.info,.lock}; fi
		done`)
	s.put("main.go", strings.Replace(s.example("go/main.go"), "shop:", "site:", 1))
	s.put("lab.go", fmt.Sprintf(labSettings, os.Getenv(lab.EnvMirror), pve.sim.Fingerprint()))
	// The lab can download nothing, so the module starts with the sums of what the cache has.
	s.shell(`go mod init example.net/shop && cp "$CHECKOUT/go.sum" .
		go get github.com/k3svm/k3svm/{components,cmd/pulumi-resource-k3svm}@` + commit + `
		go build -o plugin/ github.com/k3svm/k3svm/cmd/pulumi-resource-k3svm`)
	s.wantText(s.shell("go list -m -f '{{.Dir}}' github.com/k3svm/k3svm"), commit)
	s.asExample(s.example("go/Pulumi.yaml"), pve)
	s.checkExample(pve)
}

// addPackage runs `pulumi package add`, and returns the project's file. The lab's YAML host is too old for the
// command's last call, which comes after the SDK is made and before the package is noted in that file.
func (s *story) addPackage() string {
	s.Helper()
	if _, err := s.stack.Run(s.ctx, "pulumi", "package", "add", pluginBinary); err != nil {
		s.wantError(err, "Successfully generated an SDK for the k3svm package", "method Link not implemented")
		s.shell("echo 'packages: {k3svm: " + pluginFolder + "}' >>Pulumi.yaml")
	}
	return s.shell("cat Pulumi.yaml")
}

func TestAYAMLProgramUsesTheComponent(t *testing.T) {
	needsLab(t)
	pve := newProxmox(t, proxmox.Options{})
	s := newStory(t, pve)
	var program block
	s.must(yaml.Unmarshal([]byte(s.example("yaml/Pulumi.yaml")), &program))
	inputs := scenario.Config(program["resources"].(block)["prod"].(block)["properties"].(block))
	scenario.Config{"clusters": block{"prod": block(inputs)}}.UseMirror()
	for path, value := range (block{
		"hypervisors.pve.proxmox.endpoint": nil, "hypervisors.pve.proxmox.node": "proxmox", "hypervisors.pve.proxmox.fingerprint": pve.sim.Fingerprint(),
		"servers.count": 1, "servers.storage": "Storage", "protect": false, "cilium.values.podAnnotations.note": "${proxmoxToken}",
	}) {
		inputs.Set(path, value)
	}
	text, err := yaml.Marshal(program)
	s.must(err)
	s.asExample(string(text), pve)
	added := s.addPackage()

	// A resource that doesn't exist yet can feed a secret field, and no other.
	withVault := strings.Replace(added, "\nresources:\n", "\nresources:\n    vault: {type: 'pulumi:providers:k3svm'}\n", 1)
	s.put("Pulumi.yaml", strings.ReplaceAll(withVault, "${proxmoxToken}", "${vault.id}"))
	s.previewRefuses("cilium.values.podAnnotations: this value isn't known yet")
	s.put("Pulumi.yaml", strings.Replace(withVault, "token: ${proxmoxToken}", "token: ${vault.id}", 1))
	s.wantText(s.shell("pulumi preview"), "k3svm:index:Machine prod-cp-1 create")
	s.put("Pulumi.yaml", strings.Replace(added, "storage: Storage", "storage: ${proxmoxToken}", 1))
	s.previewRefuses("servers.storage: this value is encrypted, but the field is no secret")

	s.put("Pulumi.yaml", added)
	s.checkExample(pve)
}

// moveToYAML changes the project of a stack that the Go program has built, and wants the same resources and outputs.
func (s *story) moveToYAML() {
	s.Helper()
	s.up()
	before := s.shell("pulumi stack output --json --show-secrets")
	s.put("Pulumi.yaml", stacks.ProjectYAML(pluginFolder))
	// The component, and the provider that constructs it.
	if changes := s.up(); len(changes) != 1 || changes["create"] > 2 {
		s.Errorf("the move made %v", changes)
	}
	var want, got block
	s.must(json.Unmarshal([]byte(before), &want))
	s.must(json.Unmarshal([]byte(s.shell("pulumi stack output --json --show-secrets")), &got))
	for _, outputs := range []block{want, got} {
		for name := range outputs {
			// Without a default cluster, Pulumi YAML has null for what the Go program leaves out.
			if !reflect.DeepEqual(got[name], want[name]) {
				s.Errorf("the output %s differs", name)
			}
		}
	}
	s.wantNoChanges(s.stack.Preview(s.ctx))
	s.set("protec", false)
	s.previewRefuses("Did you mean protect?")
	s.set("protec", nil)
	s.must(s.stack.Save())
	s.shell("pulumi config set --secret --path site:ssh.user someone")
	_, err := s.stack.Run(s.ctx, "pulumi", "preview", "--stack", scenario.Name)
	s.wantError(err, "site:ssh.user: this value is encrypted")
	s.destroy()
	s.wantNoSecrets()
}

func TestAClusterMovesToTheYAMLProject(t *testing.T) {
	s := newStory(t, onProxmox(t))
	s.set(servers+".count", 1)
	s.moveToYAML()
}

func oneGuest(t *testing.T) *story {
	t.Helper()
	needsLab(t)
	s := newStory(t, onProxmox(t))
	s.set("clusters", nil)
	s.set("guests.app", block{"address": "192.168.1.50", "image": block{"url": os.Getenv(lab.EnvMirror) + "/images/debian-12-lab-amd64.qcow2"}})
	return s
}

func TestAGuestMovesToTheYAMLProject(t *testing.T) { oneGuest(t).moveToYAML() }

func TestTheAutomationExampleBuildsAStack(t *testing.T) {
	s := oneGuest(t)
	s.must(s.stack.Save())
	s.wantText(s.shell(`go -C "$CHECKOUT" build -o "$PWD" ./examples/automation && ./automation `+scenario.Name), "app ansible_host=192.168.1.50")
	s.destroy()
}

// previewedPlan returns the plan that the real CLI's preview makes of the stack's file.
func (s *story) previewedPlan() (any, error) {
	printed, err := s.stack.Run(s.ctx, "pulumi", "preview", "--stack", scenario.Name, "--json", "--show-secrets")
	var preview struct {
		Steps []struct{ NewState struct{ Type, Inputs any } }
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, printed)
	}
	err = json.Unmarshal([]byte(printed), &preview)
	for _, step := range preview.Steps {
		if step.NewState.Type == resources.Plan {
			return step.NewState.Inputs, err
		}
	}
	return nil, fmt.Errorf("the preview has no plan (%w)", err)
}

func TestPreviewReadsStackFilesAsCheckDoes(t *testing.T) {
	needsLab(t)
	s := newStory(t, newProxmox(t, proxmox.Options{Booter: listeners()}))
	s.put("Pulumi.yaml", stacks.ProjectYAML(pluginFolder))
	salt := s.shell("grep ^encryptionsalt " + s.stack.File())
	use := func(text string) {
		// The salt goes last in the first document, so that the lines keep their numbers.
		text = strings.Replace(strings.ReplaceAll(text, stackfiletest.Mirror, os.Getenv(lab.EnvMirror))+"\x00", "\n---\n", "\n\x00---\n", 1)
		s.put(filepath.Base(s.stack.File()), strings.ReplaceAll(strings.Replace(text, "\x00", salt, 1), "\x00", ""))
	}
	use(stackfiletest.Plain)
	want, err := s.previewedPlan()
	s.must(err)
	wantSame := func(name string) {
		got, err := s.previewedPlan()
		config, unread := stackfile.Read(s.stack.File())
		_, invalid := plan.Load(config)
		if err != nil || unread != nil || invalid != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the preview says %v, and the check %v, %v\n%v", name, err, unread, invalid, got)
		}
	}
	s.shell(`pulumi config rm --path site:clusters.prod.servers && pulumi config rm --path site:networks.lan.dns
		for pair in count=1 firstAddress=192.168.1.41 cpus=3 memory=6GiB labels.release=1.10; do
			pulumi config set --path "site:clusters.prod.servers.${pair%=*}" "${pair#*=}"
		done
		pulumi config set --path 'site:networks.lan.dns[0]' 192.168.1.18
		pulumi config set --secret --path site:clusters.prod.secrets.app/db.port 5432`)
	wantSame("pulumi config set --path")
	for name, text := range stackfiletest.Same {
		use(text)
		wantSame(name)
	}
	for _, refusal := range stackfiletest.Refused {
		use(refusal.Text)
		_, err := s.stack.Run(s.ctx, "pulumi", "preview", "--stack", scenario.Name)
		s.wantError(err, refusal.Reason)
	}
}

func TestTheSchemaGivesSDKs(t *testing.T) {
	needsLab(t)
	s := newStory(t, newProxmox(t, proxmox.Options{Booter: listeners()}))
	s.shell(`go -C "$CHECKOUT/tests/tools/pulumi" build -o "$PWD/hosts/" ./gensdk
		for language in go nodejs python; do
			ln hosts/gensdk hosts/pulumi-language-$language
			PATH=$PWD/hosts:$PATH pulumi package gen-sdk ` + pluginBinary + ` --language $language --out sdk
		done
		python3 -m compileall -q sdk/python
		cd sdk/go && cp "$CHECKOUT"/go.{mod,sum} . && rm -f k3svm/go.mod
		go mod edit -module example.com/pulumi-k3svm/sdk/go && go build -mod=mod ./...`)
	s.wantText(s.shell("cat sdk/nodejs/k3sCluster.ts"), "class K3sCluster extends pulumi.ComponentResource", "`apiAddress` is a spare address")
	s.wantText(s.shell("cat sdk/python/pulumi_k3svm/guest.py"), "class Guest(pulumi.ComponentResource)", "def ssh_private_key")
	s.wantText(s.shell("cat sdk/go/k3svm/machine.go"), "Internal: ")
}
