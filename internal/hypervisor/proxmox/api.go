package proxmox

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/progress"
)

const (
	callLimit = 2 * time.Minute
	// taskLimit allows for a large download or a full clone on slow disks.
	taskLimit = 2 * time.Hour
	// busyLimit is how long locks are waited out. A backup holds one for as long as it runs.
	busyLimit = 10 * time.Minute
	// mostDrops is how many lost connections one step gets past, and mostRefusals how many failures to connect at all.
	mostDrops    = 20
	mostRefusals = 3
)

// params are a call's parameters. Proxmox takes every value as text.
type params map[string]string

var busyText = regexp.MustCompile(`can't lock file|got lock request timeout|got timeout|is locked \(|detected modified configuration|checksum mismatch \(file change`)

// errAgain makes a step start over, because what it saw is about to change or has changed.
var errAgain = errors.New("it is still being worked on")

// patience decides whether to try again after each failure of one step.
type patience struct {
	start                     time.Time
	attempts, drops, refusals int
}

func (p *patience) allows(ctx context.Context, err error) bool {
	if p.attempts++; p.attempts == 1 {
		p.start = time.Now()
	}
	failure, isAnswer := pve.AsAPIError(err)
	_, isLost := errors.AsType[*url.Error](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	dial, isNetwork := errors.AsType[*net.OpError](err)
	_, exhausted := errors.AsType[exhaustedError](err)
	switch {
	case err == nil || ctx.Err() != nil || isUntrusted || exhausted:
		return false
	case isNetwork && dial.Op == "dial" || isAnswer && failure.StatusCode == pve.StatusNodeConnectFailed:
		if p.refusals++; p.refusals >= mostRefusals {
			return false
		}
	case isLost || errors.Is(err, io.ErrUnexpectedEOF) || isAnswer && failure.StatusCode > http.StatusNotImplemented:
		if p.drops++; p.drops >= mostDrops {
			return false
		}
	case errors.Is(err, errAgain) || busyText.MatchString(err.Error()):
		if time.Since(p.start) > busyLimit {
			return false
		}
		if time.Since(p.start) > 5*time.Second {
			progress.Status(ctx, "waiting for Proxmox: %v", err)
		}
	default:
		return false
	}
	pause := min(50*time.Millisecond<<min(p.attempts, 8), 3*time.Second)
	select {
	case <-time.After(pause/2 + rand.N(pause/2)):
		return true
	case <-ctx.Done():
		return false
	}
}

// exhaustedError is a failure that has had its retries.
type exhaustedError struct{ error }

func (e exhaustedError) Unwrap() error { return e.error }

// get repeats a read, which is always safe.
func get[T any](ctx context.Context, d *Driver, path string, query params) (T, error) {
	values := url.Values{}
	for name, value := range query {
		values.Set(name, value)
	}
	if len(values) > 0 {
		path += "?" + values.Encode()
	}
	for p := (patience{}); ; {
		var result T
		limited, cancel := context.WithTimeout(ctx, callLimit)
		err := d.client.Get(limited, path, &result)
		cancel()
		if err == nil {
			return result, nil
		} else if !p.allows(ctx, err) {
			return result, exhaustedError{err}
		}
	}
}

// step runs work again after a lock or a lost connection. No write is ever sent twice blindly:
// work looks at what exists each time, and the lost call may have taken effect.
func step[T any](ctx context.Context, d *Driver, doing string, work func() (T, error)) (T, error) {
	for p := (patience{}); ; {
		result, err := work()
		if err == nil {
			return result, nil
		}
		if p.allows(ctx, err) {
			continue
		}
		if what, fix := d.explain(err); fix != "" {
			return result, fmt.Errorf("%s on hypervisor %s: %s\n  %s", doing, d.host.Name, what, fix)
		}
		return result, fmt.Errorf("%s on hypervisor %s: %w", doing, d.host.Name, err)
	}
}

func (d *Driver) do(ctx context.Context, doing string, work func() error) error {
	_, err := step(ctx, d, doing, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

// send makes one write, and waits for its task if it starts one.
func (d *Driver) send(ctx context.Context, method, path string, body params) error {
	defer d.noteWrite()
	limited, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	var answer string
	var err error
	switch method {
	case http.MethodPost:
		err = d.client.Post(limited, path, body, &answer)
	case http.MethodPut:
		err = d.client.Put(limited, path, body, &answer)
	default:
		err = d.client.Delete(limited, path, &answer)
	}
	if err != nil {
		return err
	}
	return d.await(ctx, answer)
}

// await polls a task on the node that runs it. An answer that is no task's id has nothing to wait for.
func (d *Driver) await(ctx context.Context, upid string) error {
	const fields = 9
	parts := strings.SplitN(upid, ":", fields)
	if len(parts) < fields || parts[0] != "UPID" {
		return nil
	}
	node, kind := parts[1], parts[5]
	path := taskPath(node, upid)
	var status struct{ Status, ExitStatus string }
	var log taskLog
	started := time.Now()
	err := progress.Wait(ctx, "Proxmox's "+kind+" task", taskLimit, func(ctx context.Context) (err error) {
		if status, err = get[struct{ Status, ExitStatus string }](ctx, d, path+"/status", nil); err != nil {
			return progress.Final(err)
		}
		if status.Status == "stopped" {
			return nil
		}
		// A download or a clone logs how far it is.
		if time.Since(started) > 5*time.Second {
			_ = log.read(ctx, d, path)
		}
		return errors.New(cmp.Or(log.last(1), "it runs"))
	})
	if err != nil || status.ExitStatus == "OK" || strings.HasPrefix(status.ExitStatus, "WARNINGS") {
		return err
	}
	// Without a log, the error still has the task's status.
	_ = log.read(ctx, d, path)
	return fmt.Errorf("the %s task on %s failed: %s\nIts log ends:\n%s", kind, node, status.ExitStatus, log.last(15))
}

func taskPath(node, upid string) string {
	return fmt.Sprintf("/nodes/%s/tasks/%s", node, url.PathEscape(upid))
}

type taskLog []string

// read appends the lines that are new.
func (l *taskLog) read(ctx context.Context, d *Driver, path string) error {
	lines, err := get[[]struct{ T string }](ctx, d, path+"/log", params{"start": strconv.Itoa(len(*l)), "limit": "5000"})
	for _, line := range lines {
		// This is what Proxmox answers for a range with no lines.
		if line.T != "no content" {
			*l = append(*l, line.T)
		}
	}
	return err
}

func (l taskLog) last(n int) string { return strings.Join(l[max(0, len(l)-n):], "\n") }

// writing takes one of the host's few places for work on storage.
func (d *Driver) writing(ctx context.Context, work func() error) error {
	select {
	case d.writes <- struct{}{}:
		defer func() { <-d.writes }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// text is a value that Proxmox sends as a string or as a number, depending on its release.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		*t = text(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

func (t text) int() int64 {
	n, _ := strconv.ParseFloat(string(t), 64)
	return int64(n)
}
