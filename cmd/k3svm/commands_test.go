package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/state/statetest"
)

// halfBuilt is a stack whose first update failed before any machine was made.
func halfBuilt(t *testing.T) statetest.Project {
	return statetest.NewProject(t, statetest.File, statetest.Export(t, statetest.File, resources.Plan, resources.Keys, resources.Identity))
}

// expect runs a command line, and looks for the parts in what it prints and in its error.
func expect(t *testing.T, line string, code int, parts ...string) string {
	t.Helper()
	printed, err := execute(asInventoryScript(strings.Fields(line))...)
	said := printed
	if err != nil {
		said += err.Error()
	}
	if exitCode(err) != code || strings.Contains(said, "\x1b") {
		t.Errorf("%s: want code %d and no colour, got %d:\n%s", line, code, exitCode(err), said)
	}
	for _, part := range parts {
		if !strings.Contains(said, part) {
			t.Errorf("%s: want %q in:\n%s", line, part, said)
		}
	}
	return printed
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		expect(t, cmd.Name()+" --help", 0, "Examples:\n")
		for line := range strings.Lines(cmd.Example) {
			if args, isOurs := strings.CutPrefix(strings.TrimSpace(line), "k3svm "+cmd.Name()); isOurs {
				args, _, _ = strings.Cut(args, "|")
				if err := cmd.ParseFlags(strings.Fields(args)); err != nil {
					t.Errorf("%s: %v", line, err)
				}
			}
		}
	}
	expect(t, "--version", 0, "k3svm version 0.")
}

