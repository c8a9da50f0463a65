package progress

import (
	"context"
	"io"
	"time"
)

// Meter reports how far reading has come, and stops it when the context ends. total is -1 if unknown.
func Meter(ctx context.Context, doing string, total int64, r io.Reader) io.Reader {
	Status(ctx, "%s", doing)
	return &meter{ctx: ctx, doing: doing, total: total, source: r, shown: time.Now()}
}

type meter struct {
	ctx         context.Context
	doing       string
	source      io.Reader
	total, done int64
	shown       time.Time
}

func (m *meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.source.Read(p)
	m.done += int64(n)
	if time.Since(m.shown) >= 2*time.Second {
		m.shown = time.Now()
		if m.total > 0 {
			Status(m.ctx, "%s: %d%% of %d MiB", m.doing, 100*m.done/m.total, m.total>>20)
		} else {
			Status(m.ctx, "%s: %d MiB", m.doing, m.done>>20)
		}
	}
	return n, err
}
