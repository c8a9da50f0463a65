package plan_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

var update = flag.Bool("update", false, "write the generated table in docs/changes.md")

// configKeys lists every key that a stack file can have, by the scope that its rules have.
func configKeys() map[plan.Scope][]string {
	scopes := map[reflect.Type]plan.Scope{
		reflect.TypeFor[spec.Hypervisor](): plan.HypervisorScope, reflect.TypeFor[spec.Network](): plan.NetworkScope,
		reflect.TypeFor[spec.Cluster](): plan.ClusterScope, reflect.TypeFor[spec.Disk](): plan.DiskScope,
		reflect.TypeFor[spec.Pool](): plan.PoolScope, reflect.TypeFor[spec.Node](): plan.PoolScope,
		reflect.TypeFor[spec.Guest](): plan.GuestScope,
	}
	keys := map[plan.Scope][]string{}
	var walk func(scope plan.Scope, path string, t reflect.Type)
	walk = func(scope plan.Scope, path string, t reflect.Type) {
		switch inner, opens := scopes[t]; {
		case opens && path != "":
			walk(inner, "", t)
		case t.Kind() == reflect.Pointer || t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Struct:
			walk(scope, path, t.Elem())
		case t.Kind() == reflect.Struct && t != reflect.TypeFor[spec.Credential]():
			for name, field := range spec.Fields(t) {
				walk(scope, strings.TrimPrefix(path+"."+name, "."), field.Type)
			}
		default:
			keys[scope] = append(keys[scope], path)
		}
	}
	walk(plan.SiteScope, "", reflect.TypeFor[spec.Site]())
	return keys
}

func covers(ruleKey, key string) bool { return strings.HasPrefix(key+".", ruleKey+".") }

func applies(r plan.Rule, scope plan.Scope) bool {
	return r.Scope == scope || r.Scope == plan.PoolScope && scope == plan.GuestScope
}

func TestEveryKeyHasARuleAndEveryRuleAKey(t *testing.T) {
	keys := configKeys()
	for scope, inScope := range keys {
		for _, key := range inScope {
			if !slices.ContainsFunc(plan.Rules, func(r plan.Rule) bool {
				return applies(r, scope) && slices.ContainsFunc(r.Keys, func(ruleKey string) bool { return covers(ruleKey, key) })
			}) {
				t.Errorf("no rule says what an edit of %s in %s does", key, scope)
			}
		}
	}
	for _, rule := range plan.Rules {
		for _, ruleKey := range rule.Keys {
			inScope := keys[rule.Scope]
			if applies(rule, plan.GuestScope) {
				inScope = slices.Concat(inScope, keys[plan.GuestScope])
			}
			if !slices.ContainsFunc(inScope, func(key string) bool { return covers(ruleKey, key) }) {
				t.Errorf("%s has no key %s", rule.Scope, ruleKey)
			}
		}
		if rule.Effect == plan.Refused && (rule.Note == "" || rule.Instead == "") {
			t.Errorf("the refusal of %v lacks its reason or its way round", rule.Keys)
		}
	}
}

func TestEveryKeyIsInTheConfigReference(t *testing.T) {
	var page []byte
	for _, name := range []string{"config", "addons", "guests", "dns-ipam"} {
		text, err := os.ReadFile("../../docs/" + name + ".md")
		if err != nil {
			t.Fatal(err)
		}
		page = append(page, text...)
	}
	for scope, keys := range configKeys() {
		for _, key := range keys {
			if last := key[strings.LastIndex(key, ".")+1:]; !strings.Contains(string(page), last+"`") {
				t.Errorf("the docs lack %s in %s", key, scope)
			}
		}
	}
}

func TestTheChangesPageIsCurrent(t *testing.T) {
	const path, marker = "../../docs/changes.md", "<!-- The rest is generated from internal/plan/rules.go by `make docs`. -->\n"
	titles := map[plan.Scope]string{
		plan.SiteScope: "Top-level keys", plan.HypervisorScope: "A hypervisor", plan.NetworkScope: "A network",
		plan.ClusterScope: "A cluster", plan.PoolScope: "A pool, a node or a guest", plan.GuestScope: "A guest", plan.DiskScope: "A data disk",
	}
	var table strings.Builder
	for i, rule := range plan.Rules {
		if i == 0 || plan.Rules[i-1].Scope != rule.Scope {
			fmt.Fprintf(&table, "\n### %s\n\n| Key | An edit | Notes |\n|---|---|---|\n", titles[rule.Scope])
		}
		effect, note := rule.Effect.String(), rule.Note
		if rule.Effect == plan.Refused {
			effect, note = "**is refused**", "Because "+rule.Note+". "+rule.Instead
		}
		fmt.Fprintf(&table, "| %s | %s | %s |\n", strings.TrimSpace("`"+strings.Join(rule.Keys, "`, `")+"` "+rule.Case), effect, strings.ReplaceAll(note, "<name>", "NAME"))
	}
	page, err := os.ReadFile(path)
	prose, current, found := strings.Cut(string(page), marker)
	switch {
	case err != nil || !found:
		t.Fatalf("%s lacks its marker: %v", path, err)
	case *update:
		if err := os.WriteFile(path, []byte(prose+marker+table.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	case current != table.String():
		t.Errorf("%s is stale: run `make docs`", path)
	}
}
