package proxmox

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// vet checks the options of a create or an update before any work starts, and normalises them in place.
func (c *call) vet(options values, id int, pool string) error {
	if options.has("cdrom") {
		options["ide2"] = options.take("cdrom") + ",media=cdrom"
	}
	for _, option := range sortedKeys(options) {
		if err := c.vetValue(options, option); err != nil {
			return err
		}
		if err := c.maySet(id, pool, options, option); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) vetValue(options values, option string) error {
	switch {
	case isDrive(option), isUnused(option):
		return c.vetDrive(option, options.drive(option))
	case isNIC(option):
		options[option] = printNIC(options.parsed(option, nicKeys))
	case option == "description":
		options[option] = strings.TrimRightFunc(options[option], unicode.IsSpace)
	case option == "sshkeys":
		return vetSSHKeys(options[option])
	}
	return nil
}

// maySet checks the right to set or remove an option with the value that it has in options.
func (c *call) maySet(id int, pool string, options values, option string) error {
	group := optionGroup(option)
	switch {
	case c.isRoot(), option == "tags": // Tags are checked as they are written.
		return nil
	case group == rootOnly:
		return die("only root can set '%s' config", option)
	case family(option) == "serial" && options.has(option) && options[option] != "socket":
		return die("only root can set '%s' config for real devices", option)
	case option == "startup":
		return cmp.Or(c.needOnVM(id, pool, group), c.need("/", "Sys.Modify"))
	case isNIC(option):
		return cmp.Or(c.needOnVM(id, pool, group), c.needBridge(options.parsed(option, nicKeys)))
	case group == "VM.Config.Cloudinit":
		return c.needOnVM(id, pool, group, "VM.Config.Network")
	case group != byMedium:
		return c.needOnVM(id, pool, group)
	case options.drive(option).isCloudInit():
		return cmp.Or(c.needOnVM(id, pool, "VM.Config.Cloudinit"), c.needOnVM(id, pool, "VM.Config.CDROM"))
	case options.drive(option).isCDROM():
		return c.needOnVM(id, pool, "VM.Config.CDROM")
	default:
		return c.needOnVM(id, pool, "VM.Config.Disk")
	}
}

func (c *call) needBridge(nic values) error {
	path := localZone + nic["bridge"]
	if !nic.has("bridge") || c.may(path, "SDN.Use") {
		return nil
	}
	if nic.has("tag") {
		path += "/" + nic["tag"]
	}
	return c.need(path, "SDN.Use")
}

func vetSSHKeys(encoded string) error {
	keys, err := url.PathUnescape(encoded)
	if err != nil {
		return die("SSH public key validation error")
	}
	for line := range strings.Lines(keys) {
		// A key's blob starts with its type, which is the word before it.
		words := strings.Fields(line)
		isKey := func(word string) bool {
			blob, err := base64.StdEncoding.DecodeString(word)
			at := slices.Index(words, word)
			return err == nil && at > 0 && len(blob) > 32 && strings.HasPrefix(string(blob[4:]), words[at-1])
		}
		if len(words) > 0 && !strings.HasPrefix(words[0], "#") && !slices.ContainsFunc(words, isKey) {
			return die("SSH public key validation error")
		}
	}
	return nil
}

func vetBalloon(config values) error {
	if int64(config.number("balloon"))*MiB > config.memory() {
		return die("balloon value too large (must be smaller than assigned memory)")
	}
	return nil
}
