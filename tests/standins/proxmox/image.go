package proxmox

import (
	"bytes"
	"encoding/binary"
	"os"
)

const (
	qcow2Magic      = "QFI\xfb"
	qcow2SizeOffset = 24
	bootSignature   = "\x55\xaa"
)

// Image is the least that the simulator takes for a qcow2 cloud image of that virtual size.
func Image(size int64) []byte {
	header := make([]byte, 512)
	copy(header, qcow2Magic+"\x00\x00\x00\x03")
	binary.BigEndian.PutUint64(header[qcow2SizeOffset:], uint64(size))
	return header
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
