package token

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log"
	"strings"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
)

// Connect fetches a server's CA, holds it against the token's hash, and returns a client that trusts
// only that CA. As in k3s, the caller picks the user, whichever one the token names.
func Connect(ctx context.Context, serverURL, text, user string) (*kube.Client, error) {
	t, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(serverURL, "https://") {
		return nil, fmt.Errorf("only https:// URLs are supported, invalid scheme: %s", serverURL)
	}
	// Nothing is trusted yet, and nothing secret is sent.
	stranger := kube.NewClient(serverURL, &tls.Config{InsecureSkipVerify: true})
	defer stranger.Close()
	bundle, err := stranger.Raw(ctx, "/cacerts")
	if err != nil {
		return nil, fmt.Errorf("failed to get CA certs: %w", err)
	}
	switch hash := HashCA(bundle); t.CAHash {
	case hash:
	case "":
		log.Print("Cluster CA certificate is not trusted by the host CA bundle, but the token does not include a CA hash")
	default:
		return nil, fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", t.CAHash, hash)
	}
	client := kube.NewClient(serverURL, &tls.Config{RootCAs: pki.Pool(bundle)})
	if _, err := client.Raw(ctx, "/cacerts"); err != nil {
		return nil, fmt.Errorf("CA cert validation failed: %w", err)
	}
	client.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+t.Password)))
	return client, nil
}
