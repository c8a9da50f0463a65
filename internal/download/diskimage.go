package download

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/k3svm/k3svm/internal/plan"
)

// DiskImage is what an image's first bytes say about it.
type DiskImage struct {
	// Format is qcow2 or raw. A file's name doesn't tell: Ubuntu's .img files are qcow2.
	Format string
	// Size is the disk that a qcow2 image holds. For a raw image it is 0.
	Size plan.Size
}

// Describe reads an image's header.
func Describe(ctx context.Context, source string) (DiskImage, error) {
	head, err := Head(ctx, source)
	switch {
	case err != nil:
		return DiskImage{}, err
	case len(head) >= 32 && bytes.HasPrefix(head, []byte("QFI\xfb")):
		if binary.BigEndian.Uint64(head[8:]) != 0 {
			return DiskImage{}, fmt.Errorf("%s rests on a backing file; flatten it with `qemu-img convert`", source)
		}
		return DiskImage{"qcow2", plan.SizeOf(binary.BigEndian.Uint64(head[24:]))}, nil
	case len(head) == 512 && bytes.HasSuffix(head, []byte{0x55, 0xaa}):
		return DiskImage{Format: "raw"}, nil
	default:
		return DiskImage{}, fmt.Errorf("%s is neither a qcow2 image nor a raw disk with a partition table", source)
	}
}
