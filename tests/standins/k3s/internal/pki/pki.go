// Package pki makes and loads the cluster's certificates.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

const year = 365 * 24 * time.Hour

// Pair is a certificate chain and its key, in PEM.
type Pair struct {
	Cert []byte `json:"cert"`
	Key  []byte `json:"key"`
}

// CA signs certificates.
type CA struct {
	// Bundle is the certificate file, byte for byte.
	Bundle []byte
	cert   *x509.Certificate
	key    crypto.PrivateKey
}

// Subject describes a leaf. With SANs it can serve; Client lets it log in.
type Subject struct {
	Name   string
	Groups []string
	SANs   []string
	Client bool
}

// EnsureCA loads base.crt and base.key, first making both if either is missing.
func EnsureCA(base, name string) (*CA, error) {
	if !host.Exists(base+".crt") || !host.Exists(base+".key") {
		pair, err := sign(&x509.Certificate{
			Subject:               pkix.Name{CommonName: fmt.Sprintf("%s-ca@%d", name, time.Now().Unix())},
			NotBefore:             time.Now().Add(-time.Hour),
			NotAfter:              time.Now().Add(10 * year),
			KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
			BasicConstraintsValid: true,
			IsCA:                  true,
		}, nil)
		if err != nil {
			return nil, err
		}
		if err := pair.Write(base); err != nil {
			return nil, err
		}
	}
	loaded, err := tls.LoadX509KeyPair(base+".crt", base+".key")
	if err != nil {
		return nil, fmt.Errorf("load %s.crt: %w", base, err)
	}
	bundle, err := os.ReadFile(base + ".crt")
	return &CA{Bundle: bundle, cert: loaded.Leaf, key: loaded.PrivateKey}, err
}

// Issue signs a leaf for a year, with a new key.
func (ca *CA) Issue(subject Subject) (Pair, error) {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: subject.Name, Organization: subject.Groups},
		NotBefore: ca.cert.NotBefore,
		NotAfter:  time.Now().Add(year),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	if subject.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if len(subject.SANs) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, san := range subject.SANs {
		if ip := net.ParseIP(san); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, san)
		}
	}
	pair, err := sign(template, ca)
	pair.Cert = append(pair.Cert, ca.Bundle...)
	return pair, err
}

// sign makes a key and its certificate, self-signed if there is no CA.
func sign(template *x509.Certificate, ca *CA) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if ca == nil {
		ca = &CA{cert: template, key: key}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return Pair{}, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
	}, err
}

// Write stores base.crt and base.key.
func (p Pair) Write(base string) error {
	return errors.Join(host.WriteFile(base+".key", p.Key, 0o600), host.WriteFile(base+".crt", p.Cert, 0o644))
}

// Pool trusts the certificates of a bundle.
func Pool(bundle []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	return pool
}

// TLSConfig presents base.crt and trusts the servers that the bundle signed.
func TLSConfig(bundle []byte, base string) (*tls.Config, error) {
	cert, err := tls.LoadX509KeyPair(base+".crt", base+".key")
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: Pool(bundle), Certificates: []tls.Certificate{cert}}, nil
}
