package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/download"
	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/remote"
	"github.com/k3svm/k3svm/internal/resources"
)

// JoinTailnet installs Tailscale and logs the node in, unless it is. It returns the node's name in the tailnet.
func JoinTailnet(ctx context.Context, args resources.TailnetArgs) (string, error) {
	shell, err := remote.Await(ctx, args.Login, args.Member, sshLimit)
	if err != nil {
		return "", err
	}
	defer shell.Close()
	if err := installTailscale(ctx, shell, args); err != nil {
		return "", err
	}
	status, err := tailnetStatus(ctx, shell)
	if err != nil {
		return "", err
	}
	key := string(args.AuthKey)
	if status.BackendState == "Running" {
		key = ""
	}
	// With its firewall rules on, Tailscale sets packet marks and src_valid_mark, which break Cilium's proxy.
	flags := slices.Concat([]string{key, "--reset", "--hostname=" + args.Name, "--netfilter-mode=off", "--timeout=120s"}, args.Flags)
	progress.Status(ctx, "joining %s to the tailnet", args.Name)
	if _, err := shell.Run(ctx, guest.Tailscale("join_tailnet", flags...)); err != nil {
		return "", fmt.Errorf("%s\n  Check that tailscale.authKey is reusable and hasn't expired", strings.ReplaceAll(err.Error(), string(args.AuthKey), "[secret]"))
	}
	status, err = tailnetStatus(ctx, shell)
	name := strings.TrimSuffix(status.Self.DNSName, ".")
	if planned := args.Name + "." + args.Tailnet; err == nil && name != planned {
		progress.Warn(ctx, "the tailnet calls this node %q, not %s. Check tailscale.tailnet, or remove the old machine of that name in Tailscale", name, planned)
	}
	return name, err
}

func installTailscale(ctx context.Context, shell *remote.Shell, args resources.TailnetArgs) error {
	if wanted, err := shell.Run(ctx, guest.Tailscale("wants_tailscale", string(args.Version))); err != nil || wanted == "" {
		return err
	}
	archive, err := download.WithOwnSum(ctx, args.Archive)
	if err != nil {
		return err
	}
	if err := sendFile(ctx, shell, archive, "tailscale.tgz"); err != nil {
		return err
	}
	_, digest := archive.Checksum.Split()
	_, err = shell.Run(ctx, guest.Tailscale("install_tailscale", string(args.Version), digest))
	return err
}

type tailnetState struct {
	BackendState string
	Self         struct{ DNSName string }
}

// tailnetStatus waits out the states that a tailscaled passes through as it starts.
func tailnetStatus(ctx context.Context, shell *remote.Shell) (state tailnetState, err error) {
	err = progress.Wait(ctx, "tailscaled", shortLimit, func(ctx context.Context) error {
		printed, err := shell.Run(ctx, guest.Tailscale("tailnet_status"))
		if err == nil {
			err = json.Unmarshal([]byte(printed), &state)
		}
		if err != nil {
			return progress.Final(err)
		}
		if state.BackendState == "Starting" {
			return fmt.Errorf("it is %s", state.BackendState)
		}
		return nil
	})
	return state, err
}

// LeaveTailnet logs the node out. A node that is dead can't, and that must not keep it from being deleted.
func LeaveTailnet(ctx context.Context, args resources.TailnetArgs) {
	shell, err := remote.Await(ctx, args.Login, args.Member, sshLimit/9)
	if err == nil {
		defer shell.Close()
		_, err = shell.Run(ctx, guest.Tailscale("leave_tailnet"))
	}
	if err != nil {
		progress.Warn(ctx, "%s could not log out, so remove it from the tailnet yourself: %v", args.Name, err)
	}
}
