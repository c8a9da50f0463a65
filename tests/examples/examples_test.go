// Package examples_test holds every stack file that users are shown against `k3svm check` and the JSON Schema.
package examples_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/stackfile/stackfiletest"
	"github.com/k3svm/k3svm/schema"
)

const root = "../.."

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// read returns the checkout's files by path. Each pattern must match some.
func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range patterns {
		paths := must(filepath.Glob(filepath.Join(root, pattern)))
		if len(paths) == 0 {
			t.Fatalf("there is no %s", pattern)
		}
		for _, path := range paths {
			files[path] = string(must(os.ReadFile(path)))
		}
	}
	return files
}

var stackSchema = func() *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	must(0, compiler.AddResource("stack.schema.json", must(jsonschema.UnmarshalJSON(bytes.NewReader(schema.Stack)))))
	return compiler.MustCompile("stack.schema.json")
}()

func parse(text string) (file map[string]any) {
	must(0, yaml.Unmarshal([]byte(text), &file))
	return file
}

func validate(file map[string]any) error {
	return stackSchema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(file))))))
}

func check(t *testing.T, name, text string) {
	t.Helper()
	config, err := stackfile.Parse([]byte(text))
	if err == nil {
		_, err = plan.Load(config)
	}
	if err != nil || len(config) == 0 {
		t.Errorf("%s has %d keys, and fails the check: %v", name, len(config), err)
	}
	if err := validate(parse(text)); err != nil {
		t.Errorf("%s: %v", name, err)
	}
}

func TestEveryStackFilePasses(t *testing.T) {
	for path, text := range read(t, "Pulumi.*.yaml", "examples/stacks/*", "tests/testdata/*.yaml") {
		check(t, path, text)
	}
	for name, text := range stackfiletest.Same {
		check(t, name, text)
	}
}

func TestStackFilesPointToTheSchema(t *testing.T) {
	for path, text := range read(t, "Pulumi.*.yaml", "examples/stacks/*") {
		line, _, _ := strings.Cut(text, "\n")
		target, points := strings.CutPrefix(line, "# yaml-language-server: $schema=")
		if found, _ := os.ReadFile(filepath.Join(filepath.Dir(path), target)); !points || !bytes.Equal(found, schema.Stack) {
			t.Errorf("%s starts with %q", path, line)
		}
	}
}

// checkProgram reads each component of a Pulumi YAML program as a stack file.
func checkProgram(t *testing.T, name, text string) {
	t.Helper()
	for resourceName, resource := range parse(text)["resources"].(map[string]any) {
		declared := resource.(map[string]any)
		kind, isOurs := map[any]string{"k3svm:K3sCluster": "clusters", "k3svm:Guest": "guests"}[declared["type"]]
		if !isOurs {
			t.Fatalf("%s: %s has the type %s", name, resourceName, declared["type"])
		}
		own := declared["properties"].(map[string]any)
		config := map[string]any{kind: map[string]any{resourceName: own}}
		for _, key := range []string{"hypervisors", "networks", "ssh", "timeouts", "protect", "allowDelete"} {
			config[key] = own[key]
			delete(own, key)
		}
		file := regexp.MustCompile(`\$\{.*?\}`).ReplaceAll(must(yaml.Marshal(map[string]any{"config": config})), []byte("{secure: fed}"))
		check(t, name, string(file))
	}
}

func TestTheYAMLProgramPasses(t *testing.T) {
	for path, text := range read(t, "examples/yaml/Pulumi.yaml") {
		checkProgram(t, path, text)
	}
}

// A snippet is a stack file, a program, some of a stack's keys, or some of a cluster's.
func TestEverySnippetInTheDocsPasses(t *testing.T) {
	found := 0
	for path, page := range read(t, "README.md", "docs/*.md") {
		for i, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1) {
			found++
			name, text := fmt.Sprintf("snippet %d of %s", i+1, path), match[1]
			switch snippet := parse(text); {
			case snippet["resources"] != nil:
				checkProgram(t, name, text)
			case snippet["config"] != nil:
				check(t, name, text)
			default:
				if !strings.Contains(text, "site:") {
					snippet = map[string]any{"site:clusters": map[string]any{"some": snippet}}
				}
				if err := validate(map[string]any{"config": snippet}); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no snippet")
	}
}

func TestTheSchemaAgreesWithTheDecoder(t *testing.T) {
	const pool, token = "site:clusters: {a: {servers: %s}}", "site:hypervisors: {a: {proxmox: {token: %s}}}"
	for line, good := range map[string]bool{
		fmt.Sprintf(pool, `{count: "3", onBoot: "No", tags: one}`):           true,
		fmt.Sprintf(pool, `{commands: [ls, {run: id, env: {A: {env: B}}}]}`): true,
		fmt.Sprintf(pool, `{count: three}`):                                  false,
		fmt.Sprintf(pool, `{count: 2.5}`):                                    false,
		fmt.Sprintf(pool, `{onBoot: maybe}`):                                 false,
		fmt.Sprintf(pool, `{cpu: 2}`):                                        false,
		fmt.Sprintf(pool, `{memory: [4GiB]}`):                                false,
		fmt.Sprintf(pool, `{memory: {secure: abc}}`):                         false,
		fmt.Sprintf(pool, `{disks: [etcd]}`):                                 false,
		fmt.Sprintf(pool, `three`):                                           false,
		fmt.Sprintf(token, `{secure: abc}`):                                  true,
		fmt.Sprintf(token, `{env: TOKEN}`):                                   true,
		fmt.Sprintf(token, `{value: abc}`):                                   false,
		fmt.Sprintf(token, `{}`):                                             false,
		"site:clusters: {a: {cilium: {values: {b: [{secure: abc}]}}}}":       true,
		"site:hypervisors: {a: {libvirt: }}":                                 true,
		"site:cluster: {}":                                                   false,
		"cluster: {}":                                                        false,
		"sites:other: 1":                                                     true,
		"s:other: 1":                                                         true,
	} {
		text := "config:\n  " + line
		_, problems := spec.Decode(must(stackfile.Parse([]byte(text))))
		if err := validate(parse(text)); (err == nil) != good || (len(problems) == 0) != good {
			t.Errorf("%s: the schema says %v, and the decoder %v", line, err, problems)
		}
	}
}
