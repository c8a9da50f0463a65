package guest

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/secret"
)

func bash(t *testing.T, script secret.Text, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", append(args, "-s")...)
	cmd.Stdin = strings.NewReader(string(script))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestTextStaysText(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	pieces := []string{"'", `"`, "$HOME", "$(echo no)", "`echo no`", `\`, "\n", "\n# ", " ", "*", "{{ x }}", "${a}", "é", "!", ";", "~", "a"}
	for range 40 {
		var text string
		for range dice.IntN(8) {
			text += pieces[dice.IntN(len(pieces))]
		}
		s := newScript()
		s.set("one", text)
		s.setList("many", []string{text, text})
		s.WriteString(`show() { printf '%s|' "$one" "${many[@]}" "$1"; }` + "\n")
		if got := bash(t, s.call("show", text)); got != strings.Repeat(text+"|", 4) {
			t.Errorf("%q came back as %q", text, got)
		}
	}
}

func TestTheBootstrapParsesAndDoesNotDependOnOtherNodes(t *testing.T) {
	site := plantest.Site(0, 0)
	render := func() secret.Text {
		p, _ := plan.Resolve(site)
		return Bootstrap(p, p.Nodes()[0], k3s.Learned{Token: "K10a::server:b", AgentToken: "K10a::node:c"})
	}
	before := render()
	bash(t, before, "-n")
	*site.Clusters["a"].Servers.Count = 5
	if render() != before {
		t.Error("more servers change the first one's bootstrap")
	}
}

func TestPackedFilesDefineTheSameFunctions(t *testing.T) {
	files := []string{"common.sh", "apt.sh", "bootstrap.sh", "bootstrap-node.sh", "bootstrap-guest.sh", "node-packages.sh"}
	plain, packed := newScript(), newScript()
	plain.include(files...)
	packed.pack(files...)
	want := bash(t, plain.call("declare", "-f"))
	if got := bash(t, packed.call("declare", "-f")); got != want || !strings.Contains(got, "equip_node") || packed.Len() > plain.Len()*2/3 {
		t.Errorf("%d bytes became %d, which define:\n%s", plain.Len(), packed.Len(), got)
	}
}
