// Package once shares work and locks, by key, among the resources that one provider process serves.
package once

import (
	"context"
	"sync"
)

// Locks is a set of mutexes by key. Its zero value is ready to use.
type Locks[K comparable] struct{ gates sync.Map }

// Lock waits for the key's mutex, or for the context to end.
func (l *Locks[K]) Lock(ctx context.Context, key K) (unlock func(), err error) {
	stored, _ := l.gates.LoadOrStore(key, make(chan struct{}, 1))
	gate := stored.(chan struct{})
	select {
	case gate <- struct{}{}:
		return func() { <-gate }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Results remembers what work returned, its error too, by key. Its zero value is ready to use.
type Results[K comparable, V any] struct{ works sync.Map }

// Get runs work for the first caller with this key. All others wait for it and get the same result.
func (r *Results[K, V]) Get(key K, work func() (V, error)) (V, error) {
	stored, _ := r.works.LoadOrStore(key, sync.OnceValues(work))
	return stored.(func() (V, error))()
}
