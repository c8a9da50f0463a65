package server

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/csv"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/token"
)

const (
	passwdFile     = "cred/passwd"
	encryptionFile = "cred/encryption-config.json"

	serverRole = "k3s:server"
	agentRole  = "k3s:agent"
)

var userRoles = map[string]string{token.ServerUser: serverRole, token.NodeUser: agentRole}

func (s *server) ensureCredentials() error {
	if err := os.MkdirAll(s.ServerPath(""), 0o700); err != nil {
		return err
	}
	return errors.Join(s.ensurePasswords(), s.ensureServiceKey(), s.ensureEncryption())
}

func (s *server) ensurePasswords() error {
	old, err := os.ReadFile(s.ServerPath(passwdFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	rows, err := csv.NewReader(bytes.NewReader(old)).ReadAll()
	if err != nil {
		return fmt.Errorf("read %s: %w", passwdFile, err)
	}
	var stored string
	for _, row := range rows {
		if len(row) > 1 && row[1] == token.ServerUser {
			stored = row[0]
		}
	}
	configured := cmp.Or(s.Token, stored, host.RandomHex(16))
	parsed, err := token.Parse(configured)
	if err != nil {
		return err
	}
	s.passwords = map[string]string{
		token.ServerUser: token.StoredPassword(token.ServerUser, configured),
		token.NodeUser:   token.StoredPassword(token.NodeUser, cmp.Or(s.AgentToken, parsed.Password)),
	}

	var fresh bytes.Buffer
	writer := csv.NewWriter(&fresh)
	for _, user := range []string{token.NodeUser, token.ServerUser} {
		if err := writer.Write([]string{s.passwords[user], user, user, userRoles[user]}); err != nil {
			return err
		}
	}
	writer.Flush()
	if bytes.Equal(old, fresh.Bytes()) {
		return nil
	}
	return host.WriteFile(s.ServerPath(passwdFile), fresh.Bytes(), 0o600)
}

func (s *server) ensureServiceKey() error {
	path := s.ServerPath("tls/service.key")
	if host.Exists(path) {
		return nil
	}
	if !host.InContainer() {
		return writeECKey(path) // an emulated CPU takes seconds to find an RSA key
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	return host.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600)
}

func writeECKey(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return host.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600)
}

func (s *server) encrypts() bool { return s.Critical["secrets-encryption"] == "true" }

func (s *server) ensureEncryption() error {
	if !s.encrypts() {
		return nil
	}
	provider := s.Critical["secrets-encryption-provider"]
	if provider != "aescbc" && provider != "secretbox" {
		return fmt.Errorf("unsupported secrets-encryption-provider %s", provider)
	}
	key := make([]byte, 32)
	if _, err := rand.Read(key); err != nil {
		return err
	}
	_, err := host.Remember(s.ServerPath(encryptionFile), fmt.Sprintf(
		`{"kind":"EncryptionConfiguration","apiVersion":"apiserver.config.k8s.io/v1","resources":[{"resources":["secrets"],`+
			`"providers":[{%q:{"keys":[{"name":%q,"secret":%q}]}},{"identity":{}}]}]}`,
		provider, provider+"key", base64.StdEncoding.EncodeToString(key)))
	return err
}

func (s *server) serverToken() token.Token { return s.tokenOf(token.ServerUser) }
func (s *server) agentToken() token.Token  { return s.tokenOf(token.NodeUser) }

func (s *server) tokenOf(user string) token.Token {
	return token.Token{CAHash: token.HashCA(s.serverCA.Bundle), User: user, Password: s.passwords[user]}
}

func (s *server) writeTokens() error {
	for name, t := range map[string]token.Token{"token": s.serverToken(), "node-token": s.serverToken(), "agent-token": s.agentToken()} {
		if err := host.WriteFile(s.ServerPath(name), []byte(t.String()+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}
