package proxmox

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
)

const imagesLock = "images"

func (d *Driver) imagePrefix() string { return "k3svm-" + d.owner + "-image-" }

// isoPrefix has a dot, which keeps it apart from the seed of a machine whose name starts with "installer".
func (d *Driver) isoPrefix() string { return "k3svm-" + d.owner + "-installer." }

func (d *Driver) imageFile(image download.File, extension string) string {
	_, digest := image.Checksum.Split()
	return d.imagePrefix() + digest[:16] + extension
}

// storedID is the volume id of a file on the image storage.
func (d *Driver) storedID(content, file string) string {
	return d.host.Proxmox.ImageStorage + ":" + content + "/" + file
}

var headers once.Results[string, download.DiskImage]

// importImage makes a VM whose OS disk is a copy of the image.
func (d *Driver) importImage(ctx context.Context, m hypervisor.Machine, id int) error {
	image, err := download.Image(ctx, m.Image)
	if err != nil {
		return exhaustedError{err}
	}
	header, err := headers.Get(image.Source, func() (download.DiskImage, error) { return download.Describe(ctx, image.Source) })
	if err != nil {
		return exhaustedError{err}
	}
	// Proxmox goes by the extension, so Ubuntu's .img has to be stored as the qcow2 that it is.
	file := d.imageFile(image, "."+header.Format)
	return d.withImage(ctx, image, "import", file, func() error {
		disk := fmt.Sprintf("%s:0,import-from=%s%s", m.OSDisk.Storage, d.storedID("import", file), diskOptions)
		return d.create(ctx, m, id, file, params{osSlot: disk, "boot": "order=" + osSlot})
	})
}

// withImage stores an image, and keeps it while use gives a guest the mark that names it.
func (d *Driver) withImage(ctx context.Context, image download.File, content, file string, use func() error) error {
	d.countImport(file, 1)
	defer d.countImport(file, -1)
	if err := d.ensureImage(ctx, image, content, file); err != nil {
		return err
	}
	return use()
}

func (r *registry) countImport(file string, change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.imports[file] += change
}

func (r *registry) isImporting(file string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.imports[file] > 0
}

// ensureImage has the host download the image and verify it, or uploads a local one.
func (d *Driver) ensureImage(ctx context.Context, image download.File, content, file string) error {
	progress.Status(ctx, "waiting for %s", image.Name())
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return err
	}
	defer unlock()
	storage := d.host.Proxmox.ImageStorage
	stored, err := d.findVolume(ctx, d.node, storage, content, func(name string) bool { return name == file })
	if err != nil || stored != nil {
		return err
	}
	if plan.IsURL(image.Source) {
		body := params{"content": content, "filename": file, "url": image.Source}
		body["checksum-algorithm"], body["checksum"] = image.Checksum.Split()
		return d.send(ctx, http.MethodPost, fmt.Sprintf("/nodes/%s/storage/%s/download-url", d.node, storage), body)
	}
	opened, size, err := image.Open(ctx)
	if err != nil {
		return err
	}
	defer opened.Close()
	return d.upload(ctx, content, file, progress.Meter(ctx, "uploading "+image.Name(), size, opened), size, image.Checksum)
}

// deleteUnusedImages keeps an image, ISO or template archive while a machine on this node, or with shared storage on any, was made from it.
func (d *Driver) deleteUnusedImages(ctx context.Context) error {
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return err
	}
	defer unlock()
	storages, err := d.storages(ctx, d.node)
	storage := storages[d.host.Proxmox.ImageStorage]
	if err != nil {
		return err
	}
	var images []volume
	for content, prefix := range plan.Sorted(params{"import": d.imagePrefix(), "vztmpl": d.imagePrefix(), "iso": d.isoPrefix()}) {
		if !strings.Contains(storage.Content, content) {
			continue
		}
		all, err := get[[]volume](ctx, d, contentPath(d.node, storage.Storage), params{"content": content})
		if err != nil {
			return err
		}
		images = append(images, slices.DeleteFunc(all, func(v volume) bool { return !strings.HasPrefix(v.file(), prefix) })...)
	}
	for _, image := range images {
		if d.isImporting(image.file()) {
			continue
		}
		marks, err := d.all(ctx)
		used := slices.ContainsFunc(marks, func(m mark) bool {
			at, _ := d.known(m.machine)
			return m.image == image.file() && (at.node == d.node || storage.Shared == "1")
		})
		if err == nil && !used {
			err = d.deleteVolume(ctx, d.node, image)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findTemplate takes an id or a name. Of several with one name, it takes the one on this node.
func (d *Driver) findTemplate(ctx context.Context, template string) (listed, error) {
	guests, err := d.guests(ctx)
	if err != nil {
		return listed{}, err
	}
	matches := slices.DeleteFunc(guests, func(g listed) bool {
		return g.Type != qemu || g.Template != "1" || g.Name != template && strconv.Itoa(g.VMID) != template
	})
	if local := slices.DeleteFunc(slices.Clone(matches), func(g listed) bool { return g.Node != d.node }); len(local) > 0 {
		matches = local
	}
	switch len(matches) {
	case 0:
		return listed{}, fmt.Errorf("the token sees no VM template %s", template)
	case 1:
		return matches[0], nil
	default:
		return listed{}, fmt.Errorf("templates %d and %d are both named %s", matches[0].VMID, matches[1].VMID, template)
	}
}

// clone makes a VM from a template. It is given our options afterwards.
func (d *Driver) clone(ctx context.Context, m hypervisor.Machine, id int) error {
	template, err := d.findTemplate(ctx, m.Image.Template)
	if err != nil {
		return err
	}
	body := params{
		"newid": strconv.Itoa(id), "name": m.Name, "full": "0",
		"description": mark{owner: d.owner, machine: m.Name, id: id}.under(m.Description),
	}
	if !m.Image.LinkedClone {
		body["full"], body["storage"] = "1", m.OSDisk.Storage
	}
	if template.Node != d.node {
		body["target"] = d.node
	}
	return d.writing(ctx, func() error { return d.send(ctx, http.MethodPost, template.place().path("/clone"), body) })
}
