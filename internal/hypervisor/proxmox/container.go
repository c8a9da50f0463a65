package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/hypervisor"
)

func containerOptions(m hypervisor.Machine) params {
	c, first := m.Container, m.Networks[m.NICs[0].Network]
	var servers []string
	for _, server := range first.DNS {
		servers = append(servers, server.String())
	}
	wanted := params{
		"hostname": m.Hostname(), "cores": strconv.Itoa(m.Hardware.CPUs), "swap": fmt.Sprint(int64(c.Swap)),
		"nameserver": strings.Join(servers, " "), "searchdomain": first.Domain,
		// The default differs between releases.
		"unprivileged": flag(!c.Privileged),
	}
	// Only root may touch the features of a privileged container.
	if !c.Privileged {
		wanted["features"] = map[bool]string{true: "nesting=1"}[c.Nesting]
	}
	for i, nic := range m.NICs {
		network, name, route := m.Networks[nic.Network], fmt.Sprint("eth", i), ""
		if i == 0 {
			if name = cmp.Or(c.NICName, name); network.Gateway.IsValid() {
				route = ",gw=" + network.Gateway.String()
			}
		}
		wanted[fmt.Sprint("net", i)] = fmt.Sprintf("name=%s,hwaddr=%s,ip=%s%s%s",
			name, strings.ToUpper(nic.MAC()), netip.PrefixFrom(nic.Address, network.CIDR.Bits()), route, attachment(network))
	}
	return wanted
}

// awaitNameless waits for the containers that others are making on the node. One may be this machine, from a run that crashed:
// until its template is unpacked it has no name, tag or mark, and only a fixed id would lead to it.
func (d *Driver) awaitNameless(ctx context.Context, m hypervisor.Machine) error {
	if _, isKnown := d.known(m.Name); isKnown || m.Container == nil || m.VMID != 0 {
		return nil
	}
	return d.do(ctx, "looking for "+m.Name, func() error {
		guests, err := d.guests(ctx)
		for _, g := range guests {
			if g.Type == lxc && g.Node == d.node && g.Lock == "create" && !claims.heldForOther(g.VMID, d.claimant(m.Name)) {
				return fmt.Errorf("%s is being made: %w", g.place(), errAgain)
			}
		}
		return err
	})
}

func (d *Driver) createContainer(ctx context.Context, m hypervisor.Machine, id int) error {
	if m.RootKey == "" {
		return errors.New("there is no key to log in to a new container with")
	}
	return d.withTemplate(ctx, m, func(template, ours string) error {
		return d.create(ctx, m, id, ours, params{"ostemplate": template, rootSlot: newDisk(m.OSDisk), "ssh-public-keys": m.RootKey})
	})
}

func (d *Driver) alignContainer(ctx context.Context, v *vm, m hypervisor.Machine) (err error) {
	mark := v.mark
	if !mark.booted && mark.hostKey == "" {
		if mark.hostKey, err = d.createdHostKey(ctx, v); err != nil {
			return err
		}
	}
	if err := d.joinPool(ctx, v); err != nil {
		return err
	}
	changes := v.changes(d.options(m, mark))
	if changes["unprivileged"] != "" {
		return fmt.Errorf("whether %s is privileged was settled when it was made, and can't change", v.place)
	}
	if nesting, differs := changes["features"]; differs {
		// Features that root has set are sent back as they are, or the call is refused.
		features := strings.Split(v.get("features"), ",")
		features = slices.DeleteFunc(features, func(f string) bool { return strings.HasPrefix(f, "nesting=") })
		changes["features"] = strings.Trim(strings.Join(append(features, nesting), ","), ",")
	}
	return d.configure(ctx, v, changes)
}

var hostKeyText = regexp.MustCompile(`'ssh_host_ed25519_key'.*\ndone: (SHA256:[A-Za-z0-9+/]{43})`)

// createdHostKey reads the fingerprint that Proxmox logged while it made a container. It goes by the list of tasks,
// since the run that started the task may be gone. The latest for an id is that of the container which has it now.
func (d *Driver) createdHostKey(ctx context.Context, v *vm) (string, error) {
	tasks, err := get[[]struct{ UPID string }](ctx, d, "/nodes/"+d.node+"/tasks",
		params{"vmid": strconv.Itoa(v.id), "typefilter": "vzcreate", "source": "all", "limit": "1"})
	if err != nil {
		return "", err
	}
	var log taskLog
	if len(tasks) > 0 {
		// The config is written, and unlocked, before the keys are made.
		if err := d.await(ctx, tasks[0].UPID); err != nil {
			return "", err
		}
		if err := log.read(ctx, d, taskPath(d.node, tasks[0].UPID)); err != nil {
			return "", err
		}
	}
	found := hostKeyText.FindStringSubmatch(log.last(len(log)))
	if found == nil {
		return "", fmt.Errorf("the task that made %s logged no ed25519 host key, so no login to it can be trusted.\n"+
			"  Its template must have an SSH server. If it has, remove the container with `pct destroy %d`, and run `pulumi up` again", v.place, v.id)
	}
	return found[1], nil
}
