// Package localpath reads the paths that a stack file names. Relative ones start at the project's
// folder, where Pulumi runs both the program and the provider.
package localpath

import (
	"os"
	"path/filepath"
	"strings"
)

// Expand replaces a leading ~/ with the user's home, as a shell would.
func Expand(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !inHome || err != nil {
		return path
	}
	return filepath.Join(home, rest)
}
