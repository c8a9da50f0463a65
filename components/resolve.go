package components

import (
	"fmt"
	"os"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// resolve makes the plan, and reads into it the key files and variables that machines need.
// A hypervisor's credential is left to the provider, so that it never enters the state.
func resolve(args SiteArgs) (plan.Plan, error) {
	p, problems := plan.Resolve(args)
	for _, path := range p.SSH.KeyFiles {
		at := spec.Root("ssh").Key("authorizedKeys")
		text, err := os.ReadFile(localpath.Expand(path))
		if err != nil {
			problems.Add(at, err.Error()+".", "Give the path of a .pub file, or the key itself.")
			continue
		}
		keys, err := plan.ParseAuthorizedKeys(string(text))
		if err != nil {
			problems.Add(at, path+" can't be used.", "In that file, "+err.Error())
		}
		p.SSH.Keys = append(p.SSH.Keys, keys...)
	}
	for _, cluster := range p.ClusterList() {
		if s3 := cluster.K3s.Snapshots.S3; s3 != nil {
			at := cluster.Path().Key("k3s", "snapshots", "s3")
			readCredential(&problems, at.Key("accessKey"), &s3.AccessKey)
			readCredential(&problems, at.Key("secretKey"), &s3.SecretKey)
		}
	}
	return p, problems.Err()
}

func readCredential(problems *spec.Problems, at spec.Path, credential *spec.Credential) {
	if credential.Env == "" {
		return
	}
	if credential.Value = secret.Text(os.Getenv(credential.Env)); credential.Value == "" {
		problems.Add(at, fmt.Sprintf("the environment variable %s is unset or empty.", credential.Env), "Export it before you run Pulumi.")
	}
}
