// Package contracts holds what k3svm renders against other projects' published interfaces.
// Those files are not ours to ship: the tests read them from ../shared/contracts beside the checkout.
package contracts

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

func readContract(t *testing.T, name string, into any) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "shared", "contracts", name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the contract %s is absent", name)
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func resolve(edit func(*spec.Cluster)) (plan.Plan, spec.Problems) {
	site := plantest.Site(0, 0)
	cluster := site.Clusters["a"]
	edit(&cluster)
	site.Clusters["a"] = cluster
	return plan.Resolve(site)
}

// fullCluster sets all that changes what is rendered.
func fullCluster(t *testing.T) plan.Cluster {
	t.Helper()
	p, problems := resolve(func(c *spec.Cluster) {
		c.Servers.Taints = []string{"CriticalAddonsOnly=true:NoExecute"}
		c.K3s.Config = map[string]any{"kubelet-arg": "max-pods=200", "etcd-expose-metrics": true, "disable": []any{"local-storage"}}
		c.K3s.Snapshots = spec.Snapshots{Schedule: "0 */6 * * *", Retention: new(9), S3: &spec.S3{
			Endpoint: "s3.example.net", Bucket: "etcd", Region: "here", Folder: "a", AccessKey: spec.Credential{Value: "id"}, SecretKey: spec.Credential{Value: "key"},
		}}
	})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return p.Clusters["a"]
}

type k3sFlag struct {
	Name, Type                                    string
	Server, Agent, Deprecated, MustMatchOnServers bool
}

func k3sFlags(t *testing.T) map[string]k3sFlag {
	var contract struct{ Flags []k3sFlag }
	readContract(t, "k3s-flags.json", &contract)
	flags := map[string]k3sFlag{}
	for _, flag := range contract.Flags {
		flags[flag.Name] = flag
	}
	return flags
}

func TestK3sKnowsEveryKeyThatWeRender(t *testing.T) {
	flags, cluster := k3sFlags(t), fullCluster(t)
	shared := map[string]any{}
	for _, node := range cluster.NodeList() {
		files := []secret.Text{k3s.Config(cluster, node, k3s.Learned{Token: "K10a::server:b", AgentToken: "K10a::node:c"}), k3s.Joining(node.Address(), node.Taints)}
		if node.Role == plan.Server {
			files = append(files, k3s.Founding())
		}
		config := map[string]any{}
		for _, file := range files {
			if err := yaml.Unmarshal([]byte(file), config); err != nil {
				t.Fatal(err)
			}
		}
		for key, value := range config {
			flag := flags[key]
			text, isText := value.(string)
			_, isBool := value.(bool)
			_, isList := value.([]any)
			_, notNumber := strconv.Atoi(text)
			fits := map[string]bool{"string": isText, "bool": isBool, "stringSlice": isText || isList, "int": notNumber == nil}[flag.Type]
			if takes := node.Role == plan.Server && flag.Server || node.Role == plan.Agent && flag.Agent; !takes || !fits || flag.Deprecated {
				t.Errorf("k3s %s doesn't take %s: %v (%+v)", node.Role, key, value, flag)
			}
			if earlier, seen := shared[key]; flag.MustMatchOnServers && node.Role == plan.Server {
				if shared[key] = value; seen && earlier != value {
					t.Errorf("the servers differ in %s", key)
				}
			}
		}
	}
	if len(shared) < 6 {
		t.Errorf("only %v were compared among the servers", shared)
	}
}

func TestEveryK3sFlagPassesThroughRightly(t *testing.T) {
	unchanged, _ := resolve(func(*spec.Cluster) {})
	for name, flag := range k3sFlags(t) {
		p, problems := resolve(func(c *spec.Cluster) { c.K3s.Config = map[string]any{name: "x"} })
		if len(problems) > 0 {
			continue
		}
		if _, reachesAgents := p.Clusters["a"].K3s.ConfigFor(plan.Agent)[name]; reachesAgents != flag.Agent {
			t.Errorf("%s reaches agents: %t", name, reachesAgents)
		}
		if refused := len(plan.Compare(unchanged, p).Refusals) > 0; refused != flag.MustMatchOnServers {
			t.Errorf("a later edit of %s is refused: %t", name, refused)
		}
	}
}

type schemaNode struct{ Properties map[string]schemaNode }

// unknownKeys finds misspelt keys, which the schema itself accepts.
func unknownKeys(path string, values map[string]any, schema schemaNode) (unknown []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		child, known := schema.Properties[key]
		if block, isBlock := values[key].(map[string]any); !known {
			unknown = append(unknown, path+key)
		} else if isBlock {
			unknown = append(unknown, unknownKeys(path+key+".", block, child)...)
		}
	}
	return unknown
}

func TestCiliumKnowsEveryValueThatWeSet(t *testing.T) {
	var keys schemaNode
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(readContract(t, "cilium-1.20.0-values.schema.json", &keys)))
	compiler := jsonschema.NewCompiler()
	if err = errors.Join(err, compiler.AddResource("values.json", document)); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("values.json")
	check := func(cluster plan.Cluster) error {
		values := addons.CiliumValues(cluster)
		if unknown := unknownKeys("", values, keys); len(unknown) > 0 {
			return errors.New("the chart has no " + strings.Join(unknown, ", "))
		}
		return schema.Validate(values)
	}
	cluster := fullCluster(t)
	if err := check(cluster); err != nil {
		t.Error(err)
	}
	for _, wrong := range []map[string]any{{"hubble": map[string]any{"relais": true}}, {"operator": map[string]any{"replicas": "two"}}} {
		if cluster.Cilium.Values = wrong; check(cluster) == nil {
			t.Errorf("the check accepts %v", wrong)
		}
	}
}
