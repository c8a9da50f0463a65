// Package status asks hypervisors, machines and clusters how they are, all at once, and judges the answers. It changes nothing.
package status

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/rehearsal"
)

// Health is also the command's exit code, as Nagios and its kin read it.
type Health int

// The degrees of health.
const (
	OK Health = iota
	// Warning is something that waits, or that could not be asked.
	Warning
	// Critical is something that is down.
	Critical
	// Unknown is a stack that could not be read.
	Unknown
)

func (h Health) String() string { return [...]string{"ok", "warning", "critical", "unknown"}[h] }

// MarshalText writes the name.
func (h Health) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// Report is a stack at one moment.
type Report struct {
	Stack    string    `json:"stack"`
	Health   Health    `json:"health"`
	Machines []Machine `json:"machines"`
	Clusters []Cluster `json:"clusters"`
	// Changes are what the stack file asks for and the state lacks.
	Changes  []rehearsal.Change `json:"changes"`
	Findings []Finding          `json:"findings"`
}

// Power is a machine's state on its hypervisor.
type Power string

// The states of a machine.
const (
	On  Power = "on"
	Off Power = "off"
	// Gone is a machine that was built, and that its hypervisor no longer has.
	Gone     Power = "gone"
	NotBuilt Power = "not-built"
	// NotKnown is for a hypervisor that could not be asked.
	NotKnown Power = "unknown"
)

// Machine is a node or a guest. What is not known of it, or doesn't apply, is left out.
type Machine struct {
	Name       string     `json:"name"`
	Cluster    string     `json:"cluster,omitempty"`
	Role       plan.Role  `json:"role"`
	Hypervisor string     `json:"hypervisor"`
	Address    netip.Addr `json:"address"`
	Power      Power      `json:"power"`
	// Ready is Kubernetes's word for a node. A guest is ready if it answers SSH.
	Ready    *bool        `json:"ready,omitempty"`
	Cordoned bool         `json:"cordoned,omitempty"`
	K3s      plan.Version `json:"k3sVersion,omitempty"`
	OS       string       `json:"os,omitempty"`
	// Etcd is a server's role: voter, learner or none.
	Etcd string `json:"etcd,omitempty"`
	// Pending has any of: edit, restart, reboot, drift and os-reboot.
	Pending      []string  `json:"pending"`
	Expires      time.Time `json:"certificatesExpire,omitzero"`
	LastSnapshot time.Time `json:"lastSnapshot,omitzero"`
}

// Cluster is what no single machine shows.
type Cluster struct {
	Name string `json:"name"`
	// APIReady is whether the API answers where the kubeconfig points.
	APIReady          bool      `json:"apiReady"`
	Servers           int       `json:"servers"`
	ReadyServers      int       `json:"readyServers"`
	KubeconfigExpires time.Time `json:"kubeconfigExpires,omitzero"`
	LastSnapshot      time.Time `json:"lastSnapshot,omitzero"`
}

// Finding is one thing that is not well, and what to do about it.
type Finding struct {
	Health  Health `json:"health"`
	Subject string `json:"subject"`
	What    string `json:"what"`
	Fix     string `json:"fix,omitempty"`
}

func (r *Report) find(health Health, subject, fix, format string, args ...any) {
	r.Health = max(r.Health, health)
	r.Findings = append(r.Findings, Finding{health, subject, fmt.Sprintf(format, args...), fix})
}
