//go:build lab && e2e

package tests

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi-command/sdk/go/command/local"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
	"github.com/k3svm/k3svm/tests/standins/technitium"
)

// BenchmarkScale builds stacks of 30 and of 300 guests that are only SSH listeners.
func BenchmarkScale(b *testing.B) {
	inRounds(b, contender{"30", func(b *testing.B) {
		s := listenerStory(b, 30)
		s.timeStack("30")
		s.timeRecords()
		s.timeStatusWithTwoDead()
		s.timeCheck()
	}}, contender{"300", func(b *testing.B) {
		listenerStory(b, 300).timeStack("300")
	}}, contender{"engine", func(b *testing.B) {
		listenerStory(b, 0).timeEngine("300-engine", 300)
	}})
}

func listenerStory(b *testing.B, count int) *story {
	s := newStory(b, newProxmox(b, proxmox.Options{Booter: listeners()}))
	// On a bridge, an address that nothing holds is silent, as a dead machine's is.
	lan, gateway := new(proxmox.Nspawn), netip.MustParsePrefix("10.30.0.1/16")
	b.Cleanup(func() { s.must(lan.Close()) })
	s.must(lan.Connect(s.ctx, "vmbr0", 0, gateway))
	s.set("networks.lan", block{"cidr": gateway.Masked().String(), "bridge": "vmbr0", "gateway": gateway.Addr().String()})
	s.set("clusters", nil)
	image, address := s.write("small.img", string(proxmox.Image(2<<30))), gateway.Addr()
	for i := range count {
		address = address.Next()
		s.set(fmt.Sprint("guests.g", i), block{"address": address.String(), "image": block{"path": image}, "memory": "512MiB", "osDisk": "4GiB"})
	}
	return s
}

func (s *story) timeStack(name string) {
	s.watched(name+"-create", func() { s.timedUp(name+"-create", byCLI) })
	state, err := os.Stat(filepath.Join(s.stack.Dir, "state", ".pulumi", "stacks", "site", scenario.Name+".json"))
	s.must(err)
	s.report(name+"-state-MiB", float64(state.Size())/(1<<20))
	s.timeUnchanged(name, func(name string, work func()) { s.watched(name, func() { s.timed(name, work) }) })
}

// timeEngine creates as many resources as that many guests have, chained as theirs are. They hold nothing and do nothing.
func (s *story) timeEngine(name string, guests int) {
	const stepsOfAGuest = 4
	program := func(ctx *pulumi.Context) error {
		for i := range guests {
			var guest struct{ pulumi.ResourceState }
			if err := ctx.RegisterComponentResource("bench:index:Guest", fmt.Sprint("g", i), &guest); err != nil {
				return err
			}
			var previous []pulumi.Resource
			for step := range stepsOfAGuest {
				command, err := local.NewCommand(ctx, fmt.Sprint("g", i, "-", step), nil, pulumi.Parent(&guest), pulumi.DependsOn(previous))
				if err != nil {
					return err
				}
				previous = []pulumi.Resource{command}
			}
		}
		return nil
	}
	stack, err := auto.NewStackInlineSource(s.ctx, scenario.Name, "engine", program, auto.EnvVars(s.stack.Env))
	s.must(err)
	s.timed(name, func() {
		_, err := stack.Up(s.ctx)
		s.must(err)
	})
}

func (s *story) timeRecords() {
	var records []block
	for i := range 1000 {
		records = append(records, block{"zone": "example.org", "name": fmt.Sprint("r", i), "type": "TXT", "value": fmt.Sprint(i)})
	}
	s.stack.Env["TECHNITIUM_TOKEN"] = technitium.Token
	s.set("dns", block{
		"technitium": block{"endpoint": technitium.Start(s).URL, "token": block{"env": "TECHNITIUM_TOKEN"}},
		"zones":      block{"example.org": block{"type": "Primary"}}, "records": records,
	})
	s.timedUp("records-create", byCLI)
	s.timed("records-up", func() { s.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes") })
}

func (s *story) timeStatusWithTwoDead() {
	s.target.powerOff(s, "g7")
	s.target.powerOff(s, "g21")
	var printed string
	var err error
	s.timed("status-two-dead", func() { printed, err = s.stack.Run(s.ctx, k3svm(), "status", "--json", "--stack", scenario.Name) })
	s.wantError(err, "exit status 2")
	var report struct{ Findings json.RawMessage }
	s.must(json.Unmarshal([]byte(printed), &report))
	s.wantText(string(report.Findings), "g7", "g21")
}

func (s *story) timeCheck() {
	s.stack.Config = s.target.config()
	s.set("networks.lan.cidr", "192.168.0.0/16")
	s.set(cluster+".k3s.podCidr", "10.64.0.0/14")
	s.set(cluster+".workers.w", block{"count": 997, "firstAddress": "192.168.2.1"})
	s.must(s.stack.Save())
	s.timed("check-1000", func() { s.wantText(s.run(k3svm(), "check", s.stack.File()), "k3s-dev-w-997") })
}
