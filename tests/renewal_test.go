//go:build lab && e2e

package tests

import (
	"regexp"
	"testing"
	"time"
)

// Eleven months have passed, and a user runs an ordinary `pulumi up`. The clock can't be moved, so the certificates are.
func TestRenewal(t *testing.T) {
	const endsSoon = `openssl x509 -noout -checkend $((100 * 86400)) -in /var/lib/rancher/k3s/server/tls/serving-kube-apiserver.crt || true`
	s := newStory(t, onProxmox(t))
	s.set(servers+".count", 1)
	s.up()
	s.ssh(first, `cd /var/lib/rancher/k3s/server/tls
		openssl x509 -x509toreq -copy_extensions copyall -in serving-kube-apiserver.crt -key serving-kube-apiserver.key |
			openssl x509 -req -copy_extensions copyall -CA server-ca.crt -CAkey server-ca.key -days 30 -out aged
		mv aged serving-kube-apiserver.crt`)
	s.wantText(s.ssh(first, endsSoon), "will expire")
	state, err := s.stack.Export(s.ctx)
	s.must(err)
	soon := time.Now().AddDate(0, 0, 30).UTC().Format(time.RFC3339)
	state.Deployment = regexp.MustCompile(`"expires": "[^"]*"`).ReplaceAll(state.Deployment, []byte(`"expires": "`+soon+`"`))
	s.must(s.stack.Import(s.ctx, state))

	old := s.clients.Kubeconfig
	if changes := s.up(); changes["replace"]+changes["delete"] > 0 || s.clients.Kubeconfig == old {
		t.Errorf("the changes are %v; the kubeconfig is the same: %t", changes, s.clients.Kubeconfig == old)
	}
	s.wantText(s.ssh(first, endsSoon), "will not expire")
	s.wantHealthy()
	s.wantSettled()
}
