package proxmox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"unicode/utf16"
)

const (
	sectorSize       = 2048
	rootRecordOffset = 156
)

// readISO returns an ISO 9660 image's label, and the files in its root under the names that
// Linux gives them: Rock Ridge's, or else Joliet's, or else the plain ones in lower case.
func readISO(path string) (label string, files map[string][]byte, err error) {
	image, err := os.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	var primary, joliet []byte
	for at := 16 * sectorSize; at+sectorSize <= len(image) && string(image[at+1:at+6]) == "CD001"; at += sectorSize {
		switch image[at] {
		case 1:
			primary = image[at:]
		case 2:
			joliet = image[at:]
		}
	}
	if primary == nil {
		return "", nil, errors.New("not an ISO 9660 image")
	}
	label = strings.TrimRight(string(primary[40:72]), " \x00")

	records, nameOf := rootRecords(image, primary), isoRecord.plainName
	if len(records) > 0 && records[0].rockRidgeName() != "" {
		nameOf = isoRecord.rockRidgeName
	} else if joliet != nil {
		records, nameOf = rootRecords(image, joliet), isoRecord.jolietName
	}
	files = map[string][]byte{}
	for _, record := range records {
		files[nameOf(record)] = record.content(image)
	}
	return label, files, nil
}

// isoRecord is an entry of a directory.
type isoRecord []byte

const recordHeader = 33

// rootRecords lists the files in a volume descriptor's root.
func rootRecords(image, descriptor []byte) []isoRecord {
	var records []isoRecord
	for dir := isoRecord(descriptor[rootRecordOffset:]).content(image); len(dir) > recordHeader; {
		length := int(dir[0])
		if length <= recordHeader || length > len(dir) || recordHeader+int(dir[32]) > length {
			dir = dir[1:] // padding, up to the next sector
			continue
		}
		if isDir := dir[25]&2 != 0; !isDir {
			records = append(records, dir[:length])
		}
		dir = dir[length:]
	}
	return records
}

func (r isoRecord) content(image []byte) []byte {
	start := min(int(binary.LittleEndian.Uint32(r[2:]))*sectorSize, len(image))
	return image[start:min(start+int(binary.LittleEndian.Uint32(r[10:])), len(image))]
}

func (r isoRecord) identifier() []byte { return r[recordHeader : recordHeader+int(r[32])] }

func (r isoRecord) plainName() string { return strings.ToLower(trimVersion(string(r.identifier()))) }

func (r isoRecord) jolietName() string {
	chars := make([]uint16, len(r.identifier())/2)
	_, _ = binary.Decode(r.identifier(), binary.BigEndian, chars)
	return trimVersion(string(utf16.Decode(chars)))
}

func (r isoRecord) rockRidgeName() string {
	// The entries start at the even offset after the identifier.
	entries := r[min((recordHeader+int(r[32])+1)&^1, len(r)):]
	for len(entries) > 4 && entries[2] >= 4 && int(entries[2]) <= len(entries) {
		if entry := entries[:entries[2]]; bytes.HasPrefix(entry, []byte("NM")) && len(entry) > 5 {
			return string(entry[5:])
		}
		entries = entries[entries[2]:]
	}
	return ""
}

func trimVersion(name string) string { return strings.TrimSuffix(strings.TrimSuffix(name, ";1"), ".") }
