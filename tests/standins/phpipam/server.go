// Package phpipam stands in for the API of phpIPAM 1.8: its logins, sections, subnets and addresses.
package phpipam

import (
	"cmp"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/k3svm/k3svm/tests/standins/outage"
)

// The apps and credentials that a server has.
const (
	// App takes Token, its app code.
	App   = "pulumi"
	Token = "phpipam-stand-in-app-code"
	// LoginApp takes Username and Password.
	LoginApp = "login"
	Username = "pulumi"
	Password = "phpipam-stand-in-password"
)

// Customers is the id of the first section. As in a new installation, the second is named IPv6.
const Customers = 1

// Dialect is how a server's version and its PHP answer.
type Dialect int

const (
	// Current sends fetched ids as numbers and created ones as strings, and 404 for an empty search.
	Current Dialect = iota
	// StringIDs sends all ids as strings, as PHP does before 8.1.
	StringIDs
	// Version14 does so too, and answers an empty search with a failure under HTTP 200.
	Version14
)

// Subnet is a subnet as a test sees it.
type Subnet struct {
	ID, Section, Master int
	CIDR                netip.Prefix
	Description         string
}

// Address is an address as a test sees it.
type Address struct {
	ID, Subnet, Tag       int
	IP                    netip.Addr
	Hostname, Description string
}

// Server is a running stand-in. It is stopped when the test ends.
type Server struct {
	outage.Switch
	// URL and CAFile are the values for endpoint and caFile.
	URL, CAFile string

	mu                           sync.Mutex
	dialect                      Dialect
	code, session                string
	sections                     []string
	subnets                      []Subnet
	addresses                    []Address
	lastID, logins, failedLogins int
	sessionsRun                  int
}

// Start serves HTTPS on a free port of loopback.
func Start(t testing.TB) *Server {
	s := &Server{code: Token, sections: []string{"Customers", "IPv6"}, CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	listener := httptest.NewUnstartedServer(s)
	listener.Config.ErrorLog = log.New(io.Discard, "", 0)
	listener.StartTLS()
	t.Cleanup(listener.Close)
	s.URL = listener.URL + "/api"
	if err := os.WriteFile(s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *Server) locked() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// SetDialect makes the server answer as another version does.
func (s *Server) SetDialect(dialect Dialect) {
	defer s.locked()()
	s.dialect = dialect
}

// SetToken gives App another code.
func (s *Server) SetToken(code string) {
	defer s.locked()()
	s.code = code
}

// EndSession lets the user's token expire.
func (s *Server) EndSession() {
	defer s.locked()()
	s.session = ""
}

// Logins counts the attempts to log in.
func (s *Server) Logins() int {
	defer s.locked()()
	return s.logins
}

func (s *Server) nextID() int {
	s.lastID++
	return s.lastID
}

// AddSection makes a section by hand, and returns its id.
func (s *Server) AddSection(name string) int {
	defer s.locked()()
	s.sections = append(s.sections, name)
	return len(s.sections)
}

// AddSubnet makes a subnet by hand at the top of a section, and returns its id.
func (s *Server) AddSubnet(section int, cidr, description string) int {
	defer s.locked()()
	id := s.nextID()
	s.subnets = append(s.subnets, Subnet{ID: id, Section: section, CIDR: netip.MustParsePrefix(cidr), Description: description})
	return id
}

// AddAddress gives an address to someone by hand.
func (s *Server) AddAddress(subnet int, ip, hostname string) {
	defer s.locked()()
	s.addresses = append(s.addresses, Address{ID: s.nextID(), Subnet: subnet, Tag: usedTag, IP: netip.MustParseAddr(ip), Hostname: hostname})
}

// DeleteAddress deletes an address by hand, from every subnet.
func (s *Server) DeleteAddress(ip string) {
	defer s.locked()()
	s.addresses = slices.DeleteFunc(s.addresses, func(a Address) bool { return a.IP.String() == ip })
}

// Subnets lists all subnets in the order in which they were made.
func (s *Server) Subnets() []Subnet {
	defer s.locked()()
	return append([]Subnet(nil), s.subnets...)
}

// Addresses lists all addresses in order.
func (s *Server) Addresses() []Address {
	defer s.locked()()
	return slices.SortedFunc(slices.Values(s.addresses), func(a, b Address) int { return cmp.Or(a.IP.Compare(b.IP), cmp.Compare(a.ID, b.ID)) })
}
