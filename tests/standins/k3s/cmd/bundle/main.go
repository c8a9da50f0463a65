// Command bundle prints the stand-in's k3s-airgap-images-amd64.tar.zst.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/images"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	archive, err := images.Archive(context.Background(), "registry.k3svm.test/bundled:1")
	if err != nil {
		return err
	}
	out, err := zstd.NewWriter(os.Stdout)
	if err != nil {
		return err
	}
	_, err = out.Write(archive)
	return errors.Join(err, out.Close())
}
