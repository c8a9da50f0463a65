package libvirt

import (
	"context"
	"fmt"
	"path"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
)

func (s session) basePrefix() string { return "base." + s.owner + ".image-" }

// createOSDisk lays a thin overlay on the base image, which it stores first if need be. An installer's disk is blank.
func (d *Driver) createOSDisk(ctx context.Context, m hypervisor.Machine) (err error) {
	var image download.File
	if !m.Image.IsInstaller() {
		if image, err = download.Image(ctx, m.Image); err != nil {
			return err
		}
		progress.Status(ctx, "waiting for %s", image.Name())
	}
	return d.changeStorage(ctx, "making the OS disk of "+m.Name, func(s session) error {
		pool := m.OSDisk.Storage
		// A disk whose domain was undefined by hand may hold the only copy of etcd, so the new domain boots from it.
		if size, err := s.volumeSize(pool, s.osVolume(m.Name)); err != nil || size != 0 {
			return err
		}
		if m.Image.IsInstaller() {
			_, err := s.createVolume(pool, s.osVolume(m.Name), "qcow2", m.OSDisk.Size.Bytes(), nil)
			return err
		}
		base, err := s.ensureBase(ctx, pool, image)
		if err != nil {
			return err
		}
		_, err = s.createVolume(pool, s.osVolume(m.Name), "qcow2", max(m.OSDisk.Size, base.size).Bytes(), &base.StorageVolumeBackingStore)
		return err
	})
}

type baseImage struct {
	libvirtxml.StorageVolumeBackingStore
	size plan.Size
}

// ensureBase takes a base image as whole only if an overlay rests on it. libvirt can't rename a volume,
// so one without may be an upload that was cut short.
func (s session) ensureBase(ctx context.Context, pool string, image download.File) (baseImage, error) {
	_, digest := image.Checksum.Split()
	name := s.basePrefix() + digest[:16] + ".img"
	user, err := s.firstOverlay(pool, name)
	if err != nil {
		return baseImage{}, err
	}
	if user != nil {
		size, err := s.volumeSize(pool, name)
		return baseImage{libvirtxml.StorageVolumeBackingStore{Path: user.Path, Format: user.Format}, size}, err
	}

	content, size, err := image.Open(ctx)
	if err != nil {
		return baseImage{}, err
	}
	defer content.Close()
	header, err := download.Describe(ctx, content.Name())
	if err != nil {
		return baseImage{}, fmt.Errorf("%s: %w", image.Source, err)
	}
	volume, err := s.upload(pool, name, progress.Meter(ctx, "storing "+image.Name(), size, content), size)
	if err != nil {
		return baseImage{}, err
	}
	base := baseImage{size: max(header.Size, plan.SizeOf(size))}
	base.Format = &libvirtxml.StorageVolumeTargetFormat{Type: header.Format}
	base.Path, err = s.StorageVolGetPath(volume)
	return base, err
}

func (s session) volumes(poolName string) ([]virt.StorageVol, error) {
	pool, err := s.findPool(poolName)
	if err != nil || pool == nil {
		return nil, err
	}
	volumes, _, err := s.StoragePoolListAllVolumes(*pool, 1, 0)
	return volumes, err
}

// firstOverlay returns how some volume in the pool rests on the base image, or nil if none does.
// It looks at others' volumes too: a clone that someone made by hand keeps its base.
func (s session) firstOverlay(pool, base string) (*libvirtxml.StorageVolumeBackingStore, error) {
	volumes, err := s.volumes(pool)
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes {
		if strings.Contains(volume.Name, s.owner) && !strings.HasSuffix(volume.Name, ".os.qcow2") {
			continue
		}
		text, err := s.StorageVolGetXMLDesc(volume, 0)
		if isCode(err, virt.ErrNoStorageVol) {
			continue
		} else if err != nil {
			return nil, err
		}
		var definition libvirtxml.StorageVolume
		if err := definition.Unmarshal(text); err != nil {
			return nil, err
		}
		if backing := definition.BackingStore; backing != nil && path.Base(backing.Path) == base {
			return backing, nil
		}
	}
	return nil, nil
}

func (s session) deleteUnusedBases(pool string) error {
	volumes, err := s.volumes(pool)
	for _, volume := range volumes {
		if !strings.HasPrefix(volume.Name, s.basePrefix()) {
			continue
		}
		user, err := s.firstOverlay(pool, volume.Name)
		if err == nil && user == nil {
			err = s.StorageVolDelete(volume, 0)
		}
		if err != nil {
			return err
		}
	}
	return err
}
