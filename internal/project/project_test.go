package project

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/hypervisor/proxmox"
	"github.com/k3svm/k3svm/internal/pki"
	sim "github.com/k3svm/k3svm/tests/standins/proxmox"
)

var nobody = User{Tell: func(string) {}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv(TokenEnv, "")
	t.Setenv(endpointEnv, "")
	return home
}

func draft(t *testing.T, a Answers, user User) (Draft, error) {
	if err := a.Complete(t.Context(), user); err != nil {
		return Draft{}, err
	}
	return a.Draft()
}

func TestTheDefaultsMakeALibvirtStackWithTheUsersKey(t *testing.T) {
	ssh, key := filepath.Join(newHome(t), ".ssh"), pki.ClientKey("user").Public()+" me: #1 {{ x }}"
	must(t, errors.Join(os.Mkdir(ssh, 0o700), os.WriteFile(filepath.Join(ssh, "id_ed25519.pub"), []byte(key+"\n"), 0o600)))
	d, err := draft(t, Answers{Workers: "2"}, nobody)
	must(t, err)
	want := `# yaml-language-server: $schema=stack.schema.json
config:
  site:hypervisors:
    libvirt:
      libvirt:
        uri: qemu:///system
  site:networks:
    dev:
      cidr: 10.73.0.0/24
  site:ssh:
    authorizedKeys:
      - '` + key + `'
  site:clusters:
    dev:
      k3s:
        version: v1.36.5+k3s1
      cilium:
        version: 1.20.0
      apiAddress: 10.73.0.10
      loadBalancerRange: 10.73.0.200-10.73.0.220
      servers:
        count: 3
        firstAddress: 10.73.0.11
        cpus: 2
        memory: 4GiB
        osDisk: 20GiB
      workers:
        worker:
          count: 2
          firstAddress: 10.73.0.21
          cpus: 2
          memory: 4GiB
          osDisk: 20GiB
`
	if got := d.own["Pulumi.dev.yaml"]; got != want || !slices.Equal(d.Plan.SSH.Keys, []string{key}) {
		t.Errorf("the keys are %q, in:\n%s", d.Plan.SSH.Keys, got)
	}
}

func TestBadAnswersAreRefusedByName(t *testing.T) {
	newHome(t)
	private := string(pki.ClientKey("user").Private())
	for want, answers := range map[string]Answers{
		"servers.count":                {Servers: "2"},
		`"many" is not a whole number`: {CPUs: "many"},
		"servers.memory":               {Memory: "4GiB\nsite:protect: false"},
		`there is no "vmware"`:         {Hypervisor: "vmware"},
		"are for Proxmox":              {Hypervisor: "libvirt", Node: "pve"},
		"--gateway is needed":          {Bridge: "br0", CIDR: "192.0.2.0/24"},
		"--first-address is needed":    {Bridge: "br0", CIDR: "192.0.2.0/24"},
		"--node is needed":             {Endpoint: "127.0.0.1:1"},
		"this is a private key":        {SSHKeys: []string{private}},
		"--ssh-key: open missing.pub":  {SSHKeys: []string{"missing.pub"}},
	} {
		_, err := draft(t, answers, nobody)
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "BEGIN") {
			t.Error("the error repeats the key")
		}
	}
}

func TestNoFileIsWrittenOver(t *testing.T) {
	folder := filepath.Join(newHome(t), "new", "project")
	write := func(a Answers) ([]string, error) {
		d, err := draft(t, a, nobody)
		must(t, err)
		return d.Write(folder)
	}
	must(t, CheckRoom(folder, "dev"))
	if written, err := write(Answers{}); err != nil || strings.Join(written, " ") != "Pulumi.dev.yaml .gitignore Pulumi.yaml stack.schema.json" {
		t.Fatalf("wrote %v: %v", written, err)
	}
	wantError(t, CheckRoom(folder, "dev"), "writes over no file")
	wantError(t, CheckRoom(folder, "../dev"), "not a name")
	_, err := write(Answers{Servers: "1"})
	wantError(t, err, "nothing was written")
	if text, _ := os.ReadFile(filepath.Join(folder, "Pulumi.dev.yaml")); !strings.Contains(string(text), "count: 3") {
		t.Errorf("the stack file is now %s", text)
	}

	must(t, CheckRoom(folder, "prod"))
	if written, err := write(Answers{Stack: "prod"}); err != nil || !slices.Equal(written, []string{"Pulumi.prod.yaml"}) {
		t.Errorf("a second stack wrote %v: %v", written, err)
	}
	must(t, os.WriteFile(filepath.Join(folder, "Pulumi.yaml"), []byte("name: shop\nruntime: nodejs\n"), 0o600))
	wantError(t, CheckRoom(folder, "test"), "another Pulumi project")
}

