package proxmox

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

const maxSerial = 20

var (
	newDiskSyntax = regexp.MustCompile(`^([^/:\s]+):(\d+(?:\.\d+)?)$`)
	cloudInitName = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.\w+)?$`)
)

// drive is a parsed drive string. It is empty for an option that is unset.
type drive struct{ values }

func (v values) drive(option string) drive {
	p, _ := allVMOptions.lookup(option)
	return drive{v.parsed(option, p.keys)}
}

func (d drive) file() string      { return d.values["file"] }
func (d drive) isCDROM() bool     { return d.values["media"] == "cdrom" }
func (d drive) isCloudInit() bool { return cloudInitName.MatchString(d.file()) }
func (d drive) isEmpty() bool     { return d.file() == "none" || d.file() == "cdrom" }
func (d drive) String() string    { return d.printAfter(d.file(), "file") }

func (d drive) serial() string {
	serial, _ := url.PathUnescape(d.values["serial"])
	return serial
}

// on points the drive at a volume.
func (d drive) on(vol *volume) string {
	d.values["file"], d.values["size"] = vol.id(), formatSize(vol.size)
	delete(d.values, "import-from")
	delete(d.values, "format")
	return d.String()
}

// drives lists the options that are drives, in order.
func (v values) drives() []string {
	var options []string
	for _, option := range sortedKeys(v) {
		if isDrive(option) {
			options = append(options, option)
		}
	}
	return options
}

func (c *call) vetDrive(option string, d drive) error {
	fresh := newDiskSyntax.FindStringSubmatch(d.file())
	source := d.values["import-from"]
	switch {
	case d.values == nil, len(d.serial()) > maxSerial, d.isCDROM() && (family(option) == "virtio" || d.has("format")):
		return badParam(option, "unable to parse drive options")
	case source != "" && (fresh == nil || parseSize(fresh[2], GiB) != 0):
		return badParam(option, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	case strings.HasPrefix(d.file(), "/"), strings.HasPrefix(source, "/"):
		return die("Only root can pass arbitrary filesystem paths.")
	case d.file() == "cdrom":
		return c.need("/", "Sys.Console")
	case d.isEmpty(), strings.HasSuffix(d.file(), ":cloudinit"):
		return nil
	case fresh != nil && !d.isCDROM():
		return cmp.Or(c.vetTarget(fresh[1]), c.vetSource(option, source))
	}
	st, name, err := c.locate(d.file())
	if err != nil {
		return err
	}
	if err := c.needVolume(st, name); err != nil {
		return err
	}
	if name.content != "images" && name.content != "iso" {
		return badParam(option, "content type needs to be 'images' or 'iso'")
	}
	if name.content == "iso" && !d.isCDROM() {
		return badParam(option, "explicit 'media=cdrom' is required for iso images")
	}
	return nil
}

func (c *call) vetTarget(storage string) error {
	if err := c.need("/storage/"+storage, "Datastore.AllocateSpace"); err != nil {
		return err
	}
	st, err := c.store(c.node, storage)
	if err == nil && !st.holds("images") {
		return badParam("storage", "storage '%s' does not support vm images", storage)
	}
	return err
}

func (c *call) vetSource(option, source string) error {
	if source == "" {
		return nil
	}
	st, name, err := c.locate(source)
	switch {
	case err != nil:
		return err
	case name.content == "images":
		return c.needOnVM(name.owner, "", "VM.Clone")
	case name.content == "import":
		return c.needVolume(st, name)
	default:
		return badParam(option, "%s has wrong type '%s' - needs to be 'images' or 'import'", source, name.content)
	}
}

// createDrive makes or finds a vetted drive's volume, and returns the drive as the config will have it.
// The volume is returned only if it is new.
func (c *call) createDrive(v *vm, option string, d drive) (string, *volume, error) {
	if d.isEmpty() {
		delete(d.values, "size")
		return d.String(), nil, nil
	}
	storage, name, _ := strings.Cut(d.file(), ":")
	st, err := c.store(c.node, storage)
	if err != nil {
		return "", nil, err
	}
	want := allocation{owner: v.id, format: d.values["format"]}
	switch {
	case name == "cloudinit":
		for _, other := range v.future().drives() {
			if other != option && v.future().drive(other).isCloudInit() {
				return "", nil, die("%s - cloud-init drive is already attached at '%s'", option, other)
			}
		}
		want, d.values["media"] = cloudInitDisk(st, v.id), "cdrom"
	case !newDiskSyntax.MatchString(d.file()):
		if st.volumes[name] == nil {
			return "", nil, die("volume %s does not exist", d.file())
		}
		return d.on(st.volumes[name]), nil, nil
	case d.has("import-from"):
		if want.source, want.size, err = c.importSource(d.values["import-from"]); err != nil {
			return "", nil, die("cannot import from '%s' - %v", d.values["import-from"], err)
		}
		if !st.hasFiles() {
			want.format = ""
		}
	case option == "efidisk0":
		want.size = 528 * KiB
	default:
		want.size = parseSize(name, GiB)
	}
	vol, err := c.allocate(st, want)
	if err != nil && want.source != nil {
		err = die("cannot import from '%s' - %v", want.source.id(), err)
	}
	if err != nil {
		return "", nil, err
	}
	c.logf("%s: successfully created disk '%s'", option, d.on(vol))
	if d.isCloudInit() {
		delete(d.values, "size")
	}
	return d.String(), vol, nil
}

func cloudInitDisk(st *store, owner int) allocation {
	want := allocation{owner: owner, size: 4 * MiB, file: st.withExtension(fmt.Sprintf("vm-%d-cloudinit", owner), "qcow2")}
	if st.hasFiles() {
		want.format = "qcow2"
	}
	return want
}

func (c *call) importSource(id string) (*volume, int64, error) {
	source := c.node.volume(id)
	if source == nil {
		return nil, 0, die("could not get size of '%s'", id)
	}
	if source.content == "images" {
		return source, source.size, nil
	}
	size, _, err := probeImage(source.dataPath(), source.format)
	return source, size, err
}

// setAside deals with a drive that has left its slot. Its own disk becomes unused, its
// cloud-init drive is erased, and any other volume is just forgotten.
func (c *call) setAside(v *vm, d drive) {
	vol := v.node.volume(d.file())
	switch {
	case vol == nil || vol.owner != v.id:
	case d.isCloudInit():
		c.freeAll([]*volume{vol})
	default:
		for n := range slots["unused"] {
			if slot := fmt.Sprint("unused", n); !v.config.has(slot) {
				v.config[slot] = vol.id()
				return
			}
		}
	}
}

// erase frees the volume of a drive that is being removed for good, if it is the VM's own.
func (c *call) erase(v *vm, option string) error {
	vol := v.node.volume(v.config.drive(option).file())
	if vol == nil || vol.owner != v.id {
		return nil
	}
	if err := c.need(vol.store.aclPath(), "Datastore.AllocateSpace"); err != nil {
		return err
	}
	for _, other := range v.config.drives() {
		if other != option && v.config.drive(other).file() == vol.id() {
			return die("unable to delete '%s' - volume is still in use (snapshot?)", vol.id())
		}
	}
	return c.free(vol)
}

// dropStaleUnused does what writing a config does: a volume that is attached is no longer unused.
func (v *vm) dropStaleUnused() {
	seen := map[string]bool{}
	for _, config := range []values{v.config, v.pending} {
		for _, option := range config.drives() {
			seen[config.drive(option).file()] = true
		}
	}
	for _, option := range sortedKeys(v.config) {
		if file := v.config[option]; isUnused(option) {
			if seen[file] {
				delete(v.config, option)
			}
			seen[file] = true
		}
	}
}
