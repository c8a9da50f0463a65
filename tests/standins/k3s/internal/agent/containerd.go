package agent

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

// ContainerdSocket is where k3s's containerd listens.
const ContainerdSocket = "/run/k3s/containerd/containerd.sock"

const containerdConfig = `version = 2
root = %q
state = "/run/k3s/containerd"
disabled_plugins = [
  "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs", "io.containerd.internal.v1.opt",
]
[grpc]
  address = %q
[debug]
  level = "warn"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = %q
  restrict_oom_score_adj = %t
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = %q
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/opt/cni/bin"
  conf_dir = "/etc/cni/net.d"
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = %q
%s`

func startContainerd(g *host.Group, s *config.Settings, r registries) error {
	root, file, hosts := s.AgentPath("containerd"), s.AgentPath("etc/containerd/config.toml"), s.AgentPath("etc/containerd/certs.d")
	if err := r.writeHosts(hosts); err != nil {
		return err
	}
	snapshotter, err := snapshotterFor(root)
	if err != nil {
		return err
	}
	text := fmt.Appendf(nil, containerdConfig, root, ContainerdSocket, sandboxImage, host.InContainer(), snapshotter, hosts, r.logins())
	if err := host.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	g.Spawn("containerd", "--config", file)
	if err := host.Await(g, host.Pace(50*time.Millisecond, 500*time.Millisecond), "for containerd", func() error {
		conn, err := new(net.Dialer).DialContext(g, "unix", ContainerdSocket)
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		return err
	}
	if err := importBuiltIn(g, s, snapshotter); err != nil {
		return err
	}
	importArchives(g, s.AgentPath("images"), snapshotter)
	return nil
}

// snapshotterFor avoids overlayfs on top of an nspawn guest's overlay root, which the kernel refuses.
func snapshotterFor(root string) (string, error) {
	const overlayMagic = 0x794c7630
	if err := os.MkdirAll(root, 0o711); err != nil {
		return "", err
	}
	var fs syscall.Statfs_t
	if err := syscall.Statfs(root, &fs); err != nil {
		return "", err
	}
	if fs.Type == overlayMagic {
		return "native", nil
	}
	return "overlayfs", nil
}
