package proxmox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
)

type storage struct {
	Storage, Type, Content string
	Active, Avail, Shared  text
}

// onFiles tells storage whose volumes are files, and so have an extension and a format.
func (s storage) onFiles() bool {
	return slices.Contains([]string{"dir", "nfs", "cifs", "glusterfs", "cephfs"}, s.Type)
}

func (d *Driver) storages(ctx context.Context, node string) (map[string]storage, error) {
	list, err := get[[]storage](ctx, d, fmt.Sprintf("/nodes/%s/storage", node), nil)
	storages := map[string]storage{}
	for _, s := range list {
		storages[s.Storage] = s
	}
	return storages, err
}

type volume struct {
	VolID string
	Size  text
}

// file is the last part of a volume's id.
func (v volume) file() string { return v.VolID[strings.LastIndexAny(v.VolID, ":/")+1:] }

// storage is the first part of a volume's id.
func (v volume) storage() string {
	storage, _, _ := strings.Cut(v.VolID, ":")
	return storage
}

func contentPath(node, storage string) string {
	return fmt.Sprintf("/nodes/%s/storage/%s/content", node, storage)
}

// findVolume returns nil if it is certain that the storage has no matching volume.
func (d *Driver) findVolume(ctx context.Context, node, storage, content string, matches func(file string) bool) (*volume, error) {
	pick := func(volumes []volume) *volume {
		if i := slices.IndexFunc(volumes, func(v volume) bool { return matches(v.file()) }); i >= 0 {
			return new(volumes[i])
		}
		return nil
	}
	key, asked := contentPath(node, storage)+"?"+content, time.Now()
	// Only a new list shows that a volume is absent.
	if found := pick(d.recentVolumes(key)); found != nil {
		return found, nil
	}
	volumes, err := get[[]volume](ctx, d, contentPath(node, storage), params{"content": content})
	if err != nil {
		return nil, err
	}
	d.noteVolumes(key, listing{volumes, asked})
	if found := pick(volumes); found != nil {
		return found, nil
	}
	// The list leaves out what the token may not use.
	return nil, d.require(ctx, "/storage/"+storage, "Datastore.Allocate")
}

// hasFile reports whether the node has the file with an id such as local:iso/a.iso.
func (d *Driver) hasFile(ctx context.Context, node, content, id string) (bool, error) {
	wanted := volume{VolID: id}
	found, err := d.findVolume(ctx, node, wanted.storage(), content, func(file string) bool { return file == wanted.file() })
	return found != nil, err
}

func (d *Driver) deleteVolume(ctx context.Context, node string, v volume) error {
	storage := v.storage()
	err := d.send(ctx, http.MethodDelete, contentPath(node, storage)+"/"+url.PathEscape(v.VolID), nil)
	if err != nil && !busyText.MatchString(err.Error()) {
		// An earlier attempt whose answer was lost may have been quicker.
		if left, _ := get[[]volume](ctx, d, contentPath(node, storage), nil); left != nil && !slices.ContainsFunc(left, func(l volume) bool { return l.VolID == v.VolID }) {
			return nil
		}
	}
	return err
}

// upload replaces a file on the image storage.
func (d *Driver) upload(ctx context.Context, content, file string, body io.Reader, size int64, checksum plan.Checksum) error {
	defer d.noteWrite()
	fields := map[string]string{"content": content}
	fields["checksum-algorithm"], fields["checksum"] = checksum.Split()
	var upid string
	// The library's upload takes no context. The transport limits the wait for the answer, and the body ends with the context.
	if err := d.client.UploadReader(fmt.Sprintf("/nodes/%s/storage/%s/upload", d.node, d.host.Proxmox.ImageStorage), fields, file, body, size, &upid); err != nil {
		return err
	}
	return d.await(ctx, upid)
}

func (d *Driver) seedFile(machine string) string {
	return fmt.Sprintf("k3svm-%s-%s.iso", d.owner, machine)
}

func (d *Driver) findSeed(ctx context.Context, seed hypervisor.Seed) (*volume, error) {
	return d.findVolume(ctx, d.node, d.host.Proxmox.ImageStorage, "iso", func(file string) bool { return file == d.seedFile(seed.Machine) })
}

// PutSeed uploads a machine's cloud-init ISO. Proxmox's own cloud-init takes no host key without snippets, which need SSH.
func (d *Driver) PutSeed(ctx context.Context, seed hypervisor.Seed, iso []byte) error {
	checksum := plan.Checksum(fmt.Sprintf("sha256:%x", sha256.Sum256(iso)))
	return d.do(ctx, "uploading the cloud-init ISO of "+seed.Machine, func() error {
		return d.upload(ctx, "iso", d.seedFile(seed.Machine), bytes.NewReader(iso), int64(len(iso)), checksum)
	})
}

// HasSeed reports whether a machine's cloud-init ISO is there.
func (d *Driver) HasSeed(ctx context.Context, seed hypervisor.Seed) (bool, error) {
	return step(ctx, d, "reading the cloud-init ISO of "+seed.Machine, func() (bool, error) {
		found, err := d.findSeed(ctx, seed)
		return found != nil, err
	})
}

// DeleteSeed removes a machine's cloud-init ISO.
func (d *Driver) DeleteSeed(ctx context.Context, seed hypervisor.Seed) error {
	return d.do(ctx, "deleting the cloud-init ISO of "+seed.Machine, func() error {
		found, err := d.findSeed(ctx, seed)
		if err != nil || found == nil {
			return err
		}
		return d.deleteVolume(ctx, d.node, *found)
	})
}
