package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
)

func server(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)}) }

// quorumOf reads a letter a member: Ready, Down or Learner.
func quorumOf(members string) (q quorum) {
	for i, state := range members {
		q.members = append(q.members, kube.EtcdMember{Name: fmt.Sprintf("cp-%d-0a1b2c3d", i+1), Address: server(i), Learner: state == 'L'})
		if state == 'R' {
			q.ready = append(q.ready, &kube.Client{Address: server(i)})
		}
	}
	return q
}

func TestWhatTheFirstServerMayDo(t *testing.T) {
	for _, c := range []struct {
		members         string
		planned         int
		restart, remove bool
	}{
		{"R", 1, true, false},
		{"RR", 1, false, true},
		{"RR", 3, false, false},
		{"RRL", 3, false, false},
		{"RRR", 3, true, true},
		{"RRD", 3, false, false},
		{"DRR", 3, true, true},
		{"RRRD", 3, false, true},
		{"RRRR", 5, true, false},
		{"RRRRD", 5, true, true},
		{"RRRDD", 5, false, false},
	} {
		q := quorumOf(c.members)
		if restart, refusal := q.canRestart(server(0)), q.checkRemoval(server(0), c.planned); restart != c.restart || (refusal == nil) != c.remove {
			t.Errorf("%s of %d planned: restart is %t, and removal gives %v", c.members, c.planned, restart, refusal)
		}
	}
	if got := quorumOf("RRD").String(); got != "of its 3 voters, cp-3 (10.0.0.3) is not ready" {
		t.Error(got)
	}
}

func TestARollKeepsToOnePoolAndItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var roll Roll
		var mu sync.Mutex
		var wg sync.WaitGroup
		down, peak := map[string]int{}, map[string]int{}
		for pool, most := range map[string]int{"servers": 1, "big": 3} {
			for range 7 {
				wg.Go(func() {
					_ = roll.inTurn(t.Context(), pool, most, func() error {
						mu.Lock()
						down[pool]++
						if peak[pool] = max(peak[pool], down[pool]); down["servers"] > 0 && down["big"] > 0 {
							t.Error("two pools are down at once")
						}
						mu.Unlock()
						time.Sleep(time.Minute)
						mu.Lock()
						defer mu.Unlock()
						down[pool]--
						return nil
					})
				})
			}
		}
		if wg.Wait(); peak["servers"] != 1 || peak["big"] != 3 {
			t.Errorf("the most that were down: %v", peak)
		}
	})
}

func TestAFailureStopsTheRoll(t *testing.T) {
	var roll Roll
	_ = roll.inTurn(context.Background(), "big", 2, func() error { return errors.New("it didn't come back") })
	if err := roll.inTurn(context.Background(), "small", 2, func() error { return nil }); !errors.Is(err, errRollStopped) {
		t.Errorf("got %v", err)
	}
}
