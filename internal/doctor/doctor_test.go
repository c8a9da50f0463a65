package doctor

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/k3svm/k3svm/internal/hypervisor/proxmox"
	"github.com/k3svm/k3svm/internal/state"
	"github.com/k3svm/k3svm/internal/state/statetest"
	sim "github.com/k3svm/k3svm/tests/standins/proxmox"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The stack is built, and no case adds a machine or a download, so the preflight asks only the simulator.
func TestEachLackIsNamedWithItsFix(t *testing.T) {
	token := sim.Token{ID: "k3svm@pve!doctor", Secret: "hush", ACL: []sim.Grant{{Path: "/", Privileges: proxmox.Privileges()}}}
	host, err := sim.Start(sim.Options{Tokens: []sim.Token{token}})
	must(t, err)
	defer host.Close()
	file := strings.Replace(statetest.File, `"127.0.0.1:1"`, `"`+host.URL()+`", fingerprint: "`+host.Fingerprint()+`"`, 1)
	exported := statetest.Export(t, file)
	salt := []byte("12345678")
	sealed, err := config.NewSymmetricCrypterFromPassphrase("open sesame", salt).EncryptValue(t.Context(), "pulumi")
	must(t, err)
	salted := "encryptionsalt: v1:" + base64.StdEncoding.EncodeToString(salt) + ":" + sealed + "\n" + file

	type project = statetest.Project
	remove := func(tool string) func(project) {
		return func(p project) { must(p, os.Remove(filepath.Join(p.Tools, tool))) }
	}
	for _, c := range []struct {
		check   string
		verdict Verdict
		says    string
		harm    func(project)
	}{
		{checkPassphrase, Passed, "from " + state.PassphraseEnv, func(p project) { p.Edit(salted) }},
		{checkBackend, Passed, "postgres://db/state", func(p project) { p.Answer("whoami", `{"url": "postgres://me:hush@db/state?key=hush"}`) }},
		{checkProject, Failed, "k3svm init", func(p project) { must(p, os.Remove("Pulumi.yaml")) }},
		{checkPulumi, Failed, "Install it", func(p project) { p.Setenv("PATH", p.Tools); remove("pulumi")(p) }},
		{checkPulumi, Failed, "Upgrade it", func(p project) { p.Answer("version", "v2.25.2") }},
		{checkPulumi, Warned, "Upgrade it", func(p project) { p.Answer("version", "v3.100.0") }},
		{checkLanguage, Failed, "pulumi-language-yaml", remove("pulumi-language-yaml")},
		{checkProvider, Failed, "pulumi plugin install resource k3svm", remove("pulumi-resource-k3svm")},
		{checkPlugins, Warned, "pulumi plugin install resource command 1.", remove("pulumi-resource-command")},
		{checkBackend, Failed, "pulumi login --local", func(p project) { p.Refuse("whoami", "this command requires logging in") }},
		{checkStack, Failed, "pulumi stack init dev", func(p project) {
			p.Answer("ls", "[]")
			// This keeps the preflight of a new stack from knocking at its addresses.
			p.Edit(file + "  site:ssh: {authorizedKeys: [./missing.pub]}\n")
		}},
		{checkPassphrase, Failed, "Export it as", func(p project) { must(p, os.Unsetenv(state.PassphraseEnv)) }},
		{checkPassphrase, Failed, "is not this stack's", func(p project) { p.Edit(salted); p.Setenv(state.PassphraseEnv, "hush") }},
		{checkPreflight, Skipped, "needs: state", func(p project) { p.Refuse("export", "the bucket is gone") }},
		{checkFile, Failed, "Did you mean protect?", func(p project) { p.Edit(file + "  site:protekt: false\n") }},
		{checkInputs, Failed, "missing.pub", func(p project) { p.Edit(file + "  site:ssh: {authorizedKeys: [./missing.pub]}\n") }},
		{checkAgent, Failed, "unset SSH_AUTH_SOCK", func(p project) { p.Setenv("SSH_AUTH_SOCK", filepath.Join(p.Folder, "gone")) }},
		{checkEdits, Failed, "add dns to site:allowDelete", func(p project) { p.Edit(strings.Replace(file, "    dns: {address: 192.0.2.3}\n", "", 1)) }},
		{checkPreflight, Failed, "PROXMOX_VE_API_TOKEN is unset", func(p project) { p.Setenv("PROXMOX_VE_API_TOKEN", "") }},
		{checkPreflight, Failed, "doesn't accept the token", func(p project) { p.Setenv("PROXMOX_VE_API_TOKEN", token.ID+"=hush-hush") }},
	} {
		t.Run(c.check+" "+string(c.verdict), func(t *testing.T) {
			p := statetest.NewProject(t, file, exported)
			for _, tool := range []string{"language-yaml", "resource-k3svm", "resource-command", "resource-kubernetes"} {
				p.Tool("pulumi-"+tool, "")
			}
			t.Setenv(state.PassphraseEnv, "open sesame")
			t.Setenv("PROXMOX_VE_API_TOKEN", token.String())
			c.harm(p)
			var results []Result
			passed := Doctor{Show: func(r Result) { results = append(results, r) }}.Examine(t.Context())
			got := results[slices.IndexFunc(results, func(r Result) bool { return r.Check == c.check })]
			if got.Verdict != c.verdict || !strings.Contains(got.Text, c.says) || passed != (c.verdict == Passed || c.verdict == Warned) {
				t.Errorf("want %q; passed is %t: %q", c.says, passed, results)
			}
			if slices.ContainsFunc(results, func(r Result) bool { return strings.Contains(r.Text, "hush") || r.Verdict == Skipped && passed }) {
				t.Errorf("a secret shows, or a check was skipped for no failure: %q", results)
			}
		})
	}
}
