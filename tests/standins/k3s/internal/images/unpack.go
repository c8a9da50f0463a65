package images

import (
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Decompress gives an archive's tar. Like k3s, it goes by the file's name alone.
func Decompress(name string, archive io.Reader) (io.ReadCloser, error) {
	endsIn := func(long, short string) bool {
		return strings.HasSuffix(name, long) || strings.HasSuffix(name, short)
	}
	switch {
	case strings.HasSuffix(name, ".tar"):
		return io.NopCloser(archive), nil
	case endsIn(".tar.gz", ".tgz"):
		return gzip.NewReader(archive)
	case endsIn(".tar.bz2", ".tbz"):
		return io.NopCloser(bzip2.NewReader(archive)), nil
	case endsIn(".tar.zst", ".tzst"):
		decoder, err := zstd.NewReader(archive)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return nil, errors.New("unhandled file type")
	}
}
