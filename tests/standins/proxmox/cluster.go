package proxmox

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const firstVMID = 100

func (c *call) getVersion() (any, error) {
	return struct {
		Version string  `json:"version"`
		Release Version `json:"release"`
		RepoID  string  `json:"repoid"`
	}{string(c.opts.Version) + ".1", c.opts.Version, "0123456789abcdef"}, nil
}

// resource is an entry of /cluster/resources, and of the lists that are made from it.
type resource struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Node       string `json:"node"`
	Status     string `json:"status"`
	VMID       int    `json:"vmid,omitempty"`
	Name       string `json:"name,omitempty"`
	Pool       string `json:"pool,omitempty"`
	Tags       string `json:"tags,omitempty"`
	Lock       string `json:"lock,omitempty"`
	Template   *int   `json:"template,omitempty"`
	Storage    string `json:"storage,omitempty"`
	PluginType string `json:"plugintype,omitempty"`
	Content    string `json:"content,omitempty"`
	Shared     *int   `json:"shared,omitempty"`
	MaxCPU     int    `json:"maxcpu,omitempty"`
	Mem        int64  `json:"mem,omitempty"`
	MaxMem     int64  `json:"maxmem,omitempty"`
	Disk       int64  `json:"disk,omitempty"`
	MaxDisk    int64  `json:"maxdisk,omitempty"`
}

func (c *call) listResources() (any, error) {
	wanted := func(kind string) bool { return cmp.Or(c.params["type"], kind) == kind }
	list := []resource{}
	for _, v := range c.vmsOn(nil) {
		if wanted("vm") && c.may(v.aclPath(), "VM.Audit") {
			entry := c.vmResource(v)
			if !c.may("/pool/"+v.pool, "Pool.Audit") {
				entry.Pool = ""
			}
			list = append(list, entry)
		}
	}
	for _, n := range c.nodes {
		if wanted("node") {
			list = append(list, c.nodeResource(n))
		}
		for _, st := range n.stores {
			if wanted("storage") && c.may(st.aclPath(), "Datastore.Audit") {
				list = append(list, storageResource(n, st))
			}
		}
	}
	return list, nil
}

// vmResource has only what the config gives until the VM's node has reported on it.
func (c *call) vmResource(v *vm) resource {
	entry := resource{
		ID: fmt.Sprint(v.kind.api, "/", v.id), Type: v.kind.api, Node: v.node.Name, Status: "unknown",
		VMID: v.id, Pool: v.pool, Tags: v.config["tags"], Lock: v.config["lock"],
	}
	if !v.node.down && time.Since(v.created) >= c.opts.Timing.Statistics {
		entry.Status, entry.Name, entry.Template = v.status(), v.name(), new(bit(v.isTemplate()))
		entry.MaxCPU, entry.MaxMem = v.config.cpus(), v.config.memory()
	}
	return entry
}

func (c *call) nodeResource(n *node) resource {
	entry := resource{ID: "node/" + n.Name, Type: "node", Node: n.Name, Status: "online"}
	if n.down {
		entry.Status = "offline"
	} else if c.may("/nodes/"+n.Name, "Sys.Audit") {
		entry.MaxCPU, entry.MaxMem, entry.Mem = n.CPUs, n.Memory, c.memoryInUse(n)
	}
	return entry
}

func storageResource(n *node, st *store) resource {
	entry := resource{
		ID: "storage/" + n.Name + "/" + st.Name, Type: "storage", Node: n.Name, Status: "unknown",
		Storage: st.Name, PluginType: st.Type, Content: strings.Join(st.Content, ","), Shared: new(bit(st.Shared)),
	}
	if !n.down {
		entry.Status, entry.Disk, entry.MaxDisk = "available", st.used(), st.Size
	}
	return entry
}

func (s *Simulator) memoryInUse(n *node) int64 {
	var used int64
	for _, v := range s.vmsOn(n) {
		if v.run != nil {
			used += v.config.memory()
		}
	}
	return used
}

func (c *call) listNodes() (any, error) {
	var list []resource
	for _, n := range c.nodes {
		list = append(list, c.nodeResource(n))
	}
	return list, nil
}

