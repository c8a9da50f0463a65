package plan

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

const (
	defaultLibvirtURI   = "qemu:///system"
	defaultLibvirtPool  = "k3svm"
	defaultProxmoxDisks = "local-lvm"
	defaultProxmoxFiles = "local"
	defaultTokenEnv     = "PROXMOX_VE_API_TOKEN"
)

var (
	parseName         = matching(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`, "a usable name", "Use letters, digits, hyphens, dots and underscores, and start with a letter or digit.")
	parseResourcePool = matching(`^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+){0,2}$`, "the name of a resource pool", "Write it as `pveum pool list` shows it.")
	parseEnvName      = matching(`^[A-Za-z_][A-Za-z0-9_]*$`, "the name of an environment variable", "Write the bare name, without a dollar sign.")
)

func (r *resolver) resolveHypervisors() {
	r.plan.Hypervisors = map[string]Hypervisor{}
	for name, given := range Sorted(r.site.Hypervisors) {
		h := Hypervisor{Name: name}
		require(r, h.Path(), name, "local", parseName)
		parse(r, h.Path().Key("storage"), given.Storage, parseName)
		switch {
		case (given.Libvirt == nil) == (given.Proxmox == nil):
			r.Add(h.Path(), "a hypervisor has exactly one of libvirt and proxmox.", "Write `libvirt: {uri: qemu:///system}` or `proxmox: {node: pve}`.")
		case given.Libvirt != nil:
			h.Libvirt = &Libvirt{
				URI:       parse(r, h.Path().Key("libvirt", "uri"), cmp.Or(given.Libvirt.URI, defaultLibvirtURI), parseLibvirtURI),
				Emulation: given.Libvirt.Emulation,
			}
		default:
			h.Proxmox = r.resolveProxmox(h.Path().Key("proxmox"), *given.Proxmox)
		}
		r.plan.Hypervisors[name] = h
	}
}

// defaultStorage is where a hypervisor keeps disks that name no storage.
func (r *resolver) defaultStorage(hypervisor string) string {
	given := r.site.Hypervisors[hypervisor]
	if given.Proxmox != nil {
		return cmp.Or(given.Storage, defaultProxmoxDisks)
	}
	return cmp.Or(given.Storage, defaultLibvirtPool)
}

func (r *resolver) resolveProxmox(path spec.Path, given spec.Proxmox) *Proxmox {
	p := &Proxmox{
		Endpoint:     parse(r, path.Key("endpoint"), given.Endpoint, ParseProxmoxEndpoint),
		Node:         require(r, path.Key("node"), given.Node, "pve", parseName),
		Token:        given.Token,
		CAFile:       given.CAFile,
		Fingerprint:  parse(r, path.Key("fingerprint"), given.Fingerprint, parseFingerprint),
		Insecure:     given.Insecure,
		ImageStorage: parse(r, path.Key("imageStorage"), cmp.Or(given.ImageStorage, defaultProxmoxFiles), parseName),
		Pool:         parse(r, path.Key("pool"), given.Pool, parseResourcePool),
	}
	parse(r, path.Key("token", "env"), p.Token.Env, parseEnvName)
	if !p.Token.IsSet() {
		p.Token.Env = defaultTokenEnv
	}
	if p.CAFile != "" && p.Fingerprint != "" || orDefault(p.Insecure, false) && p.CAFile+p.Fingerprint != "" {
		r.Add(path, "caFile, fingerprint and insecure: true exclude each other.", "Keep one of them.")
	}
	return p
}

func parseLibvirtURI(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil {
		return "", mistake{"this is not a valid URI.", "Write qemu:///system, or qemu+ssh://user@host/system."}
	}
	if _, hasPassword := u.User.Password(); hasPassword {
		return "", mistake{"this URI holds a password, which would show in the state.", "Log in with a key: use your SSH agent, or add ?keyfile=PATH."}
	}
	if driver, _, _ := strings.Cut(u.Scheme, "+"); driver != "qemu" || u.Path == "" {
		return "", mistake{fmt.Sprintf("%q is not the URI of libvirt's QEMU driver.", text), "Write qemu:///system, or qemu+ssh://user@host/system."}
	}
	return text, nil
}

// ParseProxmoxEndpoint reads host, host:port or a URL, and returns the URL of the API's root.
// A URL with a scheme and no port means 8006 too, so a proxy's :443 has to be written.
func ParseProxmoxEndpoint(text string) (string, error) {
	const fix = "Write pve.example.net, pve.example.net:8006 or https://pve.example.net:8006/."
	if !IsURL(text) {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.User != nil:
		return "", mistake{"this is not a host or a URL without a login.", fix}
	case u.Scheme != "https":
		return "", mistake{fmt.Sprintf("%q is not HTTPS, which is all that Proxmox speaks.", text), fix}
	}
	prefix := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/json"), "/api2")
	host := net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "8006"))
	return (&url.URL{Scheme: "https", Host: host, Path: prefix + "/api2/json"}).String(), nil
}

// parseFingerprint reads a certificate's SHA-256 as Proxmox shows it, and returns it in plain hex.
func parseFingerprint(text string) (string, error) {
	checksum, _ := ParseChecksum(strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(text), "sha256:"), ":", ""))
	algorithm, digest := checksum.Split()
	if algorithm != "sha256" {
		return "", mistake{fmt.Sprintf("%q is not a SHA-256 fingerprint.", text), "Copy all 32 pairs from `pvenode cert info` on the host."}
	}
	return digest, nil
}
