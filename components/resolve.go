package components

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// SecretFrom feeds another resource's output into a secret field. The component's constructor waits for it.
func SecretFrom(input pulumi.StringInput) Credential { return Credential{From: output{input}} }

type output struct{ pulumi.StringInput }

func (output) IsLater() {}

// resolved is a plan with all that the program has read for it.
type resolved struct {
	plan plan.Plan
	// sources are the resources that its secrets came from.
	sources []pulumi.Resource
	// playbookSums tells an edited playbook, by path.
	playbookSums map[string]string
}

// resolve makes the plan, and reads into it the files, variables and outputs that machines need.
func resolve(ctx *pulumi.Context, args SiteArgs) (resolved, error) {
	r := reader{ctx: ctx}
	p, invalid := plan.Resolve(args.WithCredentials(r.credential))
	slices.SortFunc(r.Problems, func(a, b spec.Problem) int { return cmp.Compare(a.Path, b.Path) })
	r.authorizedKeys(&p.SSH)
	for _, cluster := range p.ClusterList() {
		r.registryCAs(cluster)
	}
	sums := map[string]string{}
	for i, playbook := range p.Ansible.Playbooks {
		var err error
		if sums[playbook], err = playbookSum(localpath.Expand(playbook)); err != nil {
			r.Add(spec.Root("ansible").Key("playbooks").Index(i), err.Error()+".", "Give the playbook's path from the project's folder.")
		}
	}
	return resolved{p, r.sources, sums}, invalid.Then(r.Problems).Err()
}

type reader struct {
	spec.Problems
	ctx     *pulumi.Context
	sources []pulumi.Resource
}

// credential leaves the variables of hypervisors, DNS and IPAM to the provider, so that they never enter the state.
func (r *reader) credential(at spec.Path, given Credential) Credential {
	if from, isOutput := given.From.(output); isOutput {
		result, err := internals.UnsafeAwaitOutput(r.ctx.Context(), from.ToStringOutput())
		r.sources = append(r.sources, result.Dependencies...)
		value, _ := result.Value.(string)
		if err != nil || result.Known && value == "" {
			r.Add(at, "the output that feeds this is empty, or has failed.", "Look at the resource that makes it.")
		}
		return Credential{Value: secret.Text(cmp.Or(value, spec.Unknown))}
	}
	forMachines := strings.HasPrefix(string(at), string(spec.Root("clusters"))) || strings.HasPrefix(string(at), string(spec.Root("guests")))
	if given.Env != "" && forMachines {
		if given.Value = secret.Text(os.Getenv(given.Env)); given.Value == "" {
			r.Add(at, fmt.Sprintf("the environment variable %s is unset or empty.", given.Env), "Export it before you run Pulumi.")
		}
	}
	return given
}

func (r *reader) authorizedKeys(login *plan.SSH) {
	at := spec.Root("ssh").Key("authorizedKeys")
	for _, path := range login.KeyFiles {
		text, err := os.ReadFile(localpath.Expand(path))
		if err != nil {
			r.Add(at, err.Error()+".", "Give the path of a .pub file, or the key itself.")
			continue
		}
		keys, err := plan.ParseAuthorizedKeys(string(text))
		if err != nil {
			r.Add(at, path+" can't be used.", "In that file, "+err.Error())
		}
		login.Keys = append(login.Keys, keys...)
	}
}

func (r *reader) registryCAs(cluster plan.Cluster) {
	for host, registry := range plan.Sorted(cluster.K3s.Registries) {
		if registry.CAFile == "" {
			continue
		}
		pem, err := os.ReadFile(localpath.Expand(registry.CAFile))
		// Line ends that differ from one checkout to the next must not restart the nodes.
		registry.CA = strings.ReplaceAll(strings.TrimPrefix(string(pem), "\ufeff"), "\r", "")
		if err == nil && (!x509.NewCertPool().AppendCertsFromPEM([]byte(registry.CA)) || strings.Contains(registry.CA, "PRIVATE KEY")) {
			err = fmt.Errorf("%s holds no certificate in PEM format, or holds a key too", registry.CAFile)
		}
		if err != nil {
			r.Add(cluster.Path().Key("k3s", "registries", host, "caFile"), err.Error()+".", "Give the path of the CA's certificate alone.")
		}
		cluster.K3s.Registries[host] = registry
	}
}
