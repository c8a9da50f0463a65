package scenario

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/tests/lab"
)

// Name is the name of every scenario's stack.
const Name = "test"

// Stack is a stack of the checkout's program, with its project, state and passphrase in a folder of its own.
type Stack struct {
	auto.Stack
	Config Config
	// Dir holds the project, the state and the files that are made from the outputs.
	Dir string
	// Env is what Pulumi and the CLI run with, beside the process's own.
	Env map[string]string
	// Log has all that Pulumi has printed.
	Log *Log
	out io.Writer
}

// Log is a buffer that several writers share.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// NewStack makes an empty stack in dir. Pulumi's output is copied to echo.
func NewStack(ctx context.Context, dir string, config Config, env map[string]string, echo io.Writer) (*Stack, error) {
	if os.Getenv(lab.EnvDir) == "" && !IsReal() {
		return nil, errors.New("scenarios run only inside the lab: use `make test` or `make e2e`")
	}
	s := &Stack{Config: config, Dir: dir, Log: &Log{}, Env: map[string]string{
		"PULUMI_BACKEND_URL": "file://" + filepath.Join(dir, "state"), "PULUMI_CONFIG_PASSPHRASE": rand.Text(),
	}}
	s.out = io.MultiWriter(s.Log, echo)
	maps.Copy(s.Env, env)
	project := Map{"name": "site", "runtime": "go", "main": Root(), "plugins": Map{"providers": []Map{
		{"name": "k3svm", "path": filepath.Join(Root(), "cmd", "pulumi-resource-k3svm")},
	}}}
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "state"), 0o700), writeYAML(filepath.Join(dir, "Pulumi.yaml"), project)); err != nil {
		return nil, err
	}
	var err error
	s.Stack, err = auto.NewStackLocalSource(ctx, Name, dir, auto.EnvVars(s.Env))
	return s, err
}

func writeYAML(path string, value any) error {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// File is the stack file.
func (s *Stack) File() string { return filepath.Join(s.Dir, "Pulumi."+Name+".yaml") }

// Save writes the config into the stack file, as an editor would, and takes up changes of Env.
func (s *Stack) Save() error {
	if err := s.Workspace().SetEnvVars(s.Env); err != nil {
		return err
	}
	file := Map{}
	text, err := os.ReadFile(s.File())
	if err == nil {
		err = yaml.Unmarshal(text, &file)
	}
	if err != nil {
		return err
	}
	config := Map{}
	for key, value := range s.Config {
		config["site:"+key] = value
	}
	file["config"] = config
	return writeYAML(s.File(), file)
}

// Changes counts a run's steps by kind, leaving out the resources that stayed the same.
type Changes map[string]int

func changesOf[K ~string](counts map[K]int) Changes {
	changes := Changes{}
	for kind, count := range counts {
		if kind != "same" && count > 0 {
			changes[string(kind)] = count
		}
	}
	return changes
}

// Up saves the config and runs `pulumi up --skip-preview`.
func (s *Stack) Up(ctx context.Context, opts ...optup.Option) (Changes, error) {
	if err := s.Save(); err != nil {
		return nil, err
	}
	result, err := s.Stack.Up(ctx, append(opts, optup.ProgressStreams(s.out), optup.ErrorProgressStreams(s.Log), optup.SuppressOutputs())...)
	if err != nil {
		return nil, err
	}
	return changesOf(*result.Summary.ResourceChanges), nil
}

// Preview saves the config and runs `pulumi preview`.
func (s *Stack) Preview(ctx context.Context, opts ...optpreview.Option) (Changes, error) {
	if err := s.Save(); err != nil {
		return nil, err
	}
	result, err := s.Stack.Preview(ctx, append(opts, optpreview.ProgressStreams(s.out), optpreview.ErrorProgressStreams(s.Log), optpreview.SuppressOutputs())...)
	return changesOf(result.ChangeSummary), err
}

// Refresh runs `pulumi refresh`.
func (s *Stack) Refresh(ctx context.Context) (Changes, error) {
	result, err := s.Stack.Refresh(ctx, optrefresh.ProgressStreams(s.out), optrefresh.ErrorProgressStreams(s.Log), optrefresh.SuppressOutputs())
	if err != nil {
		return nil, err
	}
	return changesOf(*result.Summary.ResourceChanges), nil
}

// Destroy runs `pulumi destroy --skip-preview`.
func (s *Stack) Destroy(ctx context.Context, opts ...optdestroy.Option) error {
	_, err := s.Stack.Destroy(ctx, append(opts, optdestroy.ProgressStreams(s.out), optdestroy.ErrorProgressStreams(s.Log), optdestroy.SuppressOutputs())...)
	return err
}

// StateFiles returns all that the backend has written: checkpoints, backups and history.
func (s *Stack) StateFiles() (string, error) {
	var all bytes.Buffer
	err := filepath.WalkDir(filepath.Join(s.Dir, "state"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	})
	return all.String(), err
}

// Outputs are the stack's outputs that scenarios use.
type Outputs struct {
	Nodes             map[string]string `json:"nodes"`
	NodeNames         []string          `json:"node_names"`
	Servers           []string          `json:"control_plane_names"`
	APIAddress        string            `json:"kube_api_lb_ip"`
	Kubeconfig        string            `json:"kubeconfig"`
	KubeconfigCommand string            `json:"kubeconfig_command"`
	Token             string            `json:"cluster_token"`
	PrivateKey        string            `json:"ssh_private_key"`
	KnownHosts        string            `json:"known_hosts"`
	Inventory         string            `json:"ansible_inventory"`
	InventoryYAML     string            `json:"ansible_inventory_yaml"`
	// All has every output, as JSON.
	All map[string]json.RawMessage `json:"-"`
}

// Connect reads the outputs, and writes the files that clients need.
func (s *Stack) Connect(ctx context.Context) (*Clients, error) {
	text, err := s.Run(ctx, "pulumi", "stack", "output", "--stack", Name, "--json", "--show-secrets")
	if err != nil {
		return nil, err
	}
	c := &Clients{dir: s.Dir}
	if err := errors.Join(json.Unmarshal([]byte(text), &c.Outputs), json.Unmarshal([]byte(text), &c.All)); err != nil {
		return nil, fmt.Errorf("reading the outputs: %w", err)
	}
	return c, c.writeFiles()
}
