// Package scenario runs the unchanged program through the Automation API, against a target in the lab or a real one.
package scenario

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/tests/lab"
)

// RealEnv is the switch that, set to 1, runs the scenarios outside the lab: on this computer's libvirt with KVM, or on the
// Proxmox that PROXMOX_VE_ENDPOINT names, with real k3s, images and charts.
const RealEnv = "K3SVM_REAL"

// IsReal reports whether the scenarios run against real parts only.
func IsReal() bool { return os.Getenv(RealEnv) == "1" }

// Root is the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Map is a block of a stack file.
type Map = map[string]any

// Config is a stack file's config, without the site: prefix of its keys.
type Config Map

// LoadConfig reads one of the checkout's stack files.
func LoadConfig(name string) (Config, error) {
	text, err := os.ReadFile(filepath.Join(Root(), name))
	if err != nil {
		return nil, err
	}
	var file struct{ Config Map }
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	config := Config{}
	for key, value := range file.Config {
		config[strings.TrimPrefix(key, "site:")] = value
	}
	return config, nil
}

// Set changes the value at a dotted path. nil removes it.
func (c Config) Set(path string, value any) {
	block, keys := Map(c), strings.Split(path, ".")
	for _, key := range keys[:len(keys)-1] {
		if _, exists := block[key].(Map); !exists {
			block[key] = Map{}
		}
		block = block[key].(Map)
	}
	if last := keys[len(keys)-1]; value == nil {
		delete(block, last)
	} else {
		block[last] = value
	}
}

// UseMirror points every cluster's downloads at the lab's mirror, as an air-gapped user would.
func (c Config) UseMirror() {
	if IsReal() {
		return
	}
	mirror := os.Getenv(lab.EnvMirror)
	clusters, _ := c["clusters"].(Map)
	for name, cluster := range clusters {
		at := "clusters." + name
		if image, _ := cluster.(Map)["image"].(Map); image["template"] == nil && image["path"] == nil {
			c.Set(at+".image", Map{"url": mirror + "/images/debian-12-lab-amd64.qcow2"})
		}
		c.Set(at+".k3s.mirror", mirror+"/k3s")
		c.Set(at+".cilium.mirror", mirror+"/charts")
		c.Set(at+".cilium.gatewayApi.mirror", mirror+"/gateway-api")
		for addon, folder := range map[string]string{"longhorn": "/charts", "gitops": "/charts", "tailscale": "/tailscale"} {
			if cluster.(Map)[addon] != nil {
				c.Set(at+"."+addon+".mirror", mirror+folder)
			}
		}
	}
}

// DevConfig is Pulumi.dev.yaml, scaled to fit two cores, and in the lab without KVM.
func DevConfig() (Config, error) {
	config, err := LoadConfig("Pulumi.dev.yaml")
	if err != nil {
		return nil, err
	}
	config.Set("hypervisors.local.libvirt.emulation", !IsReal())
	config.Set("clusters.k3s-dev.servers.cpus", 1)
	config.Set("clusters.k3s-dev.servers.memory", "2GiB")
	config.Set("clusters.k3s-dev.servers.osDisk", "8GiB")
	config.Set("clusters.k3s-dev.servers.disks.longhorn.size", "1GiB")
	config.UseMirror()
	return config, nil
}

// Clone copies the config's blocks, so that an edit of the copy leaves the original.
func (c Config) Clone() Config {
	clone := maps.Clone(c)
	for key, value := range clone {
		if block, isBlock := value.(Map); isBlock {
			clone[key] = Map(Config(block).Clone())
		}
	}
	return clone
}
