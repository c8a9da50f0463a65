//go:build lab

package tests

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/cloudinit"
	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/tests/scenario"
)

// These hold what k3svm writes against the real programs that read it.

func (s *story) write(name, content string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), name)
	s.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestCloudInitAcceptsTheUserData(t *testing.T) {
	s := &story{TB: t, ctx: t.Context()}
	p, _ := plan.Resolve(plantest.Site(0, 0))
	// YAML 1.1 would read this hostname and user as booleans.
	seed := cloudinit.Render(cloudinit.Machine{
		Hostname: "no", User: "on", ClientKey: pki.ClientKey("a"), HostKey: pki.HostKey("a", "no"), NICs: p.Nodes()[0].NICs, Networks: p.Networks,
	})
	_, err := scenario.Run(s.ctx, "cloud-init", "schema", "--config-file", s.write("user-data", string(seed.UserData)))
	s.must(err)
	_, err = scenario.Run(s.ctx, "cloud-init", "schema", "--config-file", s.write("user-data", string(seed.UserData)+"ssh_genkeytypes: 7\n"))
	s.wantError(err, "ssh_genkeytypes")
}

func TestAnsibleReadsBothInventoriesAlike(t *testing.T) {
	s := &story{TB: t, ctx: t.Context()}
	site := plantest.Site(0, 0)
	site.DefaultCluster, site.SSH.PrivateKeyPath = "b", `~/my keys/#1 "it's" \n $HOME {{ 7*7 }}`
	p, problems := plan.Resolve(site)
	s.must(problems.Err())
	type group struct{ Hosts, Children []string }
	read := func(path string) map[string]group {
		printed, err := scenario.Run(s.ctx, "ansible-inventory", "--inventory", path, "--list")
		s.must(err)
		var groups map[string]group
		s.must(json.Unmarshal([]byte(printed), &groups))
		printed, err = scenario.Run(s.ctx, "ansible", "b-w-1", "--inventory", path, "--one-line", "--module-name", "debug",
			"--args", "msg={{ [ansible_host, ansible_user, k3s_api_host, ansible_ssh_private_key_file | b64encode] | join(':') }}")
		s.must(err)
		s.wantText(printed, "10.1.0.60:k3s:10.1.0.50:"+base64.StdEncoding.EncodeToString([]byte(site.SSH.PrivateKeyPath)))
		slices.Sort(groups["all"].Children)
		slices.Sort(groups["k3s_cluster"].Children)
		return groups
	}
	ini, yaml := read(s.write("hosts.ini", inventory.Of(p).INI())), read(s.write("hosts.yaml", inventory.Of(p).YAML()))
	if !reflect.DeepEqual(ini, yaml) {
		t.Errorf("the INI gives %v, and the YAML %v", ini, yaml)
	}
	for name, want := range map[string]string{
		"k3s_primary": "b-cp-1", "k3s_secondary": "b-cp-2 b-cp-3", "k3s_servers": "k3s_primary k3s_secondary", "k3s_agents": "b-w-1 b-w-2",
		"server": "b-cp-1 b-cp-2 b-cp-3", "agent": "b-w-1 b-w-2", "k3s_cluster": "agent server", "cluster_a": "a-cp-1 a-cp-2 a-cp-3 a-w-1 a-w-2",
		"pool_w": "a-w-1 a-w-2 b-w-1 b-w-2", "hypervisor_h2": "a-cp-2 a-w-2 b-cp-2 b-w-2", "tag_control_plane": "a-cp-1 a-cp-2 a-cp-3 b-cp-1 b-cp-2 b-cp-3",
	} {
		if got := strings.Join(slices.Concat(ini[name].Hosts, ini[name].Children), " "); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

type packageSchema struct {
	Resources map[string]struct {
		InputProperties map[string]struct{ Type string }
	}
}

func TestTheKubernetesProviderKnowsOurReleaseInputs(t *testing.T) {
	s := &story{TB: t, ctx: t.Context()}
	// The lab's build of that provider embeds no schema, but its module has the file.
	module, err := scenario.Run(s.ctx, "go", "-C", "tools/pulumi-resource-kubernetes", "list", "-m", "-f", "{{.Dir}}", "github.com/pulumi/pulumi-kubernetes/provider/v4")
	s.must(err)
	text, err := os.ReadFile(filepath.Join(strings.TrimSpace(module), "cmd", "pulumi-resource-kubernetes", "schema.json"))
	s.must(err)
	var schema packageSchema
	s.must(json.Unmarshal(text, &schema))
	inputs := schema.Resources[resources.HelmRelease].InputProperties
	types := map[reflect.Kind]string{reflect.String: "string", reflect.Int: "integer", reflect.Bool: "boolean"}
	for name, field := range props.Fields(reflect.TypeFor[resources.HelmReleaseArgs]()) {
		if input, known := inputs[name]; !known || input.Type != types[field.Type.Kind()] {
			t.Errorf("a Release has no input %s of type %s", name, field.Type)
		}
	}
}

func TestPulumiAcceptsOurSchema(t *testing.T) {
	s := &story{TB: t, ctx: t.Context()}
	printed, err := scenario.Run(s.ctx, "pulumi", "package", "get-schema", filepath.Join(scenario.Root(), "cmd", "pulumi-resource-k3svm", "pulumi-resource-k3svm"))
	s.must(err)
	var schema packageSchema
	s.must(json.Unmarshal([]byte(printed), &schema))
	if size := schema.Resources[resources.Disk].InputProperties["size"]; size.Type != "string" {
		t.Errorf("the schema is %v", schema)
	}
}
