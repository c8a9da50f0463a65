// Package technitium stands in for the zone API of Technitium DNS Server 15, with its side effects. It answers no DNS query.
package technitium

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/k3svm/k3svm/tests/standins/outage"
)

// Record is a record as a test sees it. Name is the full name.
type Record struct {
	Name, Type, Value string
	TTL, Priority     int
	Comments          string
	Disabled          bool
}

type zone struct {
	name, kind string
	records    []Record
}

// Server is a running stand-in. It is stopped when the test ends.
type Server struct {
	outage.Switch
	// URL is the value for endpoint.
	URL string

	mu    sync.Mutex
	token string
	zones map[string]*zone
}

// Token is the API token that a new server accepts.
const Token = "5e1f0c0ffee0technitium0stand0in0token"

// Start serves plain HTTP on a free port of loopback.
func Start(t testing.TB) *Server {
	s := &Server{token: Token, zones: map[string]*zone{}}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

func (s *Server) locked() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// SetToken revokes the token and accepts another.
func (s *Server) SetToken(token string) {
	defer s.locked()()
	s.token = token
}

// AddZone makes a zone by hand, of a type such as Primary, Forwarder or Secondary.
func (s *Server) AddZone(name, kind string) {
	defer s.locked()()
	s.zones[name] = newZone(name, kind)
}

// DeleteZone deletes a zone by hand.
func (s *Server) DeleteZone(name string) {
	defer s.locked()()
	delete(s.zones, name)
}

// Add adds a record by hand to the nearest zone, as the API would. Its TTL defaults to 3600.
func (s *Server) Add(record Record) error {
	defer s.locked()()
	z, err := s.nearest(record.Name)
	if err != nil {
		return err
	}
	record.TTL = cmp.Or(record.TTL, defaultTTL)
	return z.add(record, false)
}

// Delete deletes the records of a name and type by hand, and nothing else.
func (s *Server) Delete(name, recordType string) {
	defer s.locked()()
	for _, z := range s.zones {
		z.take(Record{Name: name, Type: recordType}.sameSet)
	}
}

// Alter edits the records of a name and type by hand.
func (s *Server) Alter(name, recordType string, edit func(*Record)) {
	defer s.locked()()
	for _, z := range s.zones {
		for i, record := range z.records {
			if record.Name == name && record.Type == recordType {
				edit(&z.records[i])
			}
		}
	}
}

// Zones maps each zone's name to its type.
func (s *Server) Zones() map[string]string {
	defer s.locked()()
	kinds := map[string]string{}
	for name, z := range s.zones {
		kinds[name] = z.kind
	}
	return kinds
}

// Records lists the records of all zones in order, those that come with a zone included.
func (s *Server) Records() (records []Record) {
	defer s.locked()()
	for _, z := range s.zones {
		records = append(records, z.records...)
	}
	slices.SortFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Priority, b.Priority))
	})
	return records
}

// Lookup returns the sorted values of the enabled records of exactly that name and type, in the zone that answers for it.
func (s *Server) Lookup(name, recordType string) (values []string) {
	defer s.locked()()
	if z, err := s.nearest(name); err == nil {
		for _, record := range z.records {
			if record.Name == name && record.Type == recordType && !record.Disabled {
				values = append(values, record.Value)
			}
		}
	}
	slices.Sort(values)
	return values
}

type object = map[string]any

// ServeHTTP lets a test serve the stand-in at an address of its own too, or with TLS.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer s.locked()()
	s.AbortIfDown()
	path := strings.TrimPrefix(r.URL.Path, "/api/zones/")
	call, known := calls[path]
	if !known || r.ParseForm() != nil {
		http.NotFound(w, r)
		return
	}
	answer := object{"status": "invalid-token", "errorMessage": "Invalid token or session expired."}
	if cmp.Or(r.Form.Get("token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) == s.token {
		response, err := call(s, form{r.Form})
		if answer = (object{"status": "ok", "response": response}); err != nil {
			answer = object{"status": "error", "errorMessage": err.Error()}
		}
		if path != "list" && path != "records/get" {
			s.CountWrite()
		}
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) listZones(form) (object, error) {
	zones := []object{{"name": "127.in-addr.arpa", "type": "Primary", "internal": true}, {"name": "localhost", "type": "Primary", "internal": true}}
	for _, name := range slices.Sorted(maps.Keys(s.zones)) {
		zones = append(zones, s.zones[name].info())
	}
	return object{"zones": zones}, nil
}