func newProxmox(t *testing.T) *sim.Simulator {
	newHome(t)
	token := sim.Token{ID: "k3svm@pve!init", Secret: "hush", ACL: []sim.Grant{{Path: "/", Privileges: proxmox.Privileges()}}}
	host, err := sim.Start(sim.Options{
		Tokens: []sim.Token{token},
		Nodes:  []sim.Node{{Name: "one"}, {Name: "two", Bridges: []sim.Bridge{{Name: "vmbr1"}, {Name: "vmbr2"}}}},
		Storages: []sim.Storage{
			{Name: "files", Type: "dir", Content: []string{"iso", "import"}},
			{Name: "fast", Type: "zfspool", Content: []string{"images"}},
			{Name: "slow", Type: "lvmthin", Content: []string{"images"}},
		},
	})
	must(t, err)
	t.Cleanup(func() { must(t, host.Close()) })
	t.Setenv(TokenEnv, token.String())
	t.Setenv(endpointEnv, host.URL())
	return host
}

func TestQuestionsOfferWhatProxmoxHas(t *testing.T) {
	host := newProxmox(t)
	typed := map[string][]string{
		"node": {"three", "two"}, "storage": {"", "slow"}, "bridge": {"vmbr2"}, "cidr": {"192.0.2.0/24"}, "gateway": {"192.0.2.1"}, "api-address": {"192.0.2.40"},
	}
	offered := map[string]string{}
	user := nobody
	user.Confirm = func(text string) (bool, error) {
		return strings.Contains(text, host.Fingerprint()) && len(host.Requests()) == 0, nil
	}
	user.Ask = func(q Question) (line string, _ error) {
		if offered[q.Flag] = strings.Join(q.Choices, " "); len(typed[q.Flag]) > 0 {
			line, typed[q.Flag] = typed[q.Flag][0], typed[q.Flag][1:]
		} else if q.Default == "" && !q.Optional {
			return "", errors.New("no answer to " + q.Flag)
		}
		return line, nil
	}
	d, err := draft(t, Answers{}, user)
	must(t, err)
	if offered["node"] != "one two" || offered["storage"] != "fast slow" || offered["image-storage"] != "files" || offered["bridge"] != "vmbr1 vmbr2" {
		t.Errorf("it offered %q", offered)
	}
	text := d.own["Pulumi.dev.yaml"]
	for _, want := range []string{"node: two", "storage: slow", "imageStorage: files", "bridge: vmbr2", "firstAddress: 192.0.2.41", host.Fingerprint()} {
		if !strings.Contains(text, want) || strings.Contains(text, "hush") {
			t.Errorf("want %q and no token in:\n%s", want, text)
		}
	}
}

func TestTheTokenGoesOnlyToATrustedHost(t *testing.T) {
	host := newProxmox(t)
	t.Setenv("PROXMOX_VE_INSECURE", "true")
	_, err := draft(t, Answers{}, nobody)
	wantError(t, err, host.Fingerprint(), "--fingerprint")
	_, err = draft(t, Answers{Fingerprint: strings.Repeat("ab", 32)}, nobody)
	wantError(t, err, "doesn't have the pinned fingerprint")
	_, err = draft(t, Answers{}, User{Confirm: func(string) (bool, error) { return false, nil }})
	wantError(t, err, "not accepted")
	if sent := host.Requests(); len(sent) > 0 {
		t.Errorf("the host got %v", sent)
	}

	_, err = draft(t, Answers{Fingerprint: host.Fingerprint(), Node: "two", ImageStorage: "fast"}, nobody)
	wantError(t, err, "--storage is needed: choose one of fast, slow", `--image-storage: there is no "fast"`, "--bridge is needed", "--cidr is needed")
	t.Setenv(TokenEnv, "k3svm@pve!init=wrong")
	_, err = draft(t, Answers{Fingerprint: host.Fingerprint()}, nobody)
	wantError(t, err, "doesn't accept the token k3svm@pve!init.")
}
