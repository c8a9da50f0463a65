package progress_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/k3svm/k3svm/internal/progress"
)

func listen(ctx context.Context) (context.Context, *[]string) {
	var mu sync.Mutex
	var heard []string
	return progress.With(ctx, func(_ progress.Level, message string) {
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, message)
	}), &heard
}

func TestAWaitHasANameALimitAndItsLastFinding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, heard := listen(t.Context())
		start := time.Now()
		err := progress.Wait(ctx, "SSH", time.Minute, func(ctx context.Context) error {
			if time.Since(start) > 50*time.Second {
				<-ctx.Done()
				return ctx.Err()
			}
			return errors.New("refused")
		})
		if want := []string{"waiting for SSH", "waiting for SSH: refused"}; !slices.Equal(*heard, want) || err.Error() != "gave up after 1m0s of waiting for SSH: refused" {
			t.Errorf("it said %q, and ended with %v", *heard, err)
		}
		if err := progress.Wait(ctx, "k3s", time.Hour, func(context.Context) error { return progress.Final(io.EOF) }); !errors.Is(err, io.EOF) || time.Since(start) > time.Minute {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMeterShowsHowFarItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, heard := listen(t.Context())
		meter := progress.Meter(ctx, "downloading", 4, iotest.OneByteReader(strings.NewReader("abcd")))
		time.Sleep(3 * time.Second)
		if read, _ := io.ReadAll(meter); string(read) != "abcd" || !slices.Equal(*heard, []string{"downloading", "downloading: 25% of 0 MiB"}) {
			t.Errorf("it read %q and said %q", read, *heard)
		}
	})
}
