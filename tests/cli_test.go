//go:build lab && e2e

package tests

import (
	"encoding/json"
	"time"

	"github.com/k3svm/k3svm/tests/scenario"
)

// These are the steps of install_test.go that work on the running cluster.

func (u *stranger) usesSSH() {
	u.run(0, "echo piped | k3svm ssh "+strangersNode+" -- 'hostname && cat'", strangersNode+"\npiped\n")
	u.run(42, "k3svm ssh "+strangersNode+" exit 42")
	u.run(1, `grep -rl "PRIVATE KEY" "$TMPDIR" . || ls "$TMPDIR" | grep k3svm-`)
}

func (u *stranger) usesKubeconfig() {
	u.run(0, "k3svm kubeconfig > home.kubeconfig && kubectl --kubeconfig home.kubeconfig get nodes", strangersNode+"   Ready")
	u.run(0, "kubectl config set-cluster work --server https://127.0.0.1:1 && kubectl config set-context work --cluster work && kubectl config use-context work")
	u.run(0, "k3svm kubeconfig --merge && kubectl config current-context && stat -c %a ~/.kube/config", "use-context home", "\nwork\n600\n")
	u.run(0, "kubectl --context home get nodes && kubectl config view", strangersNode, "https://127.0.0.1:1")
}

func (u *stranger) usesAnsible() {
	// Each run makes a connection of its own, and fails on an inventory that it can't read.
	const ping = "ANSIBLE_SSH_ARGS='-o ControlPath=none' ANSIBLE_PIPELINING=True ANSIBLE_INVENTORY_UNPARSED_FAILED=True ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3 " +
		"ANSIBLE_HOST_KEY_CHECKING=False ansible k3s_cluster --module-name ping --one-line --timeout 60 "
	const pong = strangersNode + " | SUCCESS"
	// With no file written, the key that init added logs in. ssh doesn't go by HOME, so it is named.
	u.run(0, ping+`--private-key ~/.ssh/id_ed25519 -i "$(command -v k3svm)" && test ! -e .k3svm`, pong)
	u.run(0, "k3svm inventory")
	u.run(0, ping+"-i .k3svm/dev/inventory.yaml", pong)
	u.run(0, "cd / && "+ping+"-i ~/homelab/.k3svm/dev/inventory.sh", pong)
	u.run(4, `echo "192.168.1.41 $(cat ~/.ssh/id_ed25519.pub)" > .k3svm/dev/known_hosts && `+ping+"-i .k3svm/dev/inventory.yaml", "Host key verification failed")
}

func (u *stranger) watchesStatus() {
	// The lab's guests share two cores with all else.
	const patient = "k3svm status --timeout 30s"
	u.run(0, "k3svm ssh "+strangersNode+" -- sudo k3s etcd-snapshot save")
	u.run(0, "K3SVM_SNAPSHOT_PASSPHRASE=$RANDOM k3svm snapshot", ".k3svm.age")
	var report struct {
		Machines []struct {
			Power, K3sVersion, OS, Etcd      string
			Ready                            bool
			CertificatesExpire, LastSnapshot time.Time
		}
	}
	u.must(json.Unmarshal([]byte(u.run(0, patient+" --json")), &report))
	if m := report.Machines[0]; m.Power != "on" || !m.Ready || m.K3sVersion != "v1.36.5+k3s1" || m.OS != "debian 12" || m.Etcd != "voter" ||
		time.Until(m.CertificatesExpire) < 300*24*time.Hour || time.Since(m.LastSnapshot) > time.Hour {
		u.Errorf("the machine is %+v", m)
	}
	if guest := report.Machines[1]; guest.Power != "on" || !guest.Ready || guest.OS != "debian 12" {
		u.Errorf("the guest is %+v", guest)
	}
	u.run(1, "k3svm ssh dns sudo touch /run/reboot-required && "+patient, "os-reboot", "k3svm ssh dns sudo reboot")
	u.run(0, "k3svm ssh dns sudo rm /run/reboot-required && "+patient, "stack dev: ok")

	memory := func(size string) { u.edit(func(c scenario.Config) { c.Set("clusters.home.servers.memory", size) }) }
	memory("5GiB")
	u.run(1, patient, "  edit  ", "its file is not fully applied")
	// An update that ends before the Node leaves the new memory waiting on the machine.
	u.run(0, "pulumi up --yes --skip-preview --suppress-outputs --non-interactive --target '**k3svm:index:Plan::*' --target '**k3svm:index:Machine::*'")
	u.run(1, patient, "reboot", "because its hardware has changed")

	u.run(1, "k3svm restart dns --yes", "dns is a guest")
	u.run(0, "pulumi stack init other")
	u.run(0, "k3svm restart --stack dev --yes "+strangersNode+" && echo selected: $(pulumi stack --show-name) && pulumi stack select dev", "selected: other")
	u.run(0, patient, "stack dev: ok")

	u.target.powerOff(u.story, strangersNode)
	u.run(2, "k3svm status", "critical: "+strangersNode+": it is powered off", "API down, 0 of 1 servers ready")
}
