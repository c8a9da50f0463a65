// Package agent is `k3s agent`, and the node that every server also is: containerd and the kubelet.
package agent

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/pki"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/token"
)

// What a node asks of a supervisor.
const (
	ConfigPath      = "/v1-k3s/config"
	ServersPath     = "/v1-k3s/apiservers"
	CredentialsPath = "/v1-k3s/kubelet-credentials"

	NameHeader     = "K3s-Node-Name"
	PasswordHeader = "K3s-Node-Password"
	AddressHeader  = "K3s-Node-Ip"
)

const passwordFile = "/etc/rancher/node/password"

// ClusterConfig is what nodes and joining servers learn from a server.
type ClusterConfig struct {
	Critical config.Critical `json:"critical"`
	ServerCA []byte          `json:"serverCA"`
	ClientCA []byte          `json:"clientCA"`
}

// Credentials are a kubelet's certificates.
type Credentials struct {
	Client  pki.Pair `json:"client"`
	Serving pki.Pair `json:"serving"`
}

// Run starts an agent, and returns once its Node exists and systemd has been told.
func Run(g *host.Group, s *config.Settings) error {
	if s.Token == "" {
		return errors.New("--token is required")
	}
	if s.ServerURL == "" {
		return errors.New("--server is required")
	}
	lb, err := startBalancer(g, s)
	if err != nil {
		return err
	}
	const local = "https://" + config.APIAddress
	var supervisor *kube.Client
	// A wrong token or CA is never fatal to an agent: it stays "activating".
	if err := host.Await(g, 2*time.Second, "to validate the connection to the cluster", func() (err error) {
		if supervisor, err = token.Connect(g, local, s.Token, token.NodeUser); err != nil {
			lb.failOver()
		}
		return err
	}); err != nil {
		return err
	}
	g.Every(5*time.Second, "refresh the list of servers", func() error { return lb.refresh(g, supervisor) })

	if err := RunNode(g, s, local, s.Token); err != nil {
		return err
	}
	if err := awaitNode(g, s); err != nil {
		return err
	}
	if err := lb.refresh(g, supervisor); err != nil {
		log.Printf("Failed to refresh the list of servers: %v", err)
	}
	log.Print("k3s agent is up and running")
	return host.NotifyReady(g)
}

// RunNode gets the node's credentials from a supervisor, then starts containerd and the kubelet.
func RunNode(g *host.Group, s *config.Settings, supervisorURL, joinToken string) error {
	password, err := host.Remember(passwordFile, host.RandomHex(16))
	if err != nil {
		return err
	}
	var cluster ClusterConfig
	var credentials Credentials
	var private registries
	if err := host.Await(g, 3*time.Second, "to retrieve agent configuration; server is not ready", func() (err error) {
		if private, err = readRegistries(s.Registries); err != nil {
			return err
		}
		supervisor, err := token.Connect(g, supervisorURL, joinToken, token.NodeUser)
		if err != nil {
			return err
		}
		defer supervisor.Close()
		if err := supervisor.Get(g, ConfigPath, &cluster); err != nil {
			return err
		}
		supervisor.Header.Set(NameHeader, s.NodeName)
		supervisor.Header.Set(PasswordHeader, password)
		supervisor.Header.Set(AddressHeader, s.NodeIP.String())
		err = supervisor.Get(g, CredentialsPath, &credentials)
		if kube.HasStatus(err, http.StatusForbidden) {
			return fmt.Errorf("%s: Node password rejected, duplicate hostname or contents of '%s' may not match server node-passwd entry", s.NodeName, passwordFile)
		}
		return err
	}); err != nil {
		return err
	}
	if cluster.Critical["flannel-backend"] != "none" {
		log.Print("The k3s stand-in has no flannel: this node stays NotReady until a CNI is installed")
	}
	if err := startContainerd(g, s, private); err != nil {
		return err
	}
	return startKubelet(g, s, cluster, credentials)
}

func awaitNode(g *host.Group, s *config.Settings) error {
	tlsConfig, err := kubeletTLS(s)
	if err != nil {
		return err
	}
	api := kube.NewClient("https://"+config.APIAddress, tlsConfig)
	defer api.Close()
	return host.Await(g, host.Pace(200*time.Millisecond, 2*time.Second), "for the Node to be registered", func() error {
		_, err := api.Raw(g, kube.NodePath(s.NodeName))
		return err
	})
}
