package plan

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/spec"
)

// engines gives each a chart version that never changes, so that a new k3svm upgrades no cluster by itself.
var engines = map[string]struct {
	ref                        ReleaseRef
	chart, repository, version string
}{
	Flux:   {FluxRelease, "flux2", "https://fluxcd-community.github.io/helm-charts", "2.18.3"},
	ArgoCD: {ArgoCDRelease, "argo-cd", "https://argoproj.github.io/argo-helm", "10.1.1"},
}

var (
	parseEngine = matching(`^(?i)(flux|argocd)$`, "a GitOps engine", "Write flux or argocd.")
	parseBranch = matching(`^[^\s~^:?*\[\\-][^\s~^:?*\[\\]*$`, "the name of a branch", "Write it as `git branch` shows it, such as main.")
	// scpLike is Git's short form for SSH, which Flux doesn't take.
	scpLike = regexp.MustCompile(`^([\w.-]+@[\w.-]+):/?(.+)$`)
)

func (r *resolver) resolveGitOps(at spec.Path, given spec.GitOps) *GitOps {
	g := &GitOps{Engine: strings.ToLower(require(r, at.Key("engine"), given.Engine, Flux, parseEngine)), OwnsCilium: given.OwnsCilium, Repositories: map[string]Repository{}}
	if engine, known := engines[g.Engine]; known {
		given.Version = cmp.Or(given.Version, engine.version)
		g.Release = r.resolveRelease(at, engine.ref, engine.chart, engine.repository, engine.version, given.Release)
		r.checkManagedValues(at.Key("values"), given.Values, managedGitOpsValues)
	}
	hasRoot := !reflect.ValueOf(given.Repository).IsZero()
	if hasRoot {
		g.Repositories[RootRepository] = r.resolveRepository(at, given.Repository)
	}
	for name, repository := range Sorted(given.Repositories) {
		named := at.Key("repositories", name)
		if require(r, named, name, "apps", parseReleaseName) == RootRepository && hasRoot {
			r.Add(named, "the repository that gitops.url gives has this name.", "Choose another.")
		}
		g.Repositories[name] = r.resolveRepository(named, repository)
	}
	return g
}

func (r *resolver) resolveRepository(at spec.Path, given spec.Repository) Repository {
	repository := Repository{
		URL:    require(r, at.Key("url"), given.URL, "https://git.example.net/ops/cluster.git", parseGitURL),
		Branch: parse(r, at.Key("branch"), cmp.Or(given.Branch, "main"), parseBranch),
		Path:   path.Clean(strings.TrimLeft(given.Path, "/")), Prune: given.Prune,
	}
	if within(repository.Path, "..") {
		r.Add(at.Key("path"), given.Path+" leaves the repository.", "Write a folder inside it, such as clusters/prod.")
	}
	refuse := func(key string, isSet bool, what, fix string) {
		if isSet && repository.URL != "" {
			r.Add(at.Key(key), what, fix)
		}
	}
	if !strings.HasPrefix(repository.URL, "ssh:") {
		refuse("sshKey", given.SSHKey.IsSet() || len(given.KnownHosts) > 0, "sshKey and knownHosts are for SSH, and the url is not.", "Write the url as ssh://git@host/path, or remove them.")
		refuse("url", given.Password.IsSet() && strings.HasPrefix(repository.URL, "http:"), "the password would be sent in the clear.", "Write https://.")
		if given.Username != "" || given.Password.IsSet() {
			repository.Username, repository.Password = cmp.Or(given.Username, "git"), r.requireCredential(at.Key("password"), given.Password)
		}
		return repository
	}
	refuse("password", given.Username != "" || given.Password.IsSet(), "username and password are for HTTPS, and the url is SSH.", "Give sshKey instead.")
	repository.SSHKey = r.requireCredential(at.Key("sshKey"), given.SSHKey)
	if _, err := ssh.ParseRawPrivateKey([]byte(repository.SSHKey)); err != nil && given.SSHKey.IsRead() {
		r.Add(at.Key("sshKey"), "this is not an SSH private key without a passphrase.", "Give the key file's whole content, not its path.")
	}
	repository.KnownHosts = r.resolveKnownHosts(at.Key("knownHosts"), repository.URL, given.KnownHosts)
	return repository
}

func parseGitURL(text string) (string, error) {
	if !IsURL(text) {
		text = scpLike.ReplaceAllString(text, "ssh://$1/$2")
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || !slices.Contains([]string{"https", "http", "ssh"}, u.Scheme) {
		return "", mistake{"this is not the URL of a Git repository.", "Write https://host/path or ssh://git@host/path."}
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.User != nil && u.Scheme != "ssh" {
		return "", mistake{"this URL holds a login, which would show in the state.", "Give username and password instead."}
	}
	return text, nil
}

// resolveKnownHosts insists on a key for the URL's host. A hashed name can't be told, and is taken on trust.
func (r *resolver) resolveKnownHosts(at spec.Path, repository string, given []string) (lines []string) {
	u, _ := url.Parse(repository)
	host, scan := u.Hostname(), "ssh-keyscan "+u.Hostname()
	if port := u.Port(); port != "" && port != "22" {
		host, scan = "["+host+"]:"+port, "ssh-keyscan -p "+port+" "+host
	}
	fix := fmt.Sprintf("Give the lines that `%s` prints, once you have checked them.", scan)
	pinned := false
	for line := range strings.Lines(strings.Join(given, "\n")) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		_, names, _, _, _, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil {
			r.Add(at, fmt.Sprintf("entry %d is not a line of a known_hosts file.", len(lines)+1), fix)
			return nil
		}
		pinned = pinned || slices.ContainsFunc(names, func(name string) bool { return name == host || strings.ContainsAny(name, "|*") })
		lines = append(lines, line)
	}
	if !pinned {
		r.Add(at, fmt.Sprintf("no host key of %s is pinned.", host), fix)
	}
	return lines
}
