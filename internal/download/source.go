// Package download reads files from URLs and local paths, verifies them, and keeps a cache by checksum.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
)

const (
	// stallLimit ends a transfer that has stopped moving. A slow one may take as long as it needs.
	stallLimit = time.Minute
	attempts   = 3
	// maxDocument bounds the files that are read into memory: sums, indexes and manifests.
	maxDocument = 64 << 20
)

var client = &http.Client{CheckRedirect: func(req *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	if via[0].URL.Scheme == "https" && req.URL.Scheme != "https" && req.Context().Value(verifiedKey{}) == nil {
		return errors.New("the server redirects from HTTPS to plain HTTP")
	}
	return nil
}}

// verifiedKey marks a download whose checksum is known, and which so may come from any mirror.
type verifiedKey struct{}

type statusError struct {
	source string
	status int
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answers %d %s", e.source, e.status, http.StatusText(e.status))
}

func (e statusError) Is(target error) bool {
	return target == fs.ErrNotExist && e.status == http.StatusNotFound
}

// read hands a source's content to consume, with its size or -1, and starts again after a passing fault.
func read(ctx context.Context, source string, consume func(r io.Reader, size int64) error) error {
	if !plan.IsURL(source) {
		return readFile(source, consume)
	}
	for attempt := 1; ; attempt++ {
		err := readURL(ctx, source, consume)
		status, isStatus := errors.AsType[statusError](err)
		lasting := isStatus && status.status < http.StatusInternalServerError && status.status != http.StatusTooManyRequests
		if err == nil || lasting || attempt == attempts {
			return err
		}
		select {
		case <-time.After(time.Duration(attempt) * 500 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

func readFile(path string, consume func(io.Reader, int64) error) error {
	file, err := os.Open(localpath.Expand(path))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return consume(file, info.Size())
}

func readURL(ctx context.Context, source string, consume func(io.Reader, int64) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("%s sent nothing for %s", source, stallLimit)) })
	defer stall.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return statusError{source, resp.StatusCode}
	}
	return consume(io.TeeReader(resp.Body, watchdog{stall}), resp.ContentLength)
}

type watchdog struct{ *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.Reset(stallLimit)
	return len(p), nil
}

// Document returns a small file's content.
func Document(ctx context.Context, source string) ([]byte, error) {
	var content []byte
	err := read(ctx, source, func(r io.Reader, _ int64) (err error) {
		content, err = io.ReadAll(io.LimitReader(r, maxDocument+1))
		return err
	})
	if len(content) > maxDocument {
		return nil, fmt.Errorf("%s is larger than %d MiB", source, maxDocument>>20)
	}
	return content, err
}

// Head returns a file's first bytes, which shows that it is there.
func Head(ctx context.Context, source string) ([]byte, error) {
	var head []byte
	err := read(context.WithValue(ctx, verifiedKey{}, true), source, func(r io.Reader, _ int64) (err error) {
		head, err = io.ReadAll(io.LimitReader(r, 512))
		return err
	})
	return head, err
}
