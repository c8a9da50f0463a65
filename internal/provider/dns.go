package provider

import "github.com/k3svm/k3svm/internal/protocol"

// services are the resources on the site's DNS server and in its IPAM.
func (r *run) services() []protocol.Handler { return nil }
