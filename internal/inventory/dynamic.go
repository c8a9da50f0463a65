package inventory

import "maps"

// WithVars returns a copy in which hosts have more variables, by host name. Ansible reads no value as a template.
func (inv Inventory) WithVars(more map[string]map[string]string) Inventory {
	hosts := make([]host, len(inv.hosts))
	for i, h := range inv.hosts {
		hosts[i] = host{h.name, maps.Clone(h.vars)}
		for name, value := range more[h.name] {
			hosts[i].vars[name] = literal(value)
		}
	}
	return Inventory{hosts, inv.groups}
}

// HostVars is what an inventory script answers to --host, by host name.
func (inv Inventory) HostVars() map[string]map[string]string {
	all := map[string]map[string]string{}
	for _, h := range inv.hosts {
		all[h.name] = h.vars
	}
	return all
}

// List is what an inventory script answers to --list, to be written as JSON.
func (inv Inventory) List() map[string]any {
	// Ansible takes a group with no key for a host, and refuses a null.
	type listedGroup struct {
		Hosts    []string `json:"hosts"`
		Children []string `json:"children,omitempty"`
	}
	list := map[string]any{"_meta": map[string]any{"hostvars": inv.HostVars()}}
	for name, g := range inv.groups {
		list[name] = listedGroup{append([]string{}, g.hosts...), g.children}
	}
	return list
}
