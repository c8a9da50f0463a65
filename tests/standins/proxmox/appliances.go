package proxmox

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

func (c *call) listAppliances() (any, error) {
	type entry struct {
		Template string `json:"template"`
		Package  string `json:"package"`
		Type     string `json:"type"`
		Section  string `json:"section"`
	}
	list := []entry{}
	for _, file := range c.opts.Appliances {
		name, _, _ := strings.Cut(file, "_")
		list = append(list, entry{file, name, "lxc", "system"})
	}
	return list, nil
}

func (c *call) downloadAppliance() (any, error) {
	file := c.params["template"]
	if !slices.Contains(c.opts.Appliances, file) {
		return nil, badParam("template", "no such template")
	}
	if st, err := c.store(c.node, c.params["storage"]); err == nil && !st.holds("vztmpl") {
		return nil, die("storage '%s' does not support templates", st.Name)
	}
	vol, err := c.newFile(c.params["storage"], "vztmpl", file)
	if err != nil {
		return nil, err
	}
	return c.fork("download", file, func(c *call) error {
		if vol.store.volumes[vol.name] != nil {
			c.logf("file already exists with the expected checksum, no need to download")
			return nil
		}
		return c.write(vol, Archive())
	}), nil
}

func (c *call) write(vol *volume, content []byte) error {
	file, err := c.spool(bytes.NewReader(content))
	if err != nil {
		return err
	}
	return c.install(vol, file)
}

// AddFile stores a file as someone else would, under an id such as local:vztmpl/a.tar.zst. The node defaults to the first.
// See Archive, InstallerISO and Image for its content.
func (s *Simulator) AddFile(node, id string, content []byte) error {
	storage, name, _ := strings.Cut(id, ":")
	folder, file, _ := strings.Cut(name, "/")
	return s.asRoot(node, func(c *call) error {
		vol, err := c.newFile(storage, folder, file)
		if err != nil {
			return fmt.Errorf("add %s: %w", id, err)
		}
		return c.write(vol, content)
	})
}
