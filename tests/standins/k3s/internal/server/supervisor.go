package server

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/agent"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/datastore"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/snapshot"
)

var errNotReady = errors.New("runtime core not ready")

// listen opens 6443. It answers /ping and /cacerts long before etcd is up, as k3s does.
func (s *server) listen() error {
	proxy, err := s.newAPIProxy()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("/ping", sendText([]byte("pong")))
	mux.HandleFunc("/cacerts", sendText(s.serverCA.Bundle))
	mux.HandleFunc("/db/info", localOr(s.serveMembers, s.requireRole(serverRole, s.serveMembers)))
	mux.HandleFunc(snapshot.Path, s.requireRole(serverRole, s.serveSnapshots))
	mux.HandleFunc(bootstrapPath, s.requireRole(serverRole, s.serveBootstrap))
	mux.HandleFunc(agent.ConfigPath, s.requireRole(agentRole, s.serveConfig))
	mux.HandleFunc(agent.ServersPath, s.requireRole(agentRole, s.serveServers))
	mux.HandleFunc(agent.CredentialsPath, s.requireRole(agentRole, s.serveNodeCredentials))
	mux.HandleFunc(versionHookPath, localOr(serveVersionHook, http.NotFound))

	serving, err := pki.TLSConfig(nil, s.ServerPath("tls/serving-kube-apiserver"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(s.group, "tcp", ":6443")
	if err != nil {
		return err
	}
	supervisor := &http.Server{
		Handler:           mux,
		TLSConfig:         &tls.Config{Certificates: serving.Certificates, ClientAuth: tls.RequestClientCert},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	context.AfterFunc(s.group, func() { _ = supervisor.Close() })
	s.group.Go(func() error { return supervisor.ServeTLS(listener, "", "") })
	return nil
}

// certificateSubject is who the request's client certificate says that it is, if the client CA agrees.
func certificateSubject(r *http.Request, roots *x509.CertPool) (pkix.Name, bool) {
	chain := r.TLS.PeerCertificates
	if len(chain) == 0 {
		return pkix.Name{}, false
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return chain[0].Subject, err == nil
}

// requireRole admits only that role: not even the admin's certificate opens the server's routes.
func (s *server) requireRole(role string, next http.HandlerFunc) http.HandlerFunc {
	roots := pki.Pool(s.clientCA.Bundle)
	return func(w http.ResponseWriter, r *http.Request) {
		var roles []string
		user, password, _ := r.BasicAuth()
		if want, known := s.passwords[user]; known && subtle.ConstantTimeCompare([]byte(want), []byte(password)) == 1 {
			roles = []string{userRoles[user]}
		} else if subject, ok := certificateSubject(r, roots); ok {
			roles = subject.Organization
		} else {
			sendError(w, http.StatusUnauthorized, errors.New("not authorized"))
			return
		}
		if !slices.Contains(roles, role) {
			sendError(w, http.StatusForbidden, errors.New("forbidden"))
			return
		}
		next(w, r)
	}
}

func localOr(local, remote http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && from.Addr().IsLoopback() {
			local(w, r)
			return
		}
		remote(w, r)
	}
}

func (s *server) serveMembers(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		sendError(w, http.StatusMethodNotAllowed, errors.New("method not allowed"))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	members, err := s.etcd.Members(ctx)
	if err != nil {
		sendError(w, http.StatusInternalServerError, err)
		return
	}
	sendJSON(w, http.StatusOK, datastore.Info{Members: members})
}

func (s *server) serveBootstrap(w http.ResponseWriter, _ *http.Request) {
	data, err := s.bootstrapFromDisk()
	if err != nil {
		sendError(w, http.StatusInternalServerError, err)
		return
	}
	sendJSON(w, http.StatusOK, json.RawMessage(data))
}

func (s *server) serveConfig(w http.ResponseWriter, _ *http.Request) {
	sendJSON(w, http.StatusOK, agent.ClusterConfig{Critical: s.Critical, ServerCA: s.serverCA.Bundle, ClientCA: s.clientCA.Bundle})
}

func (s *server) serveServers(w http.ResponseWriter, r *http.Request) {
	nodes, err := s.api.Nodes(r.Context())
	if err != nil {
		sendError(w, http.StatusServiceUnavailable, fmt.Errorf("%w: %w", errNotReady, err))
		return
	}
	addresses := []string{}
	for _, node := range nodes {
		if ip := node.InternalIP(); ip != "" && node.Labels[controlPlaneLabel] == "true" {
			addresses = append(addresses, net.JoinHostPort(ip, "6443"))
		}
	}
	sendJSON(w, http.StatusOK, addresses)
}

func sendText(text []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = w.Write(text)
	}
}

func sendJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}

// sendError answers with a Kubernetes Status.
func sendError(w http.ResponseWriter, code int, err error) {
	reasons := map[int]string{
		http.StatusUnauthorized:        "Unauthorized",
		http.StatusForbidden:           "Forbidden",
		http.StatusMethodNotAllowed:    "MethodNotAllowed",
		http.StatusInternalServerError: "InternalError",
		http.StatusServiceUnavailable:  "ServiceUnavailable",
	}
	sendJSON(w, code, struct {
		Kind       string   `json:"kind"`
		APIVersion string   `json:"apiVersion"`
		Metadata   struct{} `json:"metadata"`
		Status     string   `json:"status"`
		Message    string   `json:"message"`
		Reason     string   `json:"reason,omitempty"`
		Code       int      `json:"code"`
	}{Kind: "Status", APIVersion: "v1", Status: "Failure", Message: err.Error(), Reason: reasons[code], Code: code})
}
