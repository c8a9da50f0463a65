package proxmox

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
)

const (
	qcow2Magic      = "QFI\xfb"
	qcow2SizeOffset = 24
	bootSignature   = "\x55\xaa"
	bootRecord      = "\x00CD001\x01EL TORITO SPECIFICATION"
	bootRecordAt    = 17 * 2048
	zstdMagic       = "\x28\xb5\x2f\xfd"
)

// Image is the least that the simulator takes for a qcow2 cloud image of that virtual size.
func Image(size int64) []byte {
	header := make([]byte, 512)
	copy(header, qcow2Magic+"\x00\x00\x00\x03")
	binary.BigEndian.PutUint64(header[qcow2SizeOffset:], uint64(size))
	return header
}

// InstallerISO is the least that the simulator takes for an ISO that boots. The label tells one from another.
func InstallerISO(label string) []byte {
	iso := make([]byte, bootRecordAt+2048)
	copy(iso, label)
	copy(iso[bootRecordAt:], bootRecord)
	return iso
}

// Archive is the least that the simulator takes for a container template.
func Archive() []byte { return []byte(zstdMagic) }

func isArchive(path string) bool {
	return hasAt(path, 257, "ustar") || slices.ContainsFunc([]string{zstdMagic, "\x1f\x8b", "\xfd7zXZ", "BZh"}, func(magic string) bool { return hasAt(path, 0, magic) })
}

func hasAt(path string, offset int64, magic string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	found := make([]byte, len(magic))
	_, err = file.ReadAt(found, offset)
	return err == nil && string(found) == magic
}

// probeImage reads a disk image's virtual size. Any qcow2 is taken to hold a system.
func probeImage(path, format string) (size int64, bootable bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return 0, false, err
	}
	header := make([]byte, 512)
	_, _ = file.ReadAt(header, 0) // A short file has no magic.
	switch {
	case format == "raw":
		return info.Size(), bytes.HasSuffix(header, []byte(bootSignature)), nil
	case format == "qcow2" && bytes.HasPrefix(header, []byte(qcow2Magic)):
		return int64(binary.BigEndian.Uint64(header[qcow2SizeOffset:])), true, nil
	default:
		return 0, false, die("qemu-img: Could not open the file: Image is not in %s format", format)
	}
}
