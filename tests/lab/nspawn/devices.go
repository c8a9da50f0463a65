package nspawn

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The device policy is an eBPF filter on the unified hierarchy and not a cgroup v1 allow list,
// because the guest can't widen it, and yet its container runtime may write any v1 rule it likes.

const anyMinor = -1

type deviceRule struct{ kind, major, minor int32 }

// pseudoDevices have no hardware behind them, and no Linux system runs without them.
var pseudoDevices = []deviceRule{
	{unix.BPF_DEVCG_DEV_CHAR, 0, 0},          // overlayfs whiteouts
	{unix.BPF_DEVCG_DEV_CHAR, 1, 3},          // null
	{unix.BPF_DEVCG_DEV_CHAR, 1, 5},          // zero
	{unix.BPF_DEVCG_DEV_CHAR, 1, 7},          // full
	{unix.BPF_DEVCG_DEV_CHAR, 1, 8},          // random
	{unix.BPF_DEVCG_DEV_CHAR, 1, 9},          // urandom
	{unix.BPF_DEVCG_DEV_CHAR, 5, 0},          // tty
	{unix.BPF_DEVCG_DEV_CHAR, 5, 2},          // ptmx
	{unix.BPF_DEVCG_DEV_CHAR, 136, anyMinor}, // pts
}

// allowOnly lets the cgroup open these disks and the pseudo devices, and nothing else.
func (c *cgroup) allowOnly(disks []*loopDisk) error {
	rules := append([]deviceRule(nil), pseudoDevices...)
	for _, disk := range disks {
		rules = append(rules, deviceRule{unix.BPF_DEVCG_DEV_BLOCK, int32(unix.Major(disk.number)), int32(unix.Minor(disk.number))})
	}
	filter, err := loadFilter(compile(rules))
	if err != nil {
		return fmt.Errorf("load the device filter: %w", err)
	}
	attach := struct{ target, program, kind, flags, replaces uint32 }{
		target: uint32(c.unified.Fd()), program: uint32(filter.Fd()), kind: unix.BPF_CGROUP_DEVICE, flags: unix.BPF_F_ALLOW_MULTI,
	}
	if c.filter != nil {
		attach.flags |= unix.BPF_F_REPLACE
		attach.replaces = uint32(c.filter.Fd())
	}
	if _, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_ATTACH, uintptr(unsafe.Pointer(&attach)), unsafe.Sizeof(attach)); errno != 0 {
		_ = filter.Close()
		return fmt.Errorf("attach the device filter: %w", errno)
	}
	_ = c.filter.Close()
	c.filter = filter
	return nil
}

type instruction struct {
	op        uint8
	registers uint8 // source<<4 | destination
	offset    int16
	value     int32
}

func compile(rules []deviceRule) []instruction {
	const (
		request                    = 1 // struct bpf_cgroup_dev_ctx
		kind, access, major, minor = 2, 3, 4, 5
		load                       = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		skipUnless                 = unix.BPF_JMP | unix.BPF_JNE
	)
	verdict := func(allow int32) []instruction {
		return []instruction{{op: unix.BPF_ALU64 | unix.BPF_MOV, value: allow}, {op: unix.BPF_JMP | unix.BPF_EXIT}}
	}
	program := []instruction{
		{load, request<<4 | kind, 0, 0},
		{unix.BPF_ALU | unix.BPF_AND, kind, 0, 0xffff},
		{load, request<<4 | access, 0, 0},
		{unix.BPF_ALU | unix.BPF_RSH, access, 0, 16},
		{load, request<<4 | major, 4, 0},
		{load, request<<4 | minor, 8, 0},
		// Making a node opens nothing, and container runtimes make many.
		{skipUnless, access, 2, unix.BPF_DEVCG_ACC_MKNOD},
	}
	program = append(program, verdict(1)...)
	for _, rule := range rules {
		tests := []instruction{{skipUnless, kind, 0, rule.kind}, {skipUnless, major, 0, rule.major}}
		if rule.minor != anyMinor {
			tests = append(tests, instruction{skipUnless, minor, 0, rule.minor})
		}
		for i := range tests {
			tests[i].offset = int16(len(tests) - i + 1) // to the next rule
		}
		program = append(append(program, tests...), verdict(1)...)
	}
	return append(program, verdict(0)...)
}

func loadFilter(program []instruction) (*os.File, error) {
	license := []byte{0}
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(&program[0])
	pins.Pin(&license[0])
	load := struct {
		kind, length     uint32
		program, license uint64
	}{
		unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)),
		uint64(uintptr(unsafe.Pointer(&program[0]))), uint64(uintptr(unsafe.Pointer(&license[0]))),
	}
	for {
		fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_LOAD, uintptr(unsafe.Pointer(&load)), unsafe.Sizeof(load))
		if errno == 0 {
			return os.NewFile(fd, "device filter"), nil
		}
		if errno != unix.EAGAIN { // The verifier gives up on any signal, and Go sends many.
			return nil, errno
		}
	}
}
