package token

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

var someHash = strings.Repeat("a", 64)

func TestParse(t *testing.T) {
	for text, want := range map[string]Token{
		"pass:word":                           {Password: "pass:word"},
		"K10" + someHash + "::node:pass:word": {CAHash: someHash, User: "node", Password: "pass:word"},
		"K10::server:password":                {User: "server", Password: "password"},
	} {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "K10abc::server:password", "K10" + someHash + "::password", "K10password", "abcdef.0123456789abcdef"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was taken as %+v", text, got)
		}
	}
}

func TestStoredPasswordUnwrapsOnlyItsOwnUser(t *testing.T) {
	text := "K10" + someHash + "::server:password"
	if server, node := StoredPassword(ServerUser, text), StoredPassword(NodeUser, text); server != "password" || node != text {
		t.Errorf("got %q and %q", server, node)
	}
}

func TestHashCA(t *testing.T) {
	leaf := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("leaf")})
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("root")})
	if HashCA(leaf) != fmt.Sprintf("%x", sha256.Sum256(leaf)) {
		t.Error("one certificate is not hashed as its file")
	}
	if HashCA(slices.Concat(leaf, root)) != fmt.Sprintf("%x", sha256.Sum256([]byte("root"))) {
		t.Error("a chain is not hashed as its root")
	}
}

func TestConnectPinsTheCA(t *testing.T) {
	var bundle []byte
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bundle) }))
	defer server.Close()
	bundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	if _, err := Connect(t.Context(), server.URL, "K10"+HashCA(bundle)+"::node:password", NodeUser); err != nil {
		t.Error(err)
	}
	if _, err := Connect(t.Context(), server.URL, "K10"+someHash+"::node:password", NodeUser); err == nil || !strings.Contains(err.Error(), "hash does not match") {
		t.Errorf("another cluster's token: got %v", err)
	}
}
