// Package stackfiletest has one stack file in the ways that people type it, for every reader of stack files to be held to.
package stackfiletest

import "strings"

// Mirror is where the stack's downloads come from.
const Mirror = "https://mirror.example.net"

// Plain is the stack as the manual would write it.
const Plain = `config:
  site:protect: false
  site:hypervisors:
    pve:
      proxmox: {node: proxmox, insecure: true}
      storage: Storage
  site:networks:
    lan:
      cidr: 192.168.1.0/24
      bridge: vmbr0
      gateway: 192.168.1.1
      dns: [192.168.1.18]
  site:clusters:
    prod:
      k3s: {version: v1.36.5+k3s1, mirror: "` + Mirror + `/k3s"}
      cilium: {version: 1.20.0, mirror: "` + Mirror + `/charts", gatewayApi: {mirror: "` + Mirror + `/gateway-api"}}
      image: {url: "` + Mirror + `/images/debian-12-lab-amd64.qcow2"}
      loadBalancerRange: 192.168.1.53-192.168.1.60
      secrets: {app/db: {port: "5432"}}
      servers:
        count: 1
        firstAddress: 192.168.1.41
        cpus: 3
        memory: 6GiB
        labels: {release: "1.10"}
      workers:
        app:
          addresses: [192.168.1.45]
          cpus: 3
          memory: 6GiB
          commands: [{run: uptime}]
`

// edited applies pairs of old and new text to Plain, each to the first place that has it.
func edited(edits ...string) string {
	text := Plain
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			panic("the stack file has no " + edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return text
}

// Same has files that mean what Plain means.
var Same = map[string]string{
	"Windows": "\ufeff" + strings.ReplaceAll(Plain, "\n", "\r\n"),
	"anchors and merge keys": "---\nx-size: &size {cpus: 2, memory: &memory 6GiB}\n" + edited(
		"        cpus: 3\n        memory: 6GiB", "        <<: *size\n        cpus: &cpus 03",
		"          cpus: 3\n          memory: 6GiB", "          cpus: *cpus\n          memory: *memory") + "---\n",
	"quotes": edited("count: 1", `count: "1"`, "cpus: 3", "cpus: ' 3'", "protect: false", `protect: "False"`,
		"insecure: true", "insecure: yes", `"5432"`, "5432"),
	"spellings":          edited("v1.36.5", "1.36.5", "1.20.0", "v1.20.0", ".53-", ".53 - ", ".41", ".41/24", "6GiB", "6 GB", "cpus: 3", "cpus: 3.0"),
	"single values":      edited("[192.168.1.18]", "192.168.1.18", "[192.168.1.45]", "192.168.1.45", "[{run: uptime}]", "uptime"),
	"no namespace":       strings.ReplaceAll(Plain, "site:", "") + "  kubernetes:context: other\n",
	"keys with no value": edited("count: 1", "count: 1\n        disks:\n        tags: ~\n        osDisk: ''") + "  site:guests:\n",
}

// Refusal is a file that is refused, and a part of the reason.
type Refusal struct{ Text, Reason string }

// Refused has files that Pulumi can load, and that would be misread.
var Refused = map[string]Refusal{
	"a number for text":     {edited(`"1.10"`, "1.10"), `labels.release: YAML would turn 1.10 into 1.1.`},
	"a date for text":       {edited("count: 1", "count: 1\n        description: 2026-03-01"), `Write "2026-03-01", with the quotes.`},
	"a number for a secret": {edited(`"5432"`, "00123"), "app/db.port: YAML would take this for a number"},
	"a merged octal number": {"x-vlan: &vlan {vlan: 010}\n" + edited("bridge:", "<<: *vlan\n      bridge:"), "lan.vlan: YAML takes 010 for an octal number"},
	"a key outside config":  {Plain + "site:guests: {}\n", "site:guests: this key is outside `config:`"},
	"a key in both forms":   {Plain + "  protect: true\n", "site:protect: this is also set as protect"},
	"a second document":     {Plain + "---\nconfig: {}\n", "a second YAML document starts here"},
	"a path without --path": {Plain + "  site:ssh.user: me\n", "Indent user below ssh"},
	"a non-breaking space":  {edited("        cpus", "        \u00a0cpus"), "line 23 has a non-breaking space"},
}
