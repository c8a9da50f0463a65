package stackfile

import (
	"os"
	"path/filepath"
	"regexp"
)

var fileName = regexp.MustCompile(`^Pulumi\.(.+)\.ya?ml$`)

// List returns the paths of a folder's stack files, by stack name. A folder that can't be read has none.
func List(folder string) map[string]string {
	entries, _ := os.ReadDir(folder)
	files := map[string]string{}
	for _, entry := range entries {
		if match := fileName.FindStringSubmatch(entry.Name()); match != nil {
			files[match[1]] = filepath.Join(folder, entry.Name())
		}
	}
	return files
}
