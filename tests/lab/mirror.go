package lab

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

const (
	// Each lab has its own loopback, so the port can be fixed.
	mirrorAddress = "127.0.0.1:8443"
	caFile        = "ca.pem"
)

// startMirror serves the folder "mirror" until the lab ends, and notes each request in log/mirror.log.
func (p plan) startMirror(ctx context.Context) error {
	certificate, err := newCertificate(p.path(caFile))
	if err != nil {
		return err
	}
	logFile, err := os.Create(p.path("log/mirror.log"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", mirrorAddress)
	if err != nil {
		return err
	}
	logger := log.New(logFile, "", log.Ltime)
	files := http.FileServer(http.Dir(p.path("mirror")))
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			logger.Println(r.Method, r.URL.Path)
			files.ServeHTTP(w, r)
		}),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          logger,
	}
	go func() { logger.Println(server.ServeTLS(listener, "", "")) }()
	return nil
}

// newCertificate issues the mirror's certificate from a new CA, whose own it writes to caPath.
func newCertificate(caPath string) (tls.Certificate, error) {
	ca, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "k3svm lab CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := os.WriteFile(caPath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}), 0o644); err != nil {
		return tls.Certificate{}, err
	}
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "k3svm lab mirror"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &ca)
}

// issue signs template, for a new key, with issuer, or with that key if there is none.
func issue(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(0, 1, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
