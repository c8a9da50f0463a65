package server

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

const (
	userHeader  = "X-Remote-User"
	groupHeader = "X-Remote-Group"
)

// newAPIProxy serves the Kubernetes API on 6443. k3s has the API server's handler in its own process.
// Here TLS ends at the supervisor, so a caller's certificate travels on in front-proxy headers.
func (s *server) newAPIProxy() (http.HandlerFunc, error) {
	front, err := pki.TLSConfig(s.serverCA.Bundle, s.ServerPath("tls/client-auth-proxy"))
	if err != nil {
		return nil, err
	}
	roots := pki.Pool(s.clientCA.Bundle)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: config.APIAddress})
			for name := range r.Out.Header {
				if strings.HasPrefix(name, "X-Remote-") {
					r.Out.Header.Del(name)
				}
			}
			// Without these headers the API server falls back on the bearer token, or refuses.
			if subject, ok := certificateSubject(r.In, roots); ok {
				r.Out.Header.Set(userHeader, subject.CommonName)
				r.Out.Header[groupHeader] = subject.Organization
			}
		},
		Transport:      newAPITransport(front),
		ModifyResponse: s.rewriteVersion,
		ErrorLog:       log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			sendError(w, http.StatusServiceUnavailable, err)
		},
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.apiReady.Load() {
			sendError(w, http.StatusServiceUnavailable, errors.New("apiserver not ready"))
			return
		}
		proxy.ServeHTTP(w, r)
	}, nil
}

// apiTransport shares one HTTP/2 connection, except for exec and its kin, which upgrade HTTP/1.1.
type apiTransport struct{ shared, upgrades *http.Transport }

func newAPITransport(front *tls.Config) apiTransport {
	return apiTransport{
		shared:   &http.Transport{TLSClientConfig: front.Clone(), ForceAttemptHTTP2: true, DisableCompression: true},
		upgrades: &http.Transport{TLSClientConfig: front.Clone(), DisableCompression: true},
	}
}

func (t apiTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Upgrade") != "" {
		return t.upgrades.RoundTrip(r)
	}
	return t.shared.RoundTrip(r)
}
