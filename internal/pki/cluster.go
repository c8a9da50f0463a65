package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/k3svm/k3svm/internal/secret"
)

const (
	year = 365 * 24 * time.Hour
	// backdate lets a guest whose clock is behind accept a new certificate.
	backdate = 24 * time.Hour
	// RenewBefore is how long before its end a certificate is renewed.
	// It lies inside the 120 days in which k3s renews its own when it starts.
	RenewBefore = 90 * 24 * time.Hour
)

// authorities are the CAs that k3s looks for in its server/tls folder.
var authorities = []string{"server-ca", "client-ca", "request-header-ca", "etcd/peer-ca", "etcd/server-ca"}

// Cluster is what makes a cluster itself: with it and a snapshot, the cluster can be brought back.
type Cluster struct {
	// Token and AgentToken are in k3s's K10 form, which pins the CA.
	Token      secret.Text `json:"token"`
	AgentToken secret.Text `json:"agentToken"`
	// TLSFiles holds the CAs and the service account key, by their paths in k3s's server/tls folder.
	TLSFiles map[string]secret.Text `json:"tlsFiles"`
}

// NewCluster makes the tokens and CAs of a cluster.
func NewCluster(now time.Time) Cluster {
	c := Cluster{TLSFiles: map[string]secret.Text{}}
	for _, name := range authorities {
		key := newKey()
		ca := &x509.Certificate{
			Subject:   pkix.Name{CommonName: fmt.Sprintf("k3s-%s-%s@%d", path.Base(path.Dir("cluster/"+name)), path.Base(name), now.Unix())},
			NotBefore: now.Add(-backdate), NotAfter: now.Add(20 * year),
			KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
			IsCA:     true, BasicConstraintsValid: true,
		}
		c.TLSFiles[name+".crt"], c.TLSFiles[name+".key"] = sign(ca, ca, key.Public(), key), encodeKey(key)
	}
	c.TLSFiles["service.key"] = encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048))))

	pin := sha256.Sum256([]byte(c.TLSFiles["server-ca.crt"]))
	c.Token = secret.Text(fmt.Sprintf("K10%x::server:", pin)) + NewPassword()
	c.AgentToken = secret.Text(fmt.Sprintf("K10%x::node:", pin)) + NewPassword()
	return c
}

// Admin is a client certificate with full rights, and the CA that it trusts.
type Admin struct {
	CA, Certificate, Key secret.Text
	Expires              time.Time
}

// IssueAdmin signs a client certificate that lasts a year.
func (c Cluster) IssueAdmin(now time.Time) (Admin, error) {
	ca, err := tls.X509KeyPair([]byte(c.TLSFiles["client-ca.crt"]), []byte(c.TLSFiles["client-ca.key"]))
	if err != nil {
		return Admin{}, fmt.Errorf("reading the cluster's client CA: %w", err)
	}
	key := newKey()
	leaf := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "system:admin", Organization: []string{"system:masters"}},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(year).UTC().Truncate(time.Second),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	return Admin{c.TLSFiles["server-ca.crt"], sign(leaf, ca.Leaf, key.Public(), ca.PrivateKey), encodeKey(key), leaf.NotAfter}, nil
}

// Expiry reads when the first certificate in a PEM file ends.
func Expiry(file []byte) (time.Time, error) {
	block, _ := pem.Decode(file)
	if block == nil {
		return time.Time{}, errors.New("the file holds no certificate")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return time.Time{}, err
	}
	return certificate.NotAfter, nil
}

// Due reports whether a certificate that ends then should be renewed now.
func Due(expires, now time.Time) bool { return !expires.IsZero() && expires.Sub(now) < RenewBefore }

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func sign(template, issuer *x509.Certificate, public crypto.PublicKey, issuerKey crypto.PrivateKey) secret.Text {
	return encodePEM("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, issuer, public, issuerKey)))
}

func encodeKey(key *ecdsa.PrivateKey) secret.Text {
	return encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))
}

func encodePEM(kind string, der []byte) secret.Text {
	return secret.Text(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
