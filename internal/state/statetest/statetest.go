// Package statetest makes a stack's state from a stack file with no engine, and a pulumi command that serves it.
package statetest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/state"
	"github.com/k3svm/k3svm/stacks"
)

// Seed is that of every stack's SSH keys.
const Seed = "the seed"

// File is a stack file with three servers, a worker and three guests. No test may send to its addresses.
const File = `config:
  site:hypervisors:
    pve: {proxmox: {endpoint: "127.0.0.1:1", node: pve}}
  site:networks:
    lan: {cidr: 192.0.2.0/24, bridge: vmbr0, gateway: 192.0.2.1}
  site:clusters:
    prod:
      k3s: {version: v1.36.5+k3s1}
      cilium: {version: 1.20.0}
      apiAddress: 192.0.2.10
      servers: {count: 3, firstAddress: 192.0.2.11}
      workers:
        app: {count: 1, firstAddress: 192.0.2.21, memory: 4GiB}
  site:guests:
    dns: {address: 192.0.2.3}
    nas: {address: 192.0.2.4, image: {iso: "local:iso/nas.iso"}}
    spare: {address: 192.0.2.5, image: {iso: "local:iso/nas.iso"}, power: stopped}
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Config is a stack file's.
func Config(t testing.TB, file string) state.Config {
	t.Helper()
	values, err := stackfile.Parse([]byte(file))
	must(t, err)
	return state.Config{Values: values}
}

// Export is the state of the stack dev after an update. If types are given, the update failed once it had made those.
func Export(t testing.TB, file string, types ...string) []byte {
	t.Helper()
	e := &engine{types: types}
	must(t, pulumi.RunErr(func(ctx *pulumi.Context) error {
		_, err := stacks.Build(ctx, Config(t, file).Values)
		return err
	}, pulumi.WithMocks("site", "dev", e)))
	exported, err := json.Marshal(map[string]any{"version": 3, "deployment": map[string]any{"resources": e.made}})
	must(t, err)
	return exported
}

// State is Export, read back.
func State(t testing.TB, file string, types ...string) state.State {
	t.Helper()
	stored, err := state.Parse(Export(t, file, types...))
	must(t, err)
	return stored
}

type engine struct {
	types []string
	mu    sync.Mutex
	made  []map[string]any
}

func (*engine) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

func (e *engine) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	outputs := resource.PropertyMap{}
	switch args.TypeToken {
	case resources.Keys:
		outputs = props.Encode(resources.KeysState{Seed: Seed, PrivateKey: pki.ClientKey(Seed).Private()})
	case resources.Identity:
		wanted, _ := props.Decode[resources.IdentityArgs](args.Inputs)
		cluster := pki.NewCluster(time.Now())
		admin, _ := cluster.IssueAdmin(time.Now())
		outputs = props.Encode(resources.IdentityState{Cluster: cluster, Kubeconfig: k3s.Kubeconfig(wanted.Cluster, wanted.APIHost, admin), Expires: admin.Expires})
	case resources.Machine:
		outputs = props.Encode(resources.MachineState{Booted: true, Revision: 1})
	case "command:remote:Command":
		outputs["stdout"] = resource.NewProperty("staged")
	case resources.HelmRelease:
		outputs["status"] = resource.NewPropertyValue(map[string]any{"revision": 1})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.types) == 0 || slices.Contains(e.types, args.TypeToken) {
		e.made = append(e.made, map[string]any{
			"urn": fmt.Sprintf("urn:pulumi:dev::site::%s::%s", args.TypeToken, args.Name), "type": args.TypeToken, "custom": args.Custom, "id": args.Name + "0",
			"inputs": args.Inputs.MapRepl(nil, shown), "outputs": outputs.MapRepl(nil, shown),
		})
	}
	return args.Name + "0", outputs, nil
}

// shown writes a secret as --show-secrets does.
func shown(value resource.PropertyValue) (any, bool) {
	if !value.IsSecret() {
		return nil, false
	}
	text, _ := json.Marshal(value.SecretValue().Element.MapRepl(nil, shown))
	return map[string]any{resource.SigKey: resource.SecretSig, "plaintext": string(text)}, true
}

// Project is a folder with a project, and another, on PATH, with a pulumi that answers from the files beside it.
type Project struct {
	testing.TB
	Folder, Tools string
}

const fakePulumi = `#!/bin/sh
cd "$(dirname "$0")" && shift 3 && echo "$*" >>calls
answer=$1
[ "$1" != stack ] || answer=$2
[ ! -e "$answer.error" ] || { cat "$answer.error" >&2; exit 255; }
cat "$answer.out"
`

// NewProject makes the project the working directory, with HOME in an empty one.
func NewProject(t *testing.T, file string, exported []byte) Project {
	t.Helper()
	p := Project{t, t.TempDir(), t.TempDir()}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PULUMI_") || strings.HasPrefix(name, "PROXMOX_") || name == "SSH_AUTH_SOCK" {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", p.Tools+":/usr/bin:/bin")
	t.Chdir(p.Folder)
	must(t, os.WriteFile("Pulumi.yaml", []byte(stacks.ProjectYAML("")), 0o600))
	p.Tool("pulumi", fakePulumi)
	p.Answer("version", "v"+sdk.Version.String())
	p.Answer("whoami", `{"url": "file://~"}`)
	p.Answer("ls", `[{"name": "dev", "current": true}]`)
	p.Answer("export", string(exported))
	p.Edit(file)
	return p
}

// Tool puts a program on PATH.
func (p Project) Tool(name, script string) {
	must(p, os.WriteFile(filepath.Join(p.Tools, name), []byte(script), 0o700))
}

// Answer sets what a subcommand of pulumi, or of pulumi stack, prints.
func (p Project) Answer(command, text string) { p.Tool(command+".out", text) }

// Refuse makes it fail instead.
func (p Project) Refuse(command, text string) { p.Tool(command+".error", "error: "+text) }

// Edit replaces the stack file.
func (p Project) Edit(file string) {
	must(p, os.WriteFile(filepath.Join(p.Folder, "Pulumi.dev.yaml"), []byte(file), 0o600))
	entries := map[string]map[string]string{}
	for key, value := range Config(p, file).Values {
		entries[key] = map[string]string{"value": value}
	}
	text, err := json.Marshal(entries)
	must(p, err)
	p.Answer("config", string(text))
}
