package project

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
)

// NoKey among the SSH keys leaves the user's own out.
const NoKey = none

// usualKeys are OpenSSH's own names, best first.
var usualKeys = []string{"id_ed25519", "id_ed25519_sk", "id_ecdsa", "id_ecdsa_sk", "id_rsa"}

// publicKeys returns the keys themselves. A path would mean another key on a colleague's computer, and each `up` would swap them.
func publicKeys(given []string) (keys []string, _ error) {
	if slices.Contains(given, NoKey) {
		return nil, nil
	}
	if len(given) == 0 {
		for _, name := range usualKeys {
			if _, err := os.Stat(localpath.Expand("~/.ssh/" + name + ".pub")); err == nil {
				return publicKeys([]string{"~/.ssh/" + name + ".pub"})
			}
		}
	}
	for _, entry := range given {
		source := "--ssh-key"
		// An entry that is no path is never repeated: it may be a private key.
		if text, err := os.ReadFile(localpath.Expand(entry)); err == nil {
			source, entry = entry, string(text)
		} else if !strings.ContainsAny(entry, " \n") {
			return nil, fmt.Errorf("--ssh-key: %w", err)
		}
		lines, err := plan.ParseAuthorizedKeys(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		keys = append(keys, lines...)
	}
	return keys, nil
}
