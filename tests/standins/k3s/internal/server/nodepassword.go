package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/agent"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

const secretsPath = "/api/v1/namespaces/kube-system/secrets"

var errWrongPassword = errors.New("hash does not match")

func passwordSecret(node string) string { return node + ".node-password.k3s" }

// serveNodeCredentials issues a kubelet's certificates to whoever first claimed the node's name.
func (s *server) serveNodeCredentials(w http.ResponseWriter, r *http.Request) {
	name, password := r.Header.Get(agent.NameHeader), r.Header.Get(agent.PasswordHeader)
	if name == "" || password == "" {
		sendError(w, http.StatusBadRequest, errors.New("node name or password not set"))
		return
	}
	if !s.apiReady.Load() {
		sendError(w, http.StatusServiceUnavailable, errNotReady)
		return
	}
	if err := s.verifyNodePassword(r.Context(), name, password); err != nil {
		code := http.StatusInternalServerError
		if errors.Is(err, errWrongPassword) {
			code = http.StatusForbidden
		}
		sendError(w, code, fmt.Errorf("unable to verify password for node %s: %w", name, err))
		return
	}
	client, clientErr := s.clientCA.Issue(pki.Subject{Name: "system:node:" + name, Groups: []string{"system:nodes"}, Client: true})
	serving, servingErr := s.serverCA.Issue(pki.Subject{Name: name, SANs: []string{name, "localhost", "127.0.0.1", r.Header.Get(agent.AddressHeader)}})
	if err := errors.Join(clientErr, servingErr); err != nil {
		sendError(w, http.StatusInternalServerError, err)
		return
	}
	sendJSON(w, http.StatusOK, agent.Credentials{Client: client, Serving: serving})
}

func (s *server) verifyNodePassword(ctx context.Context, node, password string) error {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(password)))
	var secret kube.Secret
	err := s.api.Get(ctx, secretsPath+"/"+passwordSecret(node), &secret)
	switch {
	case kube.HasStatus(err, http.StatusNotFound):
		return s.api.Create(ctx, secretsPath, kube.Secret{
			Metadata:  kube.Metadata{Name: passwordSecret(node)},
			Type:      "k3s.cattle.io/node-password",
			Immutable: true,
			Data:      map[string][]byte{"hash": []byte(hash)},
		})
	case err == nil && string(secret.Data["hash"]) != hash:
		return errWrongPassword
	default:
		return err
	}
}

// collectPassword does the garbage collector's work under emulation, where there is none.
func (s *server) collectPassword(node *kube.Node) error {
	if host.InContainer() {
		return nil
	}
	err := s.api.Delete(s.group, secretsPath+"/"+passwordSecret(node.Name))
	if kube.HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// ownPassword makes the Node's deletion take its password with it, some time later.
func (s *server) ownPassword(node *kube.Node) error {
	return s.api.PatchMetadata(s.group, secretsPath+"/"+passwordSecret(node.Name), kube.MetadataPatch{
		Owners: []kube.Owner{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	})
}
