package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/spec"
)

var parseUser = matching(`^[a-z_][a-z0-9_-]{0,31}$`, "a Linux user name", "Use a-z, 0-9, hyphens and underscores, and start with a letter.")

// systemUsers exist in every supported image, with a home or shell that allows no login.
var systemUsers = []string{"root", "daemon", "bin", "sys", "sync", "games", "man", "lp", "mail", "news", "uucp", "proxy", "www-data", "backup", "list", "irc", "nobody", "sshd"}

func (r *resolver) resolveSSH() {
	path, given := spec.Root("ssh"), r.site.SSH
	login := SSH{User: parse(r, path.Key("user"), cmp.Or(given.User, "k3s"), parseUser), PrivateKeyPath: given.PrivateKeyPath}
	if slices.Contains(systemUsers, login.User) {
		r.Add(path.Key("user"), login.User+" is a system account.", "Choose another name, such as k3s. That user gets sudo.")
	}
	if strings.ContainsAny(given.PrivateKeyPath, "\r\n") {
		r.Add(path.Key("privateKeyPath"), "this has several lines, so it is no path.", "Give the key file's path, never the key.")
		login.PrivateKeyPath = ""
	}
	for i, entry := range given.AuthorizedKeys {
		if namesFile(entry) {
			login.KeyFiles = append(login.KeyFiles, entry)
			continue
		}
		login.Keys = append(login.Keys, require(r, path.Key("authorizedKeys").Index(i), entry, "~/.ssh/id_ed25519.pub", ParseAuthorizedKeys)...)
	}
	r.plan.SSH = login
}

// namesFile tells a path from a key, which always has a space after its type.
func namesFile(entry string) bool {
	if strings.Contains(entry, "\n") {
		return false
	}
	if !strings.ContainsAny(entry, " \t") {
		return entry != "" && !strings.HasPrefix(entry, "AAAA")
	}
	return strings.ContainsAny(entry[:1], "~/.")
}

// ParseAuthorizedKeys returns the key lines of text in authorized_keys format.
// Its errors never repeat the text, which may be a private key.
func ParseAuthorizedKeys(text string) ([]string, error) {
	if strings.Contains(text, "PRIVATE KEY") {
		return nil, mistake{"this is a private key.", "Give the public one: the file that ends in .pub."}
	}
	const fix = "Give a whole line such as `ssh-ed25519 AAAA... comment`, or the path of a .pub file."
	var keys []string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			return nil, mistake{fmt.Sprintf("line %d is not an SSH public key, or is cut short.", i+1), fix}
		}
		keys = append(keys, line)
	}
	if len(keys) == 0 {
		return nil, mistake{"this holds no SSH public key.", fix}
	}
	return keys, nil
}
