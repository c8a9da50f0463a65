// Package iso packs a cloud-init seed as a NoCloud volume.
package iso

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"

	"github.com/k3svm/k3svm/internal/cloudinit"
)

// Pack packs a seed as the volume that cloud-init's NoCloud source looks for.
func Pack(seed cloudinit.Seed) ([]byte, error) {
	// The library works on files only. The folder is private, as it holds a host key for a moment.
	folder, err := os.MkdirTemp("", "k3svm-seed-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	content := filepath.Join(folder, "content")
	if err := os.Mkdir(content, 0o700); err != nil {
		return nil, err
	}
	for name, text := range map[string]string{"user-data": string(seed.UserData), "meta-data": seed.MetaData, "network-config": seed.NetworkConfig} {
		if err := os.WriteFile(filepath.Join(content, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	image, err := os.Create(filepath.Join(folder, "seed.iso"))
	if err != nil {
		return nil, err
	}
	defer image.Close()
	iso, err := iso9660.Create(file.New(image, false), 0, 0, 0, content)
	if err == nil {
		err = iso.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: "cidata"})
	}
	if err != nil {
		return nil, fmt.Errorf("making the cloud-init ISO: %w", err)
	}
	packed, err := os.ReadFile(image.Name())
	// Linux reads a CD-ROM ahead in large blocks, and fails on a volume that ends inside one.
	const block = 64 << 10
	return append(packed, make([]byte, block-len(packed)%block)...), err
}
