package proxmox

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"maps"
	mathrand "math/rand/v2"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

func (c *call) createContainer() (any, error) {
	id, options := c.params.number("vmid"), maps.Clone(c.params)
	pool, start, template, keys := options.take("pool"), isTrue(options.take("start")), options.take("ostemplate"), options.take("ssh-public-keys")
	storage := cmp.Or(options.take("storage"), "local")
	delete(options, "vmid")
	delete(options, "node")
	fixed := values{"unprivileged": cmp.Or(options.take("unprivileged"), digit(c.opts.Version == V9))}

	if err := c.need("/", "Sys.Modify"); err != nil && c.opts.Version == V9 && !fixed.flag("unprivileged") {
		return nil, err
	}
	if err := cmp.Or(c.unused(id), vetSSHKeys(url.PathEscape(keys)), c.poolExists(pool)); err != nil {
		return nil, err
	}
	if c.needOnVM(id, pool, "VM.Allocate") != nil {
		return nil, errDenied
	}
	for _, option := range sortedKeys(options) {
		if err := c.mayConfigure(id, pool, fixed, options, option); err != nil {
			return nil, err
		}
	}
	options["rootfs"] = cmp.Or(options["rootfs"], storage+":4")
	if err := cmp.Or(c.vetTemplate(template), c.vetRoot(options), c.normaliseCT(options)); err != nil {
		return nil, err
	}
	if fixed.flag("unprivileged") {
		options["unprivileged"] = "1"
	}

	var v *vm
	err := c.holding(c.configLock(id), func() (err error) {
		v, err = c.claim(id, "create")
		return err
	})
	if err != nil {
		return nil, die("unable to create CT %d - %v", id, err)
	}
	return c.fork("vzcreate", id, func(c *call) error {
		if err := c.holding(c.configLock(id), func() error { return c.buildContainer(v, options, template, keys) }); err != nil {
			delete(c.vms, id)
			return die("unable to create CT %d - %v", id, err)
		}
		if err := c.joinPool(v, pool); err != nil || !start {
			return err
		}
		_, err := c.startContainer()
		return err
	}), nil
}

func (c *call) vetTemplate(id string) error {
	st, name, err := c.locate(id)
	if err == nil && name.content != "vztmpl" {
		return die("unable to use volume %s - content type needs to be 'vztmpl'", id)
	} else if err != nil {
		return err
	}
	return c.needVolume(st, name)
}

func (c *call) vetRoot(options values) error {
	volume := options.parsed("rootfs", rootKeys)["volume"]
	fresh := newDiskSyntax.FindStringSubmatch(volume)
	if strings.HasPrefix(volume, "/") {
		return forbidden("mount point type bind is only allowed for root@pam")
	} else if fresh == nil {
		return notImplemented("the simulator makes a container only on a new volume, given as storage:size")
	}
	st, err := c.store(c.node, fresh[1])
	if err != nil {
		return err
	} else if !st.holds("rootdir") {
		return badParam("storage", "storage '%s' does not support container directories", st.Name)
	}
	return c.need(st.aclPath(), "Datastore.AllocateSpace")
}

// makeRoot turns a vetted storage:size into a volume.
func (c *call) makeRoot(id int, config values) (*volume, error) {
	storage, size, _ := strings.Cut(config.parsed("rootfs", rootKeys)["volume"], ":")
	st, err := c.store(c.node, storage)
	if err != nil {
		return nil, err
	}
	root, err := c.allocate(st, allocation{owner: id, size: parseSize(size, GiB), root: true})
	if err != nil {
		return nil, err
	}
	root.setup, config["rootfs"] = &Setup{}, printRoot(root)
	return root, nil
}

func printRoot(root *volume) string { return root.id() + ",size=" + formatSize(root.size) }

// rootVolume is nil for a VM.
func (v *vm) rootVolume() *volume {
	return v.node.volume(v.config.parsed("rootfs", rootKeys)["volume"])
}

