//go:build lab

package tests

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const longestAbsence = 15 * time.Second

// witness watches a cluster while it is changed. It shares no code with the product.
type witness struct {
	s      *story
	run    string
	config *rest.Config
	stop   func()

	clusterID string
	// files holds the checksum of the file that it left on each data disk, by node and mount.
	files map[string]map[string]string

	mu           sync.Mutex
	acknowledged []string
	longestAway  time.Duration
	findings     []error
}

// watch starts a witness: it writes numbered records through the API address, watches etcd's voters,
// and leaves a file on each data disk.
func (s *story) watch() *witness {
	s.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.clients.Kubeconfig))
	s.must(err)
	// Over HTTP/1.1 a timeout closes the connection, so one to a server that has gone is not used again.
	config.Timeout, config.QPS, config.NextProtos = longestAbsence, -1, []string{"http/1.1"}
	w := &witness{s: s, run: strings.ToLower(rand.Text()[:6]), config: config, clusterID: s.etcd(s.clients.Servers[0]).ClusterID, files: map[string]map[string]string{}}
	for _, node := range s.clients.NodeNames {
		w.files[node] = map[string]string{}
		for line := range strings.Lines(s.ssh(node, `
			for folder in $(awk '/x-k3svm/ { print $2 }' /etc/fstab); do
				head -c 65536 /dev/urandom >"$folder/witness" && sync "$folder/witness" && sha256sum "$folder/witness"
			done`)) {
			fields := strings.Fields(line)
			w.files[node][fields[1]] = fields[0]
		}
	}
	ctx, cancel := context.WithCancel(s.ctx)
	var wg sync.WaitGroup
	wg.Go(func() { w.write(ctx) })
	wg.Go(func() { w.watchVoters(ctx, s.clients.Token, s.clients.APIAddress) })
	w.stop = func() { cancel(); wg.Wait() }
	s.Cleanup(w.stop)
	return w
}

func (w *witness) find(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if finding := fmt.Errorf(format, args...); !slices.ContainsFunc(w.findings, func(e error) bool { return e.Error() == finding.Error() }) {
		w.findings = append(w.findings, finding)
	}
}

// write sends one record after the other. One that is slow to be answered doesn't hold back the next, which may find
// another server, and is not given up: under emulation a new connection alone can take seconds.
func (w *witness) write(ctx context.Context) {
	const patience = 3 * time.Second
	api := kubernetes.NewForConfigOrDie(w.config)
	last := time.Now()
	var writes sync.WaitGroup
	defer writes.Wait()
	for number := 0; ctx.Err() == nil; number++ {
		answered := make(chan struct{})
		writes.Go(func() {
			defer close(answered)
			record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("record-%s-%d", w.run, number), Labels: map[string]string{"witness": w.run}}}
			_, err := api.CoreV1().ConfigMaps("default").Create(ctx, record, metav1.CreateOptions{})
			w.mu.Lock()
			defer w.mu.Unlock()
			away := time.Since(last)
			w.longestAway = max(w.longestAway, away)
			if err != nil {
				return
			}
			w.acknowledged, last = append(w.acknowledged, record.Name), time.Now()
			// This falls between Pulumi's lines, and so shows what an absence goes with.
			if away > longestAbsence/3 {
				w.s.Logf("witness: the first write for %.0f s", away.Seconds())
			}
		})
		select {
		case <-answered:
			time.Sleep(400 * time.Millisecond)
		case <-time.After(patience):
		}
	}
}

// watchVoters takes a voter as down when its etcd's peer port is closed.
func (w *witness) watchVoters(ctx context.Context, token, apiAddress string) {
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{TLSClientConfig: w.trust()}}
	var voters []string
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		if listed, err := listVoters(ctx, client, token, apiAddress); err == nil {
			voters = listed
		}
		down := closedPorts(ctx, voters)
		if len(down) < 2 {
			continue
		}
		// The list may be a moment old, and name a member that has just left.
		if listed, err := listVoters(ctx, client, token, apiAddress); err == nil {
			down = slices.DeleteFunc(down, func(peer string) bool { return !slices.Contains(listed, peer) })
		}
		if down = closedPorts(ctx, down); len(down) > 1 && ctx.Err() == nil {
			w.find("two servers were down at once: %v", down)
		}
	}
}

