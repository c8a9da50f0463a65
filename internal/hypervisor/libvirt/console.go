package libvirt

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const (
	consoleBytes = 16 << 10
	consoleLines = 25
)

// WatchConsole reads the serial console over a connection of its own, which is the only way to end the stream.
// A log file would be out of reach for a user who isn't root, or isn't on the host.
func (d *Driver) WatchConsole(ctx context.Context, name string) func() string {
	console := &tail{}
	conn, err := d.dial(ctx)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Disconnect() })
		go func() {
			if handle, err := conn.DomainLookupByName(name); err == nil {
				// This ends with an error when the connection closes, or when the user takes the console.
				_ = conn.DomainOpenConsole(handle, nil, console, 0)
			}
		}()
	}
	return func() string {
		if lines := console.lines(); lines != "" {
			return "The console's last lines:\n" + lines
		}
		return fmt.Sprintf("The console was silent. Look with `virsh -c %s console %s`.", d.host.Libvirt.URI, name)
	}
}

type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-consoleBytes):]
	return len(p), nil
}

var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?=!]*[A-Za-z]|[\x00-\x09\x0b-\x1f]`)

func (t *tail) lines() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := terminalCodes.ReplaceAllString(strings.ToValidUTF8(string(t.text), ""), "")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	return strings.Join(lines[max(0, len(lines)-consoleLines):], "\n")
}
