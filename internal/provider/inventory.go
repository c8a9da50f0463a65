package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

// inventoryFile has no Read: the file may be missing only because this is another computer.
func (r *run) inventoryFile() protocol.Resource[resources.InventoryArgs, resources.None] {
	type args = resources.InventoryArgs
	type none = resources.None
	return protocol.Resource[args, none]{
		Token:       resources.Inventory,
		Description: "The Ansible inventory, as a file in the project.",
		Create:      creating[none](writeInventory),
		Review: func(_ context.Context, c protocol.Change[args, none]) (verdict protocol.Verdict, _ error) {
			found, err := ownInventory(args{Owned: c.Args.Owned, Path: c.New.Path})
			if found != inventoryText(c.New) {
				verdict.Outdated = []string{"file"}
			}
			return verdict, err
		},
		Update: func(ctx context.Context, c protocol.Change[args, none]) (none, error) {
			if c.Has("path") {
				if err := removeInventory(c.Args); err != nil {
					return none{}, err
				}
			}
			return none{}, writeInventory(ctx, c.New)
		},
		Delete: func(_ context.Context, s protocol.Stored[args, none]) error {
			// A replacement has just written the same file.
			if s.Declared {
				return nil
			}
			return removeInventory(s.Args)
		},
	}
}

func inventoryText(a resources.InventoryArgs) string {
	return inventory.Heading(a.Owner) + "\n" + a.Content
}

var errForeignFile = errors.New("move it away, or choose another site:ansible.inventoryPath")

// ownInventory returns the file's content, or "" if there is none.
func ownInventory(a resources.InventoryArgs) (string, error) {
	content, err := os.ReadFile(localpath.Expand(a.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if err := inventory.CheckOurs(a.Path, string(content), a.Owner); err != nil {
		return "", fmt.Errorf("%w: %w", err, errForeignFile)
	}
	return string(content), nil
}

// writeInventory renames the file into place, since one that was cut short would seem to be another's.
func writeInventory(_ context.Context, a resources.InventoryArgs) error {
	path := localpath.Expand(a.Path)
	if _, err := ownInventory(a); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := path + "." + a.Owner + "~"
	if err := os.WriteFile(partial, []byte(inventoryText(a)), 0o644); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func removeInventory(a resources.InventoryArgs) error {
	switch found, err := ownInventory(a); {
	case errors.Is(err, errForeignFile):
		return nil
	case err != nil || found == "":
		return err
	default:
		return os.Remove(localpath.Expand(a.Path))
	}
}