func (w *witness) trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(w.config.CAData)
	return &tls.Config{RootCAs: roots}
}

func listVoters(ctx context.Context, client *http.Client, token, address string) ([]string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+":6443/db/info", nil)
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth("server", token[strings.LastIndex(token, ":")+1:])
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var info struct {
		Members []struct {
			PeerURLs  []string
			IsLearner bool
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&info); err != nil || len(info.Members) == 0 {
		return nil, errors.Join(errors.New(resp.Status), err)
	}
	var voters []string
	for _, member := range info.Members {
		if peer, err := url.Parse(member.PeerURLs[0]); err == nil && !member.IsLearner {
			voters = append(voters, peer.Host)
		}
	}
	return voters, nil
}

func closedPorts(ctx context.Context, peers []string) []string {
	closed := make([]string, len(peers))
	var wg sync.WaitGroup
	for i, peer := range peers {
		wg.Go(func() {
			if conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", peer); err != nil {
				closed[i] = peer
			} else {
				_ = conn.Close()
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(closed, func(peer string) bool { return peer == "" })
}

func (w *witness) checkRecords() {
	w.s.Helper()
	stored := strings.Fields(w.s.kubectl("get", "configmaps", "--selector", "witness="+w.run, "--output", "jsonpath={.items[*].metadata.name}"))
	if len(w.acknowledged) == 0 {
		w.find("no write was ever acknowledged")
	}
	for _, name := range w.acknowledged {
		if !slices.Contains(stored, name) {
			w.find("an acknowledged write is lost")
		}
	}
}

func (w *witness) checkFiles() {
	w.s.Helper()
	for node, files := range w.files {
		for path, sum := range files {
			if got := w.s.ssh(node, "sha256sum "+path+" || true"); !strings.HasPrefix(got, sum) {
				w.find("the file %s on %s has changed", path, node)
			}
		}
	}
}

// verdict stops the witness and says what went wrong.
func (w *witness) verdict() error {
	w.s.Helper()
	w.stop()
	w.checkRecords()
	w.checkFiles()
	if id := w.s.etcd(w.s.clients.Servers[0]).ClusterID; id != w.clusterID {
		w.find("the cluster id has changed from %s to %s", w.clusterID, id)
	}
	if w.longestAway > longestAbsence {
		w.find("the API was away for %.0f s", w.longestAway.Seconds())
	}
	w.s.Logf("witness: %d writes acknowledged, the API away for at most %.1f s", len(w.acknowledged), w.longestAway.Seconds())
	return errors.Join(w.findings...)
}

// acquits ends a scenario: the cluster is healthy, the witness saw nothing, and nothing is left to do.
func (w *witness) acquits() {
	w.s.Helper()
	w.s.wantHealthy()
	w.s.must(w.verdict())
	w.s.wantSettled()
}

// runs tells which machines were stopped and started, and which k3s services restarted.
type runs map[string]struct{ boot, k3s string }

func (s *story) runs(nodes ...string) runs {
	s.Helper()
	if nodes == nil {
		nodes = s.clients.NodeNames
	}
	all := runs{}
	for _, node := range nodes {
		fields := strings.Fields(s.ssh(node, `cat /proc/sys/kernel/random/boot_id; systemctl show k3s k3s-agent --property InvocationID --value`))
		all[node] = struct{ boot, k3s string }{fields[0], fields[1]}
	}
	return all
}

func (s *story) wantUntouched(before runs) {
	s.Helper()
	for node, run := range before {
		if s.runs(node)[node] != run {
			s.Fatalf("%s was restarted", node)
		}
	}
}
