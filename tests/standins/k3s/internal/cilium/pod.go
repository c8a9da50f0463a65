// Package cilium is what the pods of the Cilium stand-in chart run.
package cilium

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

// option reads a key of the cilium-config ConfigMap. Like Cilium, the pods read them only when they start.
func option(key string) string {
	value, _ := os.ReadFile("/tmp/cilium/config-map/" + key) // an absent key is unset
	return string(value)
}

// serveHealth makes the pod Ready.
func serveHealth(g *host.Group, address string) error {
	health := &http.Server{
		Addr:              address,
		Handler:           http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		ReadHeaderTimeout: time.Minute,
	}
	context.AfterFunc(g, func() { _ = health.Close() })
	return health.ListenAndServe()
}
