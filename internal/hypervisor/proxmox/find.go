package proxmox

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/k3svm/k3svm/internal/hypervisor"
)

// mark is the last line of the description of each VM and container that we make. It names the guest's own id,
// so that a clone made by hand is not ours.
type mark struct {
	owner, machine string
	id             int
	// image is the base image, ISO or container template that we stored, which is kept while a guest names it.
	image  string
	booted bool
	// hostKey is the fingerprint that a container was made with, until it has booted.
	hostKey string
}

var markPattern = regexp.MustCompile(`(?m)^k3svm: stack=(\w+) machine=(\S+) vmid=(\d+) image=(\S*) booted=(true|false)(?: hostkey=(\S+))?\s*\z`)

func (m mark) under(description string) string {
	description += fmt.Sprintf("\n\nk3svm: stack=%s machine=%s vmid=%d image=%s booted=%t", m.owner, m.machine, m.id, m.image, m.booted)
	if m.hostKey != "" {
		description += " hostkey=" + m.hostKey
	}
	return description
}

func readMark(description string) (text string, m mark) {
	group := markPattern.FindStringSubmatch(description)
	if group == nil {
		return description, mark{}
	}
	id, _ := strconv.Atoi(group[3])
	return strings.TrimSpace(strings.TrimSuffix(description, group[0])), mark{group[1], group[2], id, group[4], group[5] == "true", group[6]}
}

// The kinds of guest, as the API's paths spell them. They share one range of ids.
const (
	qemu = "qemu"
	lxc  = "lxc"
)

func kindOf(m hypervisor.Machine) string {
	if m.Container != nil {
		return lxc
	}
	return qemu
}

type place struct {
	node string
	kind string
	id   int
}

func (p place) path(rest string) string {
	return fmt.Sprintf("/nodes/%s/%s/%d%s", p.node, p.kind, p.id, rest)
}

func (p place) String() string {
	if p.kind == lxc {
		return fmt.Sprint("container ", p.id)
	}
	return fmt.Sprint("VM ", p.id)
}

// vm is the config of a VM or a container, with its pending values laid over it.
type vm struct {
	place
	config map[string]text
	mark   mark
}

func (v *vm) get(key string) string { return string(v.config[key]) }

// listed is a guest as /cluster/resources has it. Name and tags lag by some seconds, and are missing while its node is down.
type listed struct {
	VMID                         int
	Node, Name, Type, Tags, Lock string
	Template                     text
}

func (l listed) place() place { return place{l.Node, l.Type, l.VMID} }

// mayBeOurs spares us reading the config of every guest in a large cluster.
func (l listed) mayBeOurs() bool {
	return l.Name == "" || slices.Contains(splitTags(l.Tags), ourTag)
}

func (d *Driver) guests(ctx context.Context) ([]listed, error) {
	guests, err := get[[]listed](ctx, d, "/cluster/resources", params{"type": "vm"})
	d.noteListed(guests)
	return guests, err
}

var noConfigText = regexp.MustCompile(`Configuration file '.*' does not exist`)

// read returns nil if the node has no such VM. One that another node has reads the same.
func (d *Driver) read(ctx context.Context, at place) (*vm, error) {
	config, err := get[map[string]text](ctx, d, at.path("/config"), nil)
	if failure, ok := pve.AsAPIError(err); ok && noConfigText.MatchString(failure.Error()) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	v := &vm{place: at, config: config}
	if _, m := readMark(v.get("description")); m.owner == d.owner && m.id == at.id {
		v.mark = m
	}
	if !v.isBeingMade() {
		d.remember(at, v.mark)
	}
	return v, nil
}

// isBeingMade is true while a VM's config is only a lock, which says nothing of whose it is.
func (v *vm) isBeingMade() bool { return v.get("lock") == "create" || v.get("lock") == "clone" }

// find returns the stack's VM or container of that name, wherever it is, or nil if it is certain that there is none.
// likelyID is the id that it should have, or 0.
func (d *Driver) find(ctx context.Context, name string, likelyID int) (*vm, error) {
	if at, isKnown := d.known(name); isKnown {
		if v, err := d.read(ctx, at); err != nil || v != nil && v.mark.machine == name {
			return v, err
		}
		d.forget(at.id)
	} else if at, isListed := d.hint(name); isListed {
		if v, _ := d.read(ctx, at); v != nil && v.mark.machine == name && !v.isBeingMade() {
			return v, nil
		}
	}
	guests, err := d.guests(ctx)
	if err != nil {
		return nil, err
	}
	isLikely := func(g listed) bool { return g.VMID == likelyID || g.Name == name }
	var others []listed
	for _, g := range guests {
		if m, isRead := d.markOf(g.VMID); isLikely(g) || m.machine == name {
			if v, err := d.readIfNamed(ctx, g, name); err != nil || v != nil {
				return v, err
			}
		} else if !isRead && g.mayBeOurs() && !claims.heldForOther(g.VMID, d.claimant(name)) {
			others = append(others, g)
		}
	}
	for _, g := range others {
		// A machine that is not expected on a node that is down must not keep others from being built.
		if v, err := d.readIfNamed(ctx, g, name); v != nil || err != nil && (g.Node == d.node || !pve.IsNodeUnreachable(err)) {
			return v, err
		}
	}
	return nil, d.checkNothingHidden(ctx, guests, likelyID)
}

func (d *Driver) readIfNamed(ctx context.Context, g listed, name string) (*vm, error) {
	v, err := d.read(ctx, g.place())
	switch {
	case err != nil:
		return nil, err
	case v == nil && g.Name == name:
		return nil, fmt.Errorf("%s has just moved or gone: %w", g.place(), errAgain)
	case v == nil:
		return nil, nil
	case v.isBeingMade() && v.node == d.node:
		return nil, fmt.Errorf("%s is being made: %w", g.place(), errAgain)
	case v.mark.machine == name:
		return v, nil
	default:
		return nil, nil
	}
}

// checkNothingHidden makes sure that a VM isn't merely left out of the list, as those are that the token may not see.
func (d *Driver) checkNothingHidden(ctx context.Context, guests []listed, likelyID int) error {
	if err := d.require(ctx, "/vms", "VM.Audit"); err != nil {
		return err
	}
	if likelyID == 0 || slices.ContainsFunc(guests, func(g listed) bool { return g.VMID == likelyID }) {
		return nil
	}
	return d.require(ctx, fmt.Sprint("/vms/", likelyID), "VM.Audit")
}

// all returns the marks of the stack's VMs on the nodes that answer.
func (d *Driver) all(ctx context.Context) ([]mark, error) {
	guests, err := d.guests(ctx)
	var marks []mark
	for _, g := range guests {
		if _, isRead := d.markOf(g.VMID); !isRead && g.mayBeOurs() {
			if _, err := d.read(ctx, g.place()); err != nil && !pve.IsNodeUnreachable(err) {
				return nil, err
			}
		}
		if m, _ := d.markOf(g.VMID); m.machine != "" {
			marks = append(marks, m)
		}
	}
	return marks, err
}

func splitTags(tags string) []string {
	return strings.FieldsFunc(strings.ToLower(tags), func(r rune) bool { return r == ';' || r == ',' || r == ' ' })
}
