package pki

import (
	"errors"
	"testing"
	"time"
)

func TestRenewal(t *testing.T) {
	dir := t.TempDir()
	ca, err := EnsureCA(dir+"/ca", "ours")
	other, otherErr := EnsureCA(dir+"/other", "other")
	if err := errors.Join(err, otherErr); err != nil {
		t.Fatal(err)
	}
	leaf, subject := dir+"/leaf", Subject{Name: "api", SANs: []string{"localhost", "::1"}}
	if err := ca.EnsureLeaf(leaf, subject); err != nil {
		t.Fatal(err)
	}
	for day, want := range map[int]bool{0: true, 244: true, 246: false, 400: false} {
		if got := ca.keeps(leaf, subject, time.Now().AddDate(0, 0, day)); got != want {
			t.Errorf("day %d: kept %t", day, got)
		}
	}
	if other.keeps(leaf, subject, time.Now()) {
		t.Error("kept under another CA")
	}
	subject.SANs = append(subject.SANs, "10.73.0.10")
	if ca.keeps(leaf, subject, time.Now()) {
		t.Error("kept without a new SAN")
	}
}
