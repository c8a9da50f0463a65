package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

// FromPod reaches the API as any pod does. Unless the chart overrides the address, that is the Service's,
// which leads nowhere without kube-proxy.
func FromPod(ctx context.Context) (*Client, error) {
	ca, err := os.ReadFile(account + "ca.crt")
	if err != nil {
		return nil, err
	}
	bearer, err := os.ReadFile(account + "token")
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	api := NewClient("https://"+address, &tls.Config{RootCAs: pki.Pool(ca)})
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
