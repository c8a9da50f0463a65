// Package token parses k3s's join tokens and opens the pinned connections that they allow.
package token

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"
)

// The two users of a cluster.
const (
	ServerUser = "server"
	NodeUser   = "node"
)

var bootstrapShape = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// Token is a password, and the hash of the CA that it may be sent to. No hash means any CA.
type Token struct {
	CAHash   string
	User     string
	Password string
}

// Parse takes a bare password or K10<hash>::<user>:<password>.
func Parse(text string) (Token, error) {
	if text == "" {
		return Token{}, errors.New("token must not be empty")
	}
	credentials, full := strings.CutPrefix(text, "K10")
	var t Token
	if hash, rest, found := strings.Cut(credentials, "::"); full && found {
		if hash != "" && len(hash) != 2*sha256.Size {
			return Token{}, errors.New("invalid token CA hash length")
		}
		t.CAHash, credentials = hash, rest
	}
	// k3s takes this shape for a kubeadm bootstrap token, which is no password.
	if bootstrapShape.MatchString(credentials) {
		return Token{}, errors.New("failed to normalize token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>")
	}
	if !full {
		return Token{Password: text}, nil
	}
	t.User, t.Password, _ = strings.Cut(credentials, ":")
	if t.Password == "" {
		return Token{}, errors.New("invalid token format")
	}
	return t, nil
}

// String gives the K10 form.
func (t Token) String() string { return "K10" + t.CAHash + "::" + t.User + ":" + t.Password }

// StoredPassword is what a server accepts for a user once configured with the text. The K10 wrapping
// comes off only if it names that same user.
func StoredPassword(user, text string) string {
	if _, password, found := strings.Cut(text, "::"+user+":"); found && strings.HasPrefix(text, "K10") {
		return password
	}
	return text
}

// HashCA covers the file's bytes for one certificate, and the root's DER for a chain that ends in it.
func HashCA(bundle []byte) string {
	var chain [][]byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		chain = append(chain, block.Bytes)
	}
	if len(chain) > 1 {
		bundle = chain[len(chain)-1]
	}
	sum := sha256.Sum256(bundle)
	return hex.EncodeToString(sum[:])
}
