package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/remote"
)

// Assets finds what a node needs of a k3s release, with the published checksums.
func Assets(ctx context.Context, release string, airgap bool) (assets []download.File, _ error) {
	names := []string{"k3s"}
	if airgap {
		names = append(names, "k3s-airgap-images-amd64.tar.zst")
	}
	for _, name := range names {
		asset, err := download.Listed(ctx, plan.Below(release, name), "sha256sum-amd64.txt")
		if err != nil {
			return nil, err
		}
		assets = append(assets, asset)
	}
	return assets, nil
}

// Prefetch downloads a release ahead of its use. A failure shows when a node needs the file.
func Prefetch(ctx context.Context, k3s plan.K3s) {
	assets, _ := Assets(ctx, k3s.Release, k3s.Airgap)
	for _, asset := range assets {
		if file, _, err := asset.Open(ctx); err == nil {
			_ = file.Close()
		}
	}
}

// stageRelease sends k3s from here, so that it is downloaded once and nodes need no way to the mirror.
func (h *host) stageRelease(ctx context.Context, release string, airgap bool) error {
	if h.hasRelease {
		return nil
	}
	assets, err := Assets(ctx, release, airgap)
	for _, asset := range assets {
		if err := h.stageAsset(ctx, asset); err != nil {
			return err
		}
	}
	h.hasRelease = err == nil
	return err
}

func (h *host) stageAsset(ctx context.Context, asset download.File) error {
	_, digest := asset.Checksum.Split()
	if has, err := h.ask(ctx, "has_file", asset.Name(), digest); err != nil || has != "" {
		return err
	}
	if err := sendFile(ctx, h.shell, asset, asset.Name()); err != nil {
		return err
	}
	if has, err := h.ask(ctx, "has_file", asset.Name(), digest); err != nil || has == "" {
		return errors.Join(fmt.Errorf("%s on %s lacks its checksum after it was sent", asset.Name(), h.Name), err)
	}
	return nil
}

func sendFile(ctx context.Context, shell *remote.Shell, file download.File, name string) error {
	content, size, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	return send(ctx, shell, name, content, size)
}

// send stores content in the machine's staging folder.
func send(ctx context.Context, shell *remote.Shell, name string, content io.Reader, size int64) error {
	return shell.Stream(ctx, guest.Receive(name), progress.Meter(ctx, "sending "+name+" to "+shell.Name(), size, content), io.Discard)
}