func (c *call) getClusterStatus() (any, error) {
	type entry struct {
		ID      string `json:"id"`
		Type    string `json:"type"`
		Name    string `json:"name"`
		Nodes   int    `json:"nodes,omitempty"`
		Quorate *int   `json:"quorate,omitempty"`
		NodeID  *int   `json:"nodeid,omitempty"`
		Online  *int   `json:"online,omitempty"`
		Local   *int   `json:"local,omitempty"`
	}
	var list []entry
	clustered := len(c.nodes) > 1
	if clustered {
		list = append(list, entry{ID: "cluster", Type: "cluster", Name: "lab", Nodes: len(c.nodes), Quorate: new(bit(c.quorate()))})
	}
	for i, n := range c.nodes {
		list = append(list, entry{
			ID: "node/" + n.Name, Type: "node", Name: n.Name, NodeID: new(i + bit(clustered)), Online: new(bit(!n.down)), Local: new(bit(i == 0)),
		})
	}
	return list, nil
}

// getNextID answers with a string, as Proxmox does in spite of its schema.
func (c *call) getNextID() (any, error) {
	if id, asked := c.params["vmid"]; asked {
		if c.vms[c.params.number("vmid")] != nil {
			return nil, badParam("vmid", "VM %s already exists", id)
		}
		return id, nil
	}
	id := firstVMID
	for c.vms[id] != nil {
		id++
	}
	return strconv.Itoa(id), nil
}

func (c *call) getNodeStatus() (any, error) {
	type memory struct {
		Total     int64  `json:"total"`
		Used      int64  `json:"used"`
		Free      int64  `json:"free"`
		Available *int64 `json:"available,omitempty"`
	}
	type cpuInfo struct {
		CPUs    int    `json:"cpus"`
		Cores   int    `json:"cores"`
		Sockets int    `json:"sockets"`
		MHz     string `json:"mhz"`
		HVM     string `json:"hvm"`
	}
	used := c.memoryInUse(c.node)
	ram := memory{Total: c.node.Memory, Used: used, Free: max(0, c.node.Memory-used)}
	if c.opts.Version == V9 {
		ram.Available = new(ram.Free)
	}
	return struct {
		Memory  memory    `json:"memory"`
		CPUInfo cpuInfo   `json:"cpuinfo"`
		Version string    `json:"pveversion"`
		Load    [3]string `json:"loadavg"`
	}{
		ram,
		cpuInfo{c.node.CPUs, c.node.CPUs, 1, "3000.000", "1"},
		fmt.Sprintf("pve-manager/%s.1/0123456789abcdef", c.opts.Version),
		[3]string{"0.00", "0.00", "0.00"},
	}, nil
}

const localZone = "/sdn/zones/localnetwork/"

// listNetwork hides the bridges that the token has no right on.
func (c *call) listNetwork() (any, error) {
	type entry struct {
		Name      string `json:"iface"`
		Type      string `json:"type"`
		Active    int    `json:"active"`
		VLANAware int    `json:"bridge_vlan_aware,omitempty"`
		MTU       int    `json:"mtu,omitempty,string"`
	}
	list := []entry{}
	kind := c.params["type"]
	if kind == "" || kind == "eth" {
		list = append(list, entry{Name: "eno1", Type: "eth", Active: 1})
	}
	for _, bridge := range c.node.Bridges {
		if (kind == "" || strings.HasSuffix(kind, "bridge")) && c.maySeeBridge(bridge.Name) {
			list = append(list, entry{bridge.Name, "bridge", 1, bit(bridge.VLANAware), bridge.MTU})
		}
	}
	return list, nil
}

func (c *call) maySeeBridge(name string) bool {
	paths := []string{localZone + name}
	for _, grant := range c.token.ACL {
		if strings.HasPrefix(grant.Path, localZone+name+"/") {
			paths = append(paths, grant.Path)
		}
	}
	for _, path := range paths {
		if c.may(path, "SDN.Audit", "SDN.Use") {
			return true
		}
	}
	return false
}
