package proxmox

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"
)

// onWire is an option as JSON has it: a number where the schema says integer or boolean, and else a string.
func (v *vm) onWire(option, value string) json.RawMessage {
	if option == "cipassword" {
		value = "**********"
	}
	options := allVMOptions
	if v.kind == lxc {
		options = allCTOptions
	}
	if p, _ := options.lookup(option); p.kind == "integer" || p.kind == "boolean" {
		n, _ := strconv.Atoi(value)
		return json.RawMessage(strconv.Itoa(n))
	}
	quoted, _ := json.Marshal(value)
	return quoted
}

func (c *call) getConfig() (any, error) {
	v, err := c.vm()
	if err != nil {
		return nil, err
	}
	config := v.future()
	if c.params.flag("current") {
		config = v.config
	}
	reply := map[string]json.RawMessage{"digest": v.onWire("digest", v.digest())}
	for option, value := range config {
		reply[option] = v.onWire(option, value)
	}
	return reply, nil
}

func (c *call) getPending() (any, error) {
	v, err := c.vm()
	if err != nil {
		return nil, err
	}
	type entry struct {
		Key     string          `json:"key"`
		Value   json.RawMessage `json:"value,omitempty"`
		Pending json.RawMessage `json:"pending,omitempty"`
		Delete  int             `json:"delete,omitempty"`
	}
	list := []entry{{Key: "digest", Value: v.onWire("digest", v.digest())}}
	all := maps.Clone(v.config)
	maps.Copy(all, v.pending)
	for _, option := range sortedKeys(all) {
		item := entry{Key: option}
		if v.config.has(option) {
			item.Value = v.onWire(option, v.config[option])
		}
		if v.pending.has(option) {
			item.Pending = v.onWire(option, v.pending[option])
		}
		if forced, ok := v.deleting[option]; ok {
			item.Delete = 1 + bit(forced)
		}
		list = append(list, item)
	}
	return list, nil
}

type vmStatus struct {
	VMID      int    `json:"vmid"`
	Name      string `json:"name"`
	Status    string `json:"status"`
	QMPStatus string `json:"qmpstatus,omitempty"`
	CPUs      int    `json:"cpus"`
	MaxMem    int64  `json:"maxmem"`
	Uptime    int    `json:"uptime"`
	Tags      string `json:"tags,omitempty"`
	Lock      string `json:"lock,omitempty"`
	Template  int    `json:"template,omitempty"`
	Agent     int    `json:"agent,omitempty"`
}

func (v *vm) summary() vmStatus {
	status := vmStatus{
		VMID: v.id, Name: v.name(), Status: v.status(), CPUs: v.config.cpus(), MaxMem: v.config.memory(),
		Tags: v.config["tags"], Lock: v.config["lock"], Template: bit(v.isTemplate()),
	}
	if v.run != nil {
		status.Uptime = int(time.Since(v.run.started).Seconds())
	}
	return status
}

func (c *call) listVMs() (any, error) {
	list := []vmStatus{}
	// Proxmox promises no order.
	for _, v := range slices.Backward(c.vmsOn(c.node)) {
		if v.kind == c.kind && c.may(v.aclPath(), "VM.Audit") {
			list = append(list, v.summary())
		}
	}
	return list, nil
}

func (c *call) getVMStatus() (any, error) {
	v, err := c.vm()
	if err != nil {
		return nil, err
	}
	status := v.summary()
	if v.kind == qemu {
		status.QMPStatus, status.Agent = v.status(), bit(v.config.hasAgent())
	}
	return status, nil
}
