// Package cilium is what the pods of the Cilium stand-in chart run.
package cilium

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

// option reads a key of the cilium-config ConfigMap. Like Cilium, the pods read them only when they start.
func option(key string) string {
	value, _ := os.ReadFile("/tmp/cilium/config-map/" + key) // an absent key is unset
	return string(value)
}

// connect reaches the API as any pod does. Unless the chart overrides the address, that is the Service's,
// which leads nowhere without kube-proxy.
func connect(ctx context.Context) (*kube.Client, error) {
	ca, err := os.ReadFile(account + "ca.crt")
	if err != nil {
		return nil, err
	}
	bearer, err := os.ReadFile(account + "token")
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	api := kube.NewClient("https://"+address, &tls.Config{RootCAs: pki.Pool(ca)})
	api.Header.Set("Authorization", "Bearer "+string(bearer))
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := host.Await(ctx, 2*time.Second, "for the API server at "+address, func() error {
		_, err := api.Raw(ctx, "/api/v1/namespaces/kube-system")
		return err
	}); err != nil {
		return nil, fmt.Errorf("unable to contact k8s api-server: %w", err)
	}
	return api, nil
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
