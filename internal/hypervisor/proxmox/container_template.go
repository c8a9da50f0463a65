package proxmox

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/hypervisor"
)

// A template that Proxmox offers is stored under its own name, which can't show whose it is. So the marks of the
// containers made from it do: their image is its volume id and, unless the storage is shared, @ and the node.

var (
	archiveName  = regexp.MustCompile(`\.tar\.(gz|xz|zst|bz2)$`)
	errNoArchive = errors.New("a container template's name must end in .tar.gz, .tar.xz, .tar.zst or .tar.bz2")
)

func archiveExtension(source string) string {
	return archiveName.FindString(download.File{Source: source}.Name())
}

// withTemplate calls use with the volume id of the container's template, and with its mark's image if the template is ours.
func (d *Driver) withTemplate(ctx context.Context, m hypervisor.Machine, use func(template, ours string) error) error {
	if m.Image.Template == "" {
		extension := archiveExtension(m.Image.Source)
		if extension == "" {
			return errNoArchive
		}
		archive, err := download.Image(ctx, m.Image)
		if err != nil {
			return exhaustedError{err}
		}
		file := d.imageFile(archive, extension)
		return d.withImage(ctx, archive, "vztmpl", file, func() error { return use(d.storedID("vztmpl", file), file) })
	}
	image, err := d.templateImage(ctx, m)
	if err != nil {
		return err
	}
	d.countImport(image, 1)
	defer d.countImport(image, -1)
	isOurs, err := d.ensureTemplate(ctx, volume{VolID: m.Image.Template}, image)
	if err != nil {
		return err
	} else if !isOurs {
		image = ""
	}
	return use(m.Image.Template, image)
}

// templateImage is how a mark names the machine's template.
func (d *Driver) templateImage(ctx context.Context, m hypervisor.Machine) (string, error) {
	storages, err := d.storages(ctx, d.node)
	if storages[volume{VolID: m.Image.Template}.storage()].Shared == "1" {
		return m.Image.Template, err
	}
	return m.Image.Template + "@" + d.node, err
}

func (d *Driver) ensureTemplate(ctx context.Context, template volume, image string) (isOurs bool, _ error) {
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	switch has, err := d.hasFile(ctx, d.node, "vztmpl", template.VolID); {
	case err != nil:
		return false, err
	case !has:
		// This comes first, since a download may succeed with its answer lost.
		d.downloaded[image] = true
		return true, d.send(ctx, http.MethodPost, "/nodes/"+d.node+"/aplinfo", params{"storage": template.storage(), "template": template.file()})
	}
	marks, err := d.all(ctx)
	return d.downloaded[image] || slices.ContainsFunc(marks, func(m mark) bool { return m.image == image }), err
}

// releaseTemplate runs destroy on a guest, after deleting the template that only its mark names.
// In the other order, a crash would leave a template that nothing shows to be ours.
func (d *Driver) releaseTemplate(ctx context.Context, leaving mark, destroy func() error) error {
	if !strings.Contains(leaving.image, ":vztmpl/") {
		return destroy()
	}
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return err
	}
	defer unlock()
	// A container that is being made takes the template over.
	d.downloaded[leaving.image] = true
	if err := d.deleteUnusedTemplate(ctx, leaving.image, leaving.id); err != nil {
		return err
	}
	return destroy()
}

// abandonTemplate deletes a container's template if it is ours and no mark names it, since no later run would know it for ours.
// That is so when the container couldn't be made, or was still being destroyed while the last other one went.
func (d *Driver) abandonTemplate(ctx context.Context, m hypervisor.Machine) error {
	if m.Container == nil {
		return nil
	}
	unlock, err := d.locks.Lock(ctx, imagesLock)
	if err != nil {
		return err
	}
	defer unlock()
	for _, image := range []string{m.Image.Template, m.Image.Template + "@" + d.node} {
		if d.downloaded[image] {
			return d.deleteUnusedTemplate(ctx, image, 0)
		}
	}
	return nil
}

// deleteUnusedTemplate doesn't count the guest with the id that is leaving.
func (d *Driver) deleteUnusedTemplate(ctx context.Context, image string, leaving int) error {
	marks, err := d.all(ctx)
	if err != nil || d.isImporting(image) || slices.ContainsFunc(marks, func(m mark) bool { return m.image == image && m.id != leaving }) {
		return err
	}
	id, node, _ := strings.Cut(image, "@")
	node = cmp.Or(node, d.node)
	has, err := d.hasFile(ctx, node, "vztmpl", id)
	if has {
		err = d.deleteVolume(ctx, node, volume{VolID: id})
	}
	if err == nil {
		delete(d.downloaded, image)
	}
	return err
}