func TestCompletionNeedsOnlyTheStackFiles(t *testing.T) {
	p := halfBuilt(t)
	p.Refuse("export", "it must not be asked")
	for line, want := range map[string]string{
		"ssh":                  "dns nas prod-app-1 prod-cp-1 prod-cp-2 prod-cp-3 spare",
		"replace prod-cp-2":    "prod-app-1 prod-cp-1 prod-cp-3",
		"status --stack":       "dev",
		"kubeconfig --cluster": "prod",
	} {
		printed, err := execute(append(strings.Fields("__complete "+line), "")...)
		if got := strings.Join(strings.Fields(printed), " "); err != nil || got != want+" :4" {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
	expect(t, "completion bash", 0, "__start_k3svm")
}

func TestInitMakesAProjectThatCheckAccepts(t *testing.T) {
	halfBuilt(t)
	expect(t, "init new --servers 1 --ssh-key none", 0, "dev-cp-1", "cd new", "pulumi stack init dev")
	expect(t, "check new/Pulumi.dev.yaml", 0, "10.73.0.11")
	expect(t, "init new", 1, "writes over no file")
	expect(t, "init other --memory 4", 1, "nothing was written", "servers.memory")
	if _, err := os.Stat("other"); err == nil {
		t.Error("a refused init left its folder")
	}
}

func TestStatusHasExitCodesForAMonitor(t *testing.T) {
	p := halfBuilt(t)
	expect(t, "status", 2, "prod-cp-1   server  192.0.2.11  not-built", "critical: cluster prod: it is not founded yet", "PROXMOX_VE_API_TOKEN is unset", "to create")
	var report struct {
		Health   string
		Machines []struct{ Pending []string }
	}
	if err := json.Unmarshal([]byte(expect(t, "status --json", 2)), &report); err != nil || report.Health != "critical" || len(report.Machines) != 7 || report.Machines[0].Pending[0] != "edit" {
		t.Errorf("got %+v, %v", report, err)
	}
	expect(t, "status --jsn", 3, "unknown flag")
	expect(t, "status prod", 3)
	expect(t, "status --cwd missing", 3, "no such file")
	p.Answer("export", `{"version": 3, "deployment": {}}`)
	expect(t, "status", 3, "nothing built yet")
	p.Refuse("export", "passphrase must be set with PULUMI_CONFIG_PASSPHRASE")
	expect(t, "status", 3, "Export it as PULUMI_CONFIG_PASSPHRASE")
}

func TestSSHHandsOnItsArgumentsAndExitCode(t *testing.T) {
	p := halfBuilt(t)
	p.Tool("ssh", "#!/bin/sh\necho \"$*\"\nexit 7\n")
	expect(t, "ssh prod-cp-2 --stack other -- ls -l", 7, "StrictHostKeyChecking=yes", "-l k3s 192.0.2.12 ls -l\n")
	if calls := read(t, filepath.Join(p.Tools, "calls")); calls != "stack export --show-secrets --stack other\n" {
		t.Errorf("Pulumi was asked: %s", calls)
	}
	expect(t, "ssh prod-cp2", 1, "Did you mean prod-cp-2?")
	expect(t, "ssh nas", 1, "boots an installer")
	expect(t, "ssh dns ls -l", 1, "Put -- before")
}

func TestKubeconfigOfAHalfBuiltStack(t *testing.T) {
	halfBuilt(t)
	expect(t, "kubeconfig --name home", 0, "server: https://192.0.2.10:6443", "current-context: home", "client-key-data: ")
	expect(t, "kubeconfig --merge --kubeconfig mine", 0, "The context prod is in mine. It is the current one.")
	expect(t, "kubeconfig --cluster edge", 1, "one of prod")
	expect(t, "kubeconfig --use", 1, "go with --merge")
}

func TestInventoryWritesPrivateFilesAndNoneOfAnother(t *testing.T) {
	halfBuilt(t)
	expect(t, "inventory", 0)
	expect(t, "inventory", 0, ".k3svm/dev/id_ed25519")
	for name, want := range map[string]os.FileMode{".": 0o700, "inventory.sh": 0o700, "inventory.yaml": 0o600, "known_hosts": 0o600, "id_ed25519": 0o600, ".gitignore": 0o600} {
		if info, err := os.Stat(filepath.Join(".k3svm/dev", name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is %v: %v", name, info, err)
		}
	}
	if known := read(t, ".k3svm/dev/known_hosts"); !strings.Contains(known, "dns,192.0.2.3 "+pki.HostKey(statetest.Seed, "dns").Public()) || strings.Contains(known, "nas,") {
		t.Errorf("known_hosts is %s", known)
	}
	for _, name := range []string{"inventory.yaml", "inventory.sh", "known_hosts", "id_ed25519"} {
		theirs, content := filepath.Join(t.TempDir(), name), string(pki.ClientKey("theirs").Private())
		if err := os.WriteFile(theirs, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, "inventory "+filepath.Dir(theirs), 1, name+" exists", "Nothing was written")
		if all, _ := os.ReadDir(filepath.Dir(theirs)); len(all) != 1 || read(t, theirs) != content {
			t.Errorf("beside another's %s: %v", name, all)
		}
	}
}

func TestTheDynamicInventoryWritesNothing(t *testing.T) {
	halfBuilt(t)
	listed := strings.Join(strings.Fields(expect(t, "--list", 0, pki.HostKey(statetest.Seed, "prod-cp-1").Public(), `"ansible_ssh_host_key_checking": "true"`)), "")
	for _, want := range []string{`"server":{"hosts":["prod-cp-1","prod-cp-2","prod-cp-3"]}`, `"k3s_cluster":{"hosts":[],"children":["server","agent"]}`, `"_meta":{"hostvars":{"dns":{`} {
		if !strings.Contains(listed, want) {
			t.Errorf("want %s in %s", want, listed)
		}
	}
	if _, err := os.Stat(".k3svm"); err == nil || strings.Contains(listed, "private_key") {
		t.Error("--list has written or named a key")
	}
	expect(t, "inventory", 0)
	expect(t, "--host dns", 0, `"ansible_host": "192.0.2.3"`, `.k3svm/dev/id_ed25519"`)
	expect(t, "inventory --host dsn", 1, "Did you mean dns?")
}

func TestReplaceAndRestartSayWhatToDoForAGuest(t *testing.T) {
	statetest.NewProject(t, statetest.File, statetest.Export(t, statetest.File))
	expect(t, "replace dns --yes", 1, "dns is a guest", "--replace urn:pulumi:dev::site::k3svm:index:Machine::dns")
	expect(t, "restart prod-cp-1 dns --yes", 1, "dns is a guest", "k3svm ssh --stack dev dns sudo reboot")
	expect(t, "restart nas", 1, "its console")
	expect(t, "restart", 1, "name one or more nodes")
	expect(t, "replace --all", 1, "pass --yes")
}