func (c *call) buildContainer(v *vm, config values, template, rootKeys string) error {
	root, err := c.makeRoot(v.id, config)
	if err != nil {
		return err
	}
	switch archive := c.node.volume(template); {
	case archive == nil:
		err = die("volume '%s' does not exist", template)
	case !isArchive(archive.dataPath()):
		err = die("command 'tar xpf -' failed: exit code 2")
	default:
		c.logf("extracting archive '%s'", archive.name)
		// The config is written here, without its lock, while the task has yet to make the host keys.
		config["arch"], config["ostype"] = "amd64", cmp.Or(config["ostype"], "debian")
		v.config, root.setup.RootKeys = config, rootKeys
		err = cmp.Or(c.pause(c.opts.Timing.Task), c.makeHostKeys(root.setup, cmp.Or(config["hostname"], "localhost")))
	}
	if err != nil {
		c.freeAll([]*volume{root})
		return err
	}
	c.warnOfNesting(v)
	config["hostname"], config["memory"], config["swap"] = v.name(), cmp.Or(config["memory"], "512"), cmp.Or(config["swap"], "512")
	return nil
}

func (c *call) warnOfNesting(v *vm) {
	if c.opts.Version == V9 && !v.config.parsed("features", featureKeys).flag("nesting") {
		c.warnf("Systemd 252 detected. You may need to enable nesting.")
	}
}

// makeHostKeys logs the keys in no set order, as Proxmox does. It leaves out the RSA key, which is slow to make.
func (c *call) makeHostKeys(setup *Setup, hostname string) error {
	_, edwards, errEdwards := ed25519.GenerateKey(nil)
	nist, errNIST := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(errEdwards, errNIST); err != nil {
		return err
	}
	short, _, _ := strings.Cut(hostname, ".")
	names, keys := []string{"ssh_host_ed25519_key", "ssh_host_ecdsa_key"}, []crypto.Signer{edwards, nist}
	setup.HostKeys = map[string]string{}
	for _, i := range mathrand.Perm(len(keys)) {
		private, errPrivate := ssh.MarshalPrivateKey(keys[i], "root@"+short)
		public, errPublic := ssh.NewPublicKey(keys[i].Public())
		if err := errors.Join(errPrivate, errPublic); err != nil {
			return err
		}
		setup.HostKeys[names[i]], setup.HostKeys[names[i]+".pub"] = string(pem.EncodeToMemory(private)), string(ssh.MarshalAuthorizedKey(public))
		c.logf("Creating SSH host key '%s' - this may take some time ...", names[i])
		c.logf("done: %s root@%s", ssh.FingerprintSHA256(public), short)
	}
	return nil
}

func (c *call) addContainer(existing ExistingVM, config values) error {
	c.kind = lxc
	if err := cmp.Or(badParams(allCTOptions.check(config)), c.poolExists(existing.Pool), c.vetRoot(config), c.normaliseCT(config)); err != nil {
		return err
	}
	v, err := c.claim(existing.ID, "create")
	if err != nil {
		return err
	}
	if _, err := c.makeRoot(v.id, config); err != nil {
		delete(c.vms, v.id)
		return err
	}
	v.config, v.pool, v.created = config, existing.Pool, time.Time{}
	if existing.Template {
		config["template"] = "1"
	}
	if existing.Running {
		v.run = &run{started: time.Now(), guest: newLightGuest(nil, false)}
	}
	return nil
}

func (c *call) destroyContainer() (any, error) {
	v, err := c.vm()
	if err != nil {
		return nil, err
	}
	force := c.params.flag("force")
	if err := cmp.Or(v.unprotected("can't remove CT %d", v.id), v.editable("")); err != nil {
		return nil, err
	}
	if err := v.destroyable(); err != nil && !force {
		return nil, err
	}
	return c.forkEditing("vzdestroy", func(c *call, v *vm) error {
		if force {
			if err := c.cutPower(v); err != nil {
				return err
			}
		}
		return c.destroy(v)
	})
}
