// Package outage lets a test take a stand-in's HTTP server down, at once or in the middle of a run.
package outage

import (
	"net/http"
	"sync"
)

// Switch is up as its zero value.
type Switch struct {
	mu     sync.Mutex
	down   bool
	writes int
	// lastWrite is the count of writes at which the server goes down, or 0.
	lastWrite int
}

// SetDown makes the server drop every connection, or answer again.
func (s *Switch) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down, s.lastWrite = down, 0
}

// DownAfter makes the server carry out n more writes, and go down before it answers the last.
func (s *Switch) DownAfter(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastWrite = s.writes + n
}

// Writes counts the calls that asked for a change.
func (s *Switch) Writes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

// AbortIfDown drops the connection of the handler that calls it, if the server is down.
func (s *Switch) AbortIfDown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		panic(http.ErrAbortHandler)
	}
}

// CountWrite is for a handler that has made a change and not yet answered.
func (s *Switch) CountWrite() {
	s.mu.Lock()
	s.writes++
	s.down = s.down || s.writes == s.lastWrite
	s.mu.Unlock()
	s.AbortIfDown()
}
