package pki

import (
	"crypto/tls"
	"slices"
	"time"
)

const renewalWindow = 120 * 24 * time.Hour

// EnsureLeaf keeps base.crt and base.key unless they end within 120 days, or no longer fit the subject or the CA.
func (ca *CA) EnsureLeaf(base string, subject Subject) error {
	if ca.keeps(base, subject, time.Now()) {
		return nil
	}
	pair, err := ca.Issue(subject)
	if err != nil {
		return err
	}
	return pair.Write(base)
}

func (ca *CA) keeps(base string, subject Subject, now time.Time) bool {
	pair, err := tls.LoadX509KeyPair(base+".crt", base+".key")
	if err != nil {
		return false
	}
	leaf := pair.Leaf
	return leaf.NotAfter.Sub(now) > renewalWindow &&
		leaf.CheckSignatureFrom(ca.cert) == nil &&
		leaf.Subject.CommonName == subject.Name &&
		slices.Equal(leaf.Subject.Organization, subject.Groups) &&
		!slices.ContainsFunc(subject.SANs, func(san string) bool { return leaf.VerifyHostname(san) != nil })
}
