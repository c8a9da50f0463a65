// Package pki makes a stack's keys, tokens and certificates.
package pki

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/secret"
)

// SSHKey is an ed25519 key pair in OpenSSH's formats.
type SSHKey struct{ key ed25519.PrivateKey }

// NewPassword returns 256 random bits in hex. It never looks like a Kubernetes bootstrap token.
func NewPassword() secret.Text {
	bits := make([]byte, 32)
	rand.Read(bits)
	return secret.Text(hex.EncodeToString(bits))
}

// Derive makes one secret for each purpose from a single stored one.
func Derive(seed secret.Text, purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(seed))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// ClientKey is the key that the stack logs in with.
func ClientKey(seed secret.Text) SSHKey {
	return SSHKey{ed25519.NewKeyFromSeed(Derive(seed, "client key"))}
}

// HostKey is a machine's host key. It is known before the first boot, and the same after a rebuild.
func HostKey(seed secret.Text, machine string) SSHKey {
	return SSHKey{ed25519.NewKeyFromSeed(Derive(seed, "host key of "+machine))}
}

// Signer lets an SSH client or server use the key.
func (k SSHKey) Signer() ssh.Signer { return must(ssh.NewSignerFromKey(k.key)) }

// Public is the key's line for authorized_keys or known_hosts.
func (k SSHKey) Public() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.Signer().PublicKey())))
}

// Private is the key's file. The format holds random padding, so two calls give different text.
func (k SSHKey) Private() secret.Text {
	return secret.Text(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(k.key, ""))))
}

// must is for calls that fail only on a key type that we never pass.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
