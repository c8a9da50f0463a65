// Package inventory renders a plan as Ansible's inventory, in INI and in YAML.
package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// Inventory is a stack's hosts and groups.
type Inventory struct {
	hosts  []host
	groups map[string]*group
}

type host struct {
	name string
	vars map[string]string
}

type group struct{ hosts, children []string }

var notInGroupName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// Of lists every machine of the plan.
func Of(p plan.Plan) Inventory {
	// Playbooks name these groups, so they exist even when empty. The last three are k3s-ansible's.
	inv := Inventory{groups: map[string]*group{
		"k3s_primary": {}, "k3s_secondary": {}, "k3s_agents": {},
		"k3s_servers": {children: []string{"k3s_primary", "k3s_secondary"}},
		"server":      {}, "agent": {},
		"k3s_cluster": {children: []string{"server", "agent"}},
	}}
	for _, cluster := range p.ClusterList() {
		apiHost := cluster.APIHost().String()
		for i, node := range cluster.NodeList() {
			inv.addHost(p, node, "cluster_"+cluster.Name, "pool_"+node.Pool)["k3s_api_host"] = apiHost
			switch {
			case cluster.Name != p.DefaultCluster:
			case node.Role == plan.Agent:
				inv.add(node.Name, "k3s_agents", "agent")
			case i == 0:
				inv.add(node.Name, "k3s_primary", "server")
			default:
				inv.add(node.Name, "k3s_secondary", "server")
			}
		}
	}
	for _, guest := range plan.Sorted(p.Guests) {
		inv.addHost(p, guest.Node(), "guests", "kind_"+guest.Kind())
	}
	return inv
}

// addHost returns the host's variables.
func (inv *Inventory) addHost(p plan.Plan, node plan.Node, groups ...string) map[string]string {
	vars := map[string]string{"ansible_host": node.Address().String(), "ansible_user": p.SSH.User}
	if p.SSH.PrivateKeyPath != "" {
		vars["ansible_ssh_private_key_file"] = literal(p.SSH.PrivateKeyPath)
	}
	inv.hosts = append(inv.hosts, host{node.Name, vars})
	inv.add(node.Name, append(groups, "hypervisor_"+node.Hypervisor)...)
	for _, tag := range node.Tags {
		inv.add(node.Name, "tag_"+tag)
	}
	return vars
}

// literal keeps Ansible from reading a value as a template.
func literal(text string) string {
	return strings.NewReplacer("{{", "{{ '{{' }}", "{%", "{{ '{%' }}", "{#", "{{ '{#' }}").Replace(text)
}

func (inv *Inventory) add(hostName string, groupNames ...string) {
	for _, name := range groupNames {
		name = notInGroupName.ReplaceAllString(name, "_")
		g := inv.groups[name]
		if g == nil {
			g = &group{}
			inv.groups[name] = g
		}
		// Two tags can have one group name.
		if len(g.hosts) == 0 || g.hosts[len(g.hosts)-1] != hostName {
			g.hosts = append(g.hosts, hostName)
		}
	}
}

// plainValue matches what Ansible's INI reader leaves as text.
var plainValue = regexp.MustCompile(`^([a-z_/~][a-z0-9_./-]*|\d+\.\d+\.\d+\.\d+)$`)

// INI is the inventory in Ansible's INI format.
func (inv Inventory) INI() string {
	var ini strings.Builder
	for _, h := range inv.hosts {
		ini.WriteString(h.name)
		for key, value := range plan.Sorted(h.vars) {
			// Ansible splits the line as a shell does, then reads each value as a Python literal.
			if !plainValue.MatchString(value) {
				value = shellescape.Quote(strconv.Quote(value))
			}
			fmt.Fprintf(&ini, " %s=%s", key, value)
		}
		ini.WriteString("\n")
	}
	for name, g := range plan.Sorted(inv.groups) {
		if len(g.children) > 0 {
			name += ":children"
		}
		fmt.Fprintf(&ini, "\n[%s]\n", name)
		for _, member := range slices.Concat(g.hosts, g.children) {
			ini.WriteString(member + "\n")
		}
	}
	return ini.String()
}

// YAML is the inventory in Ansible's YAML format.
func (inv Inventory) YAML() string {
	var entry func(name string) yamlGroup
	nested := map[string]bool{}
	entry = func(name string) yamlGroup {
		g := yamlGroup{Children: map[string]yamlGroup{}}
		for _, member := range inv.groups[name].hosts {
			g.Hosts = append(g.Hosts, host{name: member})
		}
		for _, child := range inv.groups[name].children {
			g.Children[child], nested[child] = entry(child), true
		}
		return g
	}
	all := yamlGroup{Hosts: inv.hosts, Children: map[string]yamlGroup{}}
	for name := range inv.groups {
		all.Children[name] = entry(name)
	}
	maps.DeleteFunc(all.Children, func(name string, _ yamlGroup) bool { return nested[name] })
	return yamltext.Of(map[string]yamlGroup{"all": all})
}

type yamlGroup struct {
	Hosts    orderedHosts         `yaml:"hosts,omitempty"`
	Children map[string]yamlGroup `yaml:"children,omitempty"`
}

// orderedHosts is a map that keeps its order: playbooks take a group's first host for the primary.
type orderedHosts []host

func (hosts orderedHosts) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, h := range hosts {
		var name, vars yaml.Node
		if err := errors.Join(name.Encode(h.name), vars.Encode(h.vars)); err != nil {
			return nil, err
		}
		mapping.Content = append(mapping.Content, &name, &vars)
	}
	return mapping, nil
}
