package download

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
)

// File is a source with the checksum that it must have.
type File struct {
	Source   string
	Checksum plan.Checksum
}

// Name is the file's own name.
func (f File) Name() string {
	_, name := split(f.Source)
	return name
}

func split(source string) (folder, name string) {
	if plan.IsURL(source) {
		source, _, _ = strings.Cut(source, "?")
	}
	slash := strings.LastIndex(source, "/")
	folder, name = source[:slash+1], source[slash+1:]
	if unescaped, err := url.PathUnescape(name); err == nil && plan.IsURL(source) {
		name = unescaped
	}
	return folder, name
}

// resolved makes all machines of one run use the same file, even if the publisher replaces it meanwhile.
var resolved once.Results[string, plan.Checksum]

// Image finds an image's checksum: the given one, or the one in the publisher's sums file beside it.
// A local file with no sums file beside it is taken as it is.
func Image(ctx context.Context, image plan.Image) (File, error) {
	if image.Checksum != "" {
		return File{image.Source, image.Checksum}, nil
	}
	file, err := Listed(ctx, image.Source, "SHA512SUMS", "SHA256SUMS")
	if errors.Is(err, errUnlisted) && !plan.IsURL(image.Source) {
		file.Checksum, err = resolved.Get("content of "+image.Source, func() (sum plan.Checksum, err error) {
			err = readFile(image.Source, func(r io.Reader, _ int64) error {
				sum, err = checksumOf(r, "sha256")
				return err
			})
			return sum, err
		})
	}
	return file, err
}

var errUnlisted = errors.New("no checksum is published")

// Listed finds a file's checksum in the first of the sums files beside it that lists it.
func Listed(ctx context.Context, source string, sumsFiles ...string) (File, error) {
	sum, err := resolved.Get(source, func() (plan.Checksum, error) {
		folder, name := split(source)
		for _, sumsFile := range sumsFiles {
			sums, err := Document(ctx, folder+sumsFile)
			// Object stores answer 403 for a file that isn't there.
			if status, _ := errors.AsType[statusError](err); errors.Is(err, fs.ErrNotExist) || status.status == 403 {
				continue
			} else if err != nil {
				return "", err
			}
			if sum, found := findSum(string(sums), name); found {
				return sum, nil
			}
		}
		return "", fmt.Errorf("%w for %s: found no %s beside it that lists it", errUnlisted, source, strings.Join(sumsFiles, " or "))
	})
	return File{source, sum}, err
}

// WithOwnSum finds a file's checksum in the .sha256 file beside it, which holds the digest alone or first.
func WithOwnSum(ctx context.Context, source string) (File, error) {
	sum, err := resolved.Get(source, func() (plan.Checksum, error) {
		text, err := Document(ctx, source+".sha256")
		if err != nil {
			return "", err
		}
		digest, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
		sum, err := plan.ParseChecksum(digest)
		if err != nil {
			return "", fmt.Errorf("%s.sha256 holds no checksum", source)
		}
		return sum, nil
	})
	return File{source, sum}, err
}

// findSum reads the output of sha256sum and sha512sum, in text or binary mode.
func findSum(sums, name string) (plan.Checksum, bool) {
	for line := range strings.Lines(sums) {
		digest, listed, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.TrimPrefix(strings.TrimLeft(listed, " *"), "./") == name {
			sum, err := plan.ParseChecksum(digest)
			return sum, err == nil
		}
	}
	return "", false
}

func checksumOf(r io.Reader, algorithm string) (plan.Checksum, error) {
	hash := sha256.New()
	if algorithm == "sha512" {
		hash = sha512.New()
	}
	_, err := io.Copy(hash, r)
	return plan.Checksum(algorithm + ":" + hex.EncodeToString(hash.Sum(nil))), err
}

// Verify reads content to its end, and fails unless it has the file's checksum.
func (f File) Verify(content io.Reader) error {
	algorithm, _ := f.Checksum.Split()
	actual, err := checksumOf(content, algorithm)
	if err == nil && actual != f.Checksum {
		return fmt.Errorf("%s has checksum %s, not %s: it is damaged, or has been replaced", f.Source, actual, f.Checksum)
	}
	return err
}
