package snapshot

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/token"
)

// Path is where a supervisor takes a Request, and answers with Files.
const Path = "/db/snapshot"

// Request asks for a new snapshot, or else for the list.
type Request struct {
	config.Snapshots
	CompressSet bool
	Save        bool
}

// Command is `k3s etcd-snapshot`. The running server does the work, so paths are the server's.
func Command(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: k3s etcd-snapshot save|ls")
	}
	switch args[0] {
	case "save", "ls", "list", "l":
	default:
		return fmt.Errorf("the k3s stand-in does not implement `k3s etcd-snapshot %s`", args[0])
	}
	c, err := config.LoadSnapshotCommand(args[1:])
	if err != nil {
		return err
	}
	save := args[0] == "save"
	files, err := ask(c, save)
	if err != nil {
		return err
	}
	if !save {
		return printTable(files)
	}
	for _, file := range files {
		log.Printf("Snapshot %s saved.", filepath.Base(file.Path))
	}
	return nil
}

func ask(c *config.SnapshotCommand, save bool) ([]File, error) {
	if c.Token == "" {
		stored, err := os.ReadFile(filepath.Join(c.DataDir, "server", "token"))
		if err != nil {
			return nil, err
		}
		c.Token = strings.TrimSpace(string(stored))
	}
	ctx := context.Background()
	server, err := token.Connect(ctx, c.ServerURL, c.Token, token.ServerUser)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	var files []File
	if err := server.Ask(ctx, Path, Request{Snapshots: c.Snapshots, CompressSet: c.CompressSet, Save: save}, &files); err != nil {
		return nil, fmt.Errorf("see server log for details: %w", err)
	}
	return files, nil
}

func printTable(files []File) error {
	// Flush reports what the writes would.
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	_, _ = fmt.Fprintln(table, "Name\tLocation\tSize\tCreated")
	for _, f := range files {
		_, _ = fmt.Fprintf(table, "%s\tfile://%s\t%d\t%s\n", filepath.Base(f.Path), f.Path, f.Size, f.Created.Format(time.RFC3339))
	}
	return table.Flush()
}
