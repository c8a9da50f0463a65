package plan_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/spec"
)

func TestSizesReadBackInEverySpelling(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		n, unit := dice.IntN(100_000), dice.IntN(3)
		text := fmt.Sprint(n, []string{"", " "}[dice.IntN(2)], "MGT"[unit:unit+1], []string{"", "i", "B", "iB"}[dice.IntN(4)])
		if dice.IntN(2) == 0 {
			text = strings.ToLower(text)
		}
		size, err := plan.ParseSize(text)
		again, _ := plan.ParseSize(size.String())
		if want := plan.Size(n) << (10 * unit); err != nil || size != want || again != want {
			t.Fatalf("%s reads as %s and then %s: %v", text, size, again, err)
		}
	}
}

func TestValidPlansShareNoNameOrAddress(t *testing.T) {
	valid := 0
	for seed := range uint64(2000) {
		p, problems := plan.Resolve(plantest.Site(seed, 4))
		if len(problems) > 0 {
			continue
		}
		valid++
		names, addresses := map[string]bool{}, map[netip.Addr]bool{p.Networks["lan"].Gateway: true}
		for _, cluster := range p.Clusters {
			addresses[cluster.APIAddress] = true
		}
		for _, node := range p.Nodes() {
			if names[node.Name] || addresses[node.Address()] || !p.Networks["lan"].CIDR.Contains(node.Address()) {
				t.Fatalf("seed %d: %s at %s", seed, node.Name, node.Address())
			}
			names[node.Name], addresses[node.Address()] = true, true
		}
	}
	if valid < 500 || valid == 2000 {
		t.Errorf("%d of the plans were valid, so the test shows little", valid)
	}
}

func TestNodesNeverShiftWhenOthersComeOrGo(t *testing.T) {
	dice := rand.New(rand.NewPCG(2, 0))
	nodesOf := func() map[string]plan.Node {
		count, absent := 1+dice.IntN(9), map[string]spec.Node{}
		for i := 1; i <= count; i++ {
			absent[fmt.Sprint("a-w-", i)] = spec.Node{Absent: dice.IntN(3) == 0}
		}
		site := plantest.Site(0, 0)
		site.Clusters["a"].Workers["w"] = spec.Pool{Count: &count, Addressing: spec.Addressing{FirstAddress: "10.1.0.100"}, Hypervisors: []string{"h1", "h2"}, FirstVMID: new(300), Nodes: absent}
		p, problems := plan.Resolve(site)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		return p.Clusters["a"].Nodes
	}
	for range 300 {
		before, after := nodesOf(), nodesOf()
		for name, node := range after {
			if old, existed := before[name]; existed && !reflect.DeepEqual(old, node) {
				t.Fatalf("%+v became %+v", old, node)
			}
		}
	}
}

// Whatever a file holds, it gives a plan or a message, and a plan compares as equal to itself.
func FuzzLoad(f *testing.F) {
	dice := rand.New(rand.NewPCG(3, 0))
	odd := []string{"", "0", "-1", "[]", "{}", "~", "[[1]]", "{a: b}", "true", "1e99", `"\n"`, "10.73.0.0/31", "::1", "255.255.255.255", "*x", "2027-01-01"}
	lines := strings.Split(base, "\n")
	for range 600 {
		broken := append([]string{}, lines...)
		for range 1 + dice.IntN(3) {
			i := dice.IntN(len(broken))
			if key, _, isPair := strings.Cut(broken[i], ": "); isPair {
				broken[i] = key + ": " + odd[dice.IntN(len(odd))]
			} else {
				broken[i] = ""
			}
		}
		f.Add(strings.Join(broken, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := load(text)
		if err != nil {
			return
		}
		if transition := plan.Compare(p, p); len(transition.Refusals)+len(transition.Restarts) > 0 {
			t.Errorf("an unchanged plan needs %+v", transition)
		}
	})
}
