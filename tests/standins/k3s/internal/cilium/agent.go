package cilium

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const cniConfig = `{"cniVersion": "0.4.0", "name": "cilium", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}
`

// Agent gives its node a pod network, once the API answers and the operator has done its part.
func Agent(g *host.Group) error {
	api, err := kube.FromPod(g)
	if err != nil {
		return err
	}
	if option("kube-proxy-replacement") != "true" {
		return errors.New("kubeProxyReplacement is off and this cluster runs no kube-proxy: no Service would work")
	}
	if err := host.Await(g, 2*time.Second, "for the operator to register Cilium's CRDs", func() error {
		_, err := api.Raw(g, crdsPath+poolsCRD)
		return err
	}); err != nil {
		return err
	}
	var node kube.Node
	if err := host.Await(g, 2*time.Second, "for this node's pod range", func() error {
		if err := api.Get(g, kube.NodePath(os.Getenv("K8S_NODE_NAME")), &node); err != nil {
			return err
		}
		_, err := netip.ParsePrefix(node.Spec.PodCIDR)
		return err
	}); err != nil {
		return err
	}
	subnet, err := podRange(&node)
	if err != nil {
		return err
	}
	for _, plugin := range []string{"ptp", "host-local", "loopback"} {
		if err := os.Symlink("/usr/lib/cni/"+plugin, "/host/opt/cni/bin/"+plugin); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := host.WriteFile("/host/etc/cni/net.d/05-cilium.conflist", fmt.Appendf(nil, cniConfig, subnet), 0o600); err != nil {
		return err
	}
	log.Printf("Pods of %s get %s", node.Name, subnet)
	return serveHealth(g, "127.0.0.1:9879")
}

func podRange(node *kube.Node) (netip.Prefix, error) {
	assigned := netip.MustParsePrefix(node.Spec.PodCIDR)
	switch mode := option("ipam"); mode {
	case "kubernetes":
		return assigned, nil
	case "cluster-pool":
	default:
		return netip.Prefix{}, fmt.Errorf("the Cilium stand-in does not implement ipam.mode %q", mode)
	}
	first, _, _ := strings.Cut(option("cluster-pool-ipv4-cidr"), " ")
	pool, err := netip.ParsePrefix(first)
	if err != nil {
		return pool, fmt.Errorf("cluster-pool-ipv4-cidr: %w", err)
	}
	// Real Cilium starts, and then routes the LAN's addresses to pods.
	if ip, err := netip.ParseAddr(node.InternalIP()); err == nil && pool.Contains(ip) {
		return pool, fmt.Errorf("the pod pool %s swallows this node's address %s", pool, ip)
	}
	size, err := strconv.Atoi(option("cluster-pool-ipv4-mask-size"))
	if err != nil || size < pool.Bits() || size > 30 || !pool.Addr().Is4() || !assigned.Addr().Is4() {
		return pool, fmt.Errorf("can't cut the pool %s into ranges of /%s", pool, option("cluster-pool-ipv4-mask-size"))
	}
	// Kubernetes has given each node a range of its own, so their numbers can pick the blocks of the pool.
	block := binary.BigEndian.Uint32(assigned.Addr().AsSlice()) >> (32 - assigned.Bits()) % (1 << (size - pool.Bits()))
	start := binary.BigEndian.Uint32(pool.Masked().Addr().AsSlice()) + block<<(32-size)
	return netip.PrefixFrom(netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, start))), size), nil
}
