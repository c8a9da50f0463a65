package plan

import (
	"fmt"
	"net/netip"
	"reflect"
	"testing"
)

// rereads holds a parser to this: it doesn't panic, and reads what it accepted, once printed, as the same value.
func rereads[T any](f *testing.F, parser func(string) (T, error), printed func(T) string, seeds ...string) {
	for _, seed := range seeds {
		if _, err := parser(seed); err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := parser(text)
		if err != nil {
			return
		}
		if again, err := parser(printed(value)); err != nil || !reflect.DeepEqual(again, value) {
			t.Fatalf("%q reads as %q, and that as %v, %v", text, printed(value), again, err)
		}
	})
}

func sprint[T any](value T) string { return fmt.Sprint(value) }

var fuzzedNetwork = Network{Name: "lan", CIDR: netip.MustParsePrefix("10.0.0.0/16")}

func FuzzSize(f *testing.F)    { rereads(f, ParseSize, sprint, "6GiB", "1.5 gb", "6144Mi", "2T") }
func FuzzVersion(f *testing.F) { rereads(f, parseVersion, sprint, "1.20.0", "V1.2.3-rc.1") }
func FuzzK3sVersion(f *testing.F) {
	rereads(f, parseK3sVersion, sprint, "1.36.5+k3s1", "v1.37.0-rc1+k3s2")
}
func FuzzCIDR(f *testing.F)     { rereads(f, parseCIDR, sprint, "10.0.0.0/24") }
func FuzzHost(f *testing.F)     { rereads(f, hostOn(fuzzedNetwork), sprint, "10.0.0.1", "10.0.3.1/16") }
func FuzzMAC(f *testing.F)      { rereads(f, parseMAC, sprint, "52:54:00:AA:00:01") }
func FuzzDomain(f *testing.F)   { rereads(f, parseDomain, sprint, "Example.net.") }
func FuzzMount(f *testing.F)    { rereads(f, parseMount, sprint, "/srv/data") }
func FuzzSchedule(f *testing.F) { rereads(f, parseSchedule, sprint, "0 */6 * * *") }
func FuzzTaint(f *testing.F) {
	rereads(f, parseTaint, sprint, "a=b:NoSchedule", "example.net/a:NoExecute")
}
func FuzzForwarder(f *testing.F) { rereads(f, parseForwarder, sprint, "10.8.0.1", "10.8.0.1:5353") }

func FuzzRange(f *testing.F) {
	rereads(f, rangeOn(fuzzedNetwork), sprint, "10.0.0.5 - 10.0.0.9", "10.0.1.0/28", "10.0.0.7")
}

func FuzzGitURL(f *testing.F) {
	rereads(f, parseGitURL, sprint, "https://git.example.net/a.git", "git@git.example.net:ops/a.git", "ssh://git@git.example.net:2222/a")
}

func FuzzProxmoxEndpoint(f *testing.F) {
	rereads(f, ParseProxmoxEndpoint, sprint, "pve", "10.0.0.5:8006", "https://pve.example.net/api2/json")
}
