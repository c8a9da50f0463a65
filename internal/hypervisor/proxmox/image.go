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
	_, digest := image.Checksum.Split()
	file := d.imagePrefix() + digest[:16] + "." + header.Format
	d.countImport(file, 1)
	defer d.countImport(file, -1)
	if err := d.ensureImage(ctx, image, file); err != nil {
		return err
	}

	body := options(m, mark{owner: d.owner, machine: m.Name, id: id, image: file})
	for key, value := range body {
		if value == "" {
			delete(body, key)
		}
	}
	body["vmid"], body["boot"] = strconv.Itoa(id), "order="+osSlot
	body[osSlot] = fmt.Sprintf("%s:0,import-from=%s:import/%s%s", m.OSDisk.Storage, d.host.Proxmox.ImageStorage, file, diskOptions)
	return d.writing(ctx, func() error {
		if err := d.send(ctx, http.MethodPost, fmt.Sprintf("/nodes/%s/qemu", d.node), body); err != nil {
			return err
		}
		// Reading it records its claim on the image before ours ends.
		_, err := d.read(ctx, place{d.node, id})
		return err
	})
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
func (d *Driver) ensureImage(ctx context.Context, image download.File, file string) error {
	progress.Status(ctx, "waiting for %s", image.Name())
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return err
	}
	defer unlock()
	storage := d.host.Proxmox.ImageStorage
	stored, err := d.findVolume(ctx, d.node, storage, "import", func(name string) bool { return name == file })
	if err != nil || stored != nil {
		return err
	}
	if plan.IsURL(image.Source) {
		body := params{"content": "import", "filename": file, "url": image.Source}
		body["checksum-algorithm"], body["checksum"] = image.Checksum.Split()
		return d.send(ctx, http.MethodPost, fmt.Sprintf("/nodes/%s/storage/%s/download-url", d.node, storage), body)
	}
	content, size, err := image.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	return d.upload(ctx, "import", file, progress.Meter(ctx, "uploading "+image.Name(), size, content), size, image.Checksum)
}

// deleteUnusedImages keeps an image while a machine on this node, or with shared storage on any, was made from it.
func (d *Driver) deleteUnusedImages(ctx context.Context) error {
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return err
	}
	defer unlock()
	storages, err := d.storages(ctx, d.node)
	storage := storages[d.host.Proxmox.ImageStorage]
	if err != nil || !strings.Contains(storage.Content, "import") {
		return err
	}
	images, err := get[[]volume](ctx, d, contentPath(d.node, storage.Storage), params{"content": "import"})
	if err != nil {
		return err
	}
	for _, image := range images {
		if !strings.HasPrefix(image.file(), d.imagePrefix()) || d.isImporting(image.file()) {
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
		return g.Type != "qemu" || g.Template != "1" || g.Name != template && strconv.Itoa(g.VMID) != template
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
