package proxmox

import (
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"
)

func eachContract(t *testing.T, test func(*testing.T, Version, *Contract)) {
	for _, version := range []Version{V8, V9} {
		t.Run(string(version), func(t *testing.T) {
			contract, err := LoadContract(ContractPath(version))
			if errors.Is(err, fs.ErrNotExist) {
				t.Skipf("no contract at %s", ContractPath(version))
			} else if err != nil {
				t.Fatal(err)
			}
			test(t, version, contract)
		})
	}
}

func TestTablesAreNoKinderThanTheContracts(t *testing.T) {
	eachContract(t, func(t *testing.T, version Version, contract *Contract) {
		for _, r := range routesOf(version) {
			theirs, ok := contract.routes[r.path][r.method]
			if !ok {
				t.Errorf("%s %s is not in the contract", r.method, r.path)
			}
			compare(t, r.method+" "+r.path, r.params, theirs)
		}
	})
}

// compare wants our parameters to be the contract's, less some optional ones and some enum values.
func compare(t *testing.T, where string, ours, theirs schema) {
	for name, p := range theirs {
		if _, ok := ours[name]; p.required && !ok {
			t.Errorf("%s: %s is missing", where, name)
		}
	}
	for name, our := range ours {
		their, ok := theirs[name]
		if !ok {
			t.Errorf("%s: %s is not in the contract", where, name)
			continue
		}
		compare(t, where+" "+name, our.keys, their.keys)
		if extra := without(our.enum, their.enum...); len(extra) > 0 || (our.enum == nil) != (their.enum == nil) {
			t.Errorf("%s: %s allows %v, and the contract %v", where, name, our.enum, their.enum)
		}
		our.keys, our.enum, their.keys, their.enum = nil, nil, nil, nil
		their.required = their.required || our.required
		// 8.4 also allows commas in a device's path, which only root may give.
		their.pattern = strings.Replace(their.pattern, "/dev/.+", "/dev/[^,]+", 1)
		if !reflect.DeepEqual(our, their) {
			t.Errorf("%s: %s\n  ours %+v\ntheirs %+v", where, name, our, their)
		}
	}
}

func TestCheckerFindsInvalidRequests(t *testing.T) {
	eachContract(t, func(t *testing.T, version Version, contract *Contract) {
		const config = "/nodes/pve/qemu/100/config"
		for _, test := range []struct {
			method, path string
			params       values
			want         string
		}{
			{"PUT", config, values{"scsi1": "a1:2,vendor=x,wwn=0x0123456789abcdef", "net0": "virtio=02:00:00:00:00:01,trunks=1;2"}, ""},
			{"DELETE", "/nodes/pve/storage/local/content/local:iso/a.iso", nil, ""},
			{"GET", "/nodes/pve/nosuch", nil, "no such route"},
			{"DELETE", config, nil, "no such route"},
			{"GET", "/nodes/pve/qemu/x/config", nil, "type check"},
			{"POST", "/nodes/pve/qemu", nil, "vmid: property is missing"},
			{"PUT", config, values{"colour": "red"}, "not defined"},
			{"PUT", config, values{"bios": "uefi"}, "enumeration"},
			{"PUT", config, values{"cores": "0"}, "minimum"},
			{"PUT", config, values{"serial0": "pty"}, "pattern"},
			{"PUT", config, values{"net0": "virtio,tag=5000"}, "tag: value must have a maximum"},
			{"PUT", config, values{"sata0": "a1:2,iothread=1"}, "iothread: property is not defined"},
			{"PUT", config, values{"allow-ksm": "1"}, map[Version]string{V8: "not defined"}[version]},
		} {
			err := contract.Check([]Request{{Method: test.method, Path: test.path, Params: test.params}})
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("%v: got %v", test, err)
			}
		}
	})
}
