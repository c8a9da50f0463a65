// Package libvirt drives QEMU through a libvirt daemon, with no cgo and no helper programs.
package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
)

const (
	connectLimit = 30 * time.Second
	callLimit    = 5 * time.Minute
	// uploadLimit allows for a large image over a slow link.
	uploadLimit = 2 * time.Hour
)

// Driver is one libvirt host, as one stack sees it.
type Driver struct {
	host  plan.Hypervisor
	owner string

	mu   sync.Mutex
	conn *virt.Libvirt
}

// storageLocks orders the changes to each host's storage: libvirt refuses to refresh a pool while it
// builds a volume, and a base image must not go while an overlay is being laid on it.
var storageLocks once.Locks[string]

// New returns a driver that connects when it is first used.
func New(host plan.Hypervisor, owner string) *Driver { return &Driver{host: host, owner: owner} }

// bounded gives a context and a limit to the library's calls, which take neither.
func bounded[T any](ctx context.Context, limit time.Duration, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s", limit))
	defer cancel()
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var zero T
		return zero, context.Cause(ctx)
	}
}

func (d *Driver) dial(ctx context.Context) (*virt.Libvirt, error) {
	uri, err := url.Parse(d.host.Libvirt.URI)
	if err != nil {
		return nil, err
	}
	return bounded(ctx, connectLimit, func() (*virt.Libvirt, error) { return virt.ConnectToURI(uri) })
}

func (d *Driver) connection(ctx context.Context) (*virt.Libvirt, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conn != nil && d.conn.IsConnected() {
		return d.conn, nil
	}
	conn, err := d.dial(ctx)
	if err == nil {
		d.conn = conn
	}
	return conn, err
}

// session is a connection and the stack that uses it.
type session struct {
	*virt.Libvirt
	owner string
}

func query[T any](ctx context.Context, d *Driver, limit time.Duration, doing string, work func(session) (T, error)) (T, error) {
	conn, err := d.connection(ctx)
	var value T
	if err == nil {
		value, err = bounded(ctx, limit, func() (T, error) { return work(session{conn, d.owner}) })
	}
	if err != nil {
		return value, fmt.Errorf("%s on %s: %w", doing, d.host.Libvirt.URI, err)
	}
	return value, nil
}

func (d *Driver) do(ctx context.Context, doing string, work func(session) error) error {
	_, err := query(ctx, d, callLimit, doing, func(s session) (struct{}, error) { return struct{}{}, work(s) })
	return err
}

func (d *Driver) changeStorage(ctx context.Context, doing string, work func(session) error) error {
	unlock, err := storageLocks.Lock(ctx, d.host.Libvirt.URI)
	if err != nil {
		return err
	}
	defer unlock()
	_, err = query(ctx, d, uploadLimit, doing, func(s session) (struct{}, error) { return struct{}{}, work(s) })
	return err
}

func isCode(err error, code virt.ErrorNumber) bool {
	failure, ok := errors.AsType[virt.Error](err)
	return ok && failure.Code == uint32(code)
}

// mark is what k3svm writes into the metadata of a domain or network.
type mark struct {
	XMLName xml.Name `xml:"urn:k3svm stack"`
	Owner   string   `xml:"owner,attr"`
}

func (m mark) String() string {
	// A struct of strings always encodes.
	text, _ := xml.Marshal(m)
	return string(text)
}

// readMark finds our element among those that other tools keep in the same metadata.
func readMark(metadata string) mark {
	var all struct{ Mark mark }
	// Metadata that doesn't parse holds no mark of ours.
	_ = xml.Unmarshal([]byte("<metadata>"+metadata+"</metadata>"), &all)
	return all.Mark
}
