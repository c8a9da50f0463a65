package nspawn

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// loopDisk is a Disk on a loop device. The device clears itself when its last user
// goes, so holding it open is all that keeps it, and a killed process leaks none.
type loopDisk struct {
	Disk
	name   string // in the guest's /dev
	device *os.File
	number uint64
}

// AttachDisk hot-plugs a data disk.
func (g *Guest) AttachDisk(disk Disk) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping {
		return errOff
	}
	loop, err := g.addDisk(disk)
	if err != nil {
		return err
	}
	if err := g.boot.cgroup.allowOnly(g.disks); err != nil {
		return err
	}
	return g.boot.plugDisk(loop)
}

// DetachDisk pulls out the disk backed by that file. As on real hardware, a filesystem that
// is still mounted gets I/O errors from then on.
func (g *Guest) DetachDisk(path string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	disk, err := g.diskAt(path)
	if err != nil {
		return err
	}
	g.disks = slices.DeleteFunc(g.disks, func(d *loopDisk) bool { return d == disk })
	return errors.Join(
		os.Remove(g.boot.path("/dev", disk.name)),
		os.Remove(g.boot.path(stateDir, "disks", disk.name)),
		g.boot.cgroup.allowOnly(g.disks),
		disk.cutOff(),
		disk.device.Close(),
	)
}

// RescanDisk tells the guest that the file behind a disk has grown.
func (g *Guest) RescanDisk(path string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	disk, err := g.diskAt(path)
	if err != nil {
		return err
	}
	return unix.IoctlSetInt(int(disk.device.Fd()), unix.LOOP_SET_CAPACITY, 0)
}

func (g *Guest) diskAt(path string) (*loopDisk, error) {
	for _, disk := range g.disks {
		if disk.Path == path {
			return disk, nil
		}
	}
	return nil, fmt.Errorf("guest %s has no disk at %s", g.cfg.Name, path)
}

func (g *Guest) addDisk(disk Disk) (*loopDisk, error) {
	device, err := openLoop(disk.Path)
	if err != nil {
		return nil, fmt.Errorf("put %s on a loop device: %w", disk.Path, err)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(device.Fd()), &stat); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	loop := &loopDisk{Disk: disk, name: g.freeDiskName(), device: device, number: stat.Rdev}
	g.disks = append(g.disks, loop)
	return loop, nil
}

func (g *Guest) freeDiskName() string {
	for letter := 'b'; ; letter++ {
		name := "sd" + string(letter)
		if !slices.ContainsFunc(g.disks, func(d *loopDisk) bool { return d.name == name }) {
			return name
		}
	}
}

func (g *Guest) releaseDisks() {
	for _, disk := range g.disks {
		_ = disk.device.Close()
	}
	g.disks = nil
}

func (b *boot) plugDisk(disk *loopDisk) error {
	if err := unix.Mknod(b.path("/dev", disk.name), unix.S_IFBLK|0o660, int(disk.number)); err != nil {
		return fmt.Errorf("make /dev/%s: %w", disk.name, err)
	}
	return os.WriteFile(b.path(stateDir, "disks", disk.name), []byte(disk.Serial), 0o644)
}

// cutOff shrinks the device to one sector, which is as close to gone as a mounted one gets.
func (d *loopDisk) cutOff() error {
	return unix.IoctlLoopSetStatus64(int(d.device.Fd()), &unix.LoopInfo64{Sizelimit: 512, Flags: unix.LO_FLAGS_AUTOCLEAR})
}

func openLoop(path string) (*os.File, error) {
	backing, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = backing.Close() }()
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = control.Close() }()

	config := unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	for range 100 {
		free, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", free), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		_ = device.Close()
		if !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
	return nil, errors.New("others kept taking the free device")
}
