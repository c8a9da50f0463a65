// Package stackfile reads a stack file with Pulumi's own loader, so that it yields the very values
// that Pulumi hands to the program. It needs no passphrase: each secret reads as spec.Encrypted.
package stackfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/k3svm/k3svm/internal/spec"
)

// MaxSize is the largest stack file that is read.
const MaxSize = 2 << 20

// pastedSpace finds a non-breaking space in an indent or after a key, as text from a web page has them.
var pastedSpace = regexp.MustCompile(`(?m)^[ -]*([\w:.]+:)?\x{00a0}`)

var fence = regexp.MustCompile("(?m)^```")

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// Read returns a stack file's config values by key.
func Read(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	values, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

// Parse returns the config values of a stack file's text. It refuses a text that Pulumi would misread.
func Parse(text []byte) (map[string]string, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if at := pastedSpace.FindIndex(text); at != nil {
		return nil, fmt.Errorf("line %d has a non-breaking space, which YAML takes for a letter.\n  Type an ordinary space there", lineAt(text, at[1]))
	}
	stack, err := workspace.LoadProjectStackBytes(nil, &workspace.Project{Name: spec.Namespace}, text, "", encoding.YAML)
	if at := fence.FindIndex(text); err != nil && at != nil {
		return nil, fmt.Errorf("line %d is a Markdown fence, which is no part of the file.\n  Remove the lines that start with ```", lineAt(text, at[1]))
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n  Pulumi can't read this as a stack file. Check the indentation, which takes spaces and no tabs, and quote values that hold a colon", err)
	}
	if err := misread(text).Err(); err != nil {
		return nil, err
	}
	decrypted, err := stack.Config.Decrypt(config.NewBlindingDecrypter())
	values := make(map[string]string, len(decrypted))
	for key, value := range decrypted {
		values[key.String()] = value
	}
	return values, err
}
