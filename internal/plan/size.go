package plan

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Size is an amount of memory or storage, in MiB.
type Size int64

// The units are binary, however they are typed.
const (
	MiB Size = 1
	GiB      = 1024 * MiB
	TiB      = 1024 * GiB
)

var sizePattern = regexp.MustCompile(`^(?i)(\d{1,9}(?:\.\d{1,9})?)\s*(?:([mgt])i?b?)?$`)

// ParseSize reads 6GiB, 6Gi, 6G, 6 GB, 6144MiB and the like.
func ParseSize(text string) (Size, error) {
	match := sizePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, mistake{fmt.Sprintf("%q is not a size.", text), "Write a number and MiB, GiB or TiB, such as 6GiB."}
	}
	number, unit := match[1], strings.ToLower(match[2])
	if unit == "" {
		return 0, mistake{number + " has no unit, so it is ambiguous.", fmt.Sprintf("Write %sGiB or %[1]sMiB.", number)}
	}
	amount, _ := new(big.Rat).SetString(number)
	amount.Mul(amount, big.NewRat(int64(map[string]Size{"m": MiB, "g": GiB, "t": TiB}[unit]), 1))
	if !amount.IsInt() {
		return 0, mistake{text + " is not a whole number of MiB.", fmt.Sprintf("Write %sMiB.", amount.FloatString(0))}
	}
	return Size(amount.Num().Int64()), nil
}

// SizeOf rounds a number of bytes up to a size.
func SizeOf[N int64 | uint64](bytes N) Size { return Size((bytes + 1<<20 - 1) >> 20) }

// Bytes is the size in bytes.
func (s Size) Bytes() uint64 { return uint64(s) << 20 }

func (s Size) String() string {
	switch {
	case s != 0 && s%TiB == 0:
		return fmt.Sprintf("%dTiB", s/TiB)
	case s%GiB == 0:
		return fmt.Sprintf("%dGiB", s/GiB)
	default:
		return fmt.Sprintf("%dMiB", int64(s))
	}
}

// Roughly rounds a measured size for a message.
func (s Size) Roughly() string { return fmt.Sprintf("%.1fGiB", float64(s)/float64(GiB)) }

// MarshalText lets previews show sizes as people write them.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text))
	return err
}
