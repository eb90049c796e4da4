package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// halfBoughtFor is how long a part of a request's machines may run: a failed launch, a plan and the machines' end.
const halfBoughtFor = 40 * time.Second

// TestRequestSeeds plays ProvisioningRequests against stock-outs, limits and crashes. Each pod needs a machine of its
// own, and the pool keeps empty nodes, so the number of machines in the cloud shows whether each request is whole.
func TestRequestSeeds(t *testing.T) {
	eachSeed(t, "1-30", func(t *testing.T, seed uint64) {
		dice := rand.New(rand.NewPCG(seed, 2))
		rig.Run(t, rig.Setup{Cloud: sim.Options{Catalog: smallCatalog(t), Heartbeat: 30 * time.Second}}, func(r *rig.Rig) {
			pool := newPool(dice, api.KindNodePool)
			pool.emptyAfter, pool.expireAfter, pool.agent, pool.maxCPU, pool.maxNodes = -1, -1, false, 0, pick(dice, 0, 0, 4, 9)
			object := pool.nodePool()
			object.Spec.Template.Spec.Requirements = append(object.Spec.Template.Spec.Requirements, rig.In("node.kubernetes.io/instance-type", sizes[1]))
			r.Add(object, rig.PodTemplate("worker", "3"))
			counts := map[string]int{"three": 3, "seven": 7}
			run := requestRun{Rig: r, dice: dice, counts: counts, created: map[string]bool{}, whole: time.Now()}
			r.Client.Intercept(run.crash)
			for range 30 {
				run.disturb()
				run.watch(between(dice, time.Second, 20*time.Second))
			}
			r.Cloud.SetShortages()
			run.watch(16 * time.Minute)
			for name := range run.created {
				require.True(r.T, r.RequestIs(name, autoscalingv1.Failed) || r.RequestIs(name, autoscalingv1.BookingExpired), "seed %d: %s never ends\n%s", seed, name, r.Log())
			}
			require.Empty(r.T, r.Cloud.Instances(), "seed %d: machines outlive their requests", seed)
		})
	})
}

type requestRun struct {
	*rig.Rig
	dice    *rand.Rand
	counts  map[string]int
	created map[string]bool
	// whole is when the machines last added up to whole requests, or something was in Joiner's way.
	whole time.Time
	// writesLeft counts down to a crash, if it is positive.
	writesLeft atomic.Int64
	crashed    atomic.Bool
}

func (run *requestRun) crash(request sandbox.Request) sandbox.Fault {
	if !request.Writes() || request.Resource == "events" || run.writesLeft.Add(-1) != 0 {
		return sandbox.Fault{}
	}
	run.Client.Cut()
	run.crashed.Store(true)
	return sandbox.Fault{Err: errors.New("crashed")}
}

func (run *requestRun) disturb() {
	switch name := pick(run.dice, sortedKeys(run.counts)...); run.dice.IntN(4) {
	case 0:
		if !run.created[name] {
			request := rig.Request(name, "worker", int32(run.counts[name]))
			request.Spec.Parameters = map[string]string{"ValidUntilSeconds": "300"}
			run.Add(request)
			run.created[name], run.whole = true, time.Now()
		}
	case 1:
		run.Cloud.SetShortages(sim.Shortage{Limit: run.dice.IntN(9), Failure: cloud.Failure{
			Kind: pick(run.dice, cloud.OutOfStock, cloud.Quota), Zone: pick(run.dice, "", "", zones[0]), CapacityType: pick(run.dice, "", "", api.Spot),
		}})
	case 2:
		run.writesLeft.Store(1 + run.dice.Int64N(30))
	}
}

// watch lets time pass, and makes the checks.
func (run *requestRun) watch(span time.Duration) {
	for until := time.Now().Add(span); time.Now().Before(until); {
		if run.Pass(2 * time.Second); run.crashed.Swap(false) {
			run.Restart()
			run.Client.Intercept(run.crash)
			run.whole = time.Now()
		}
		booked, sums := 0, []int{0}
		for name := range run.created {
			switch count := run.counts[name]; {
			case run.RequestIs(name, autoscalingv1.Failed) || run.RequestIs(name, autoscalingv1.BookingExpired):
			case run.RequestIs(name, autoscalingv1.Provisioned):
				booked += count
			default:
				for _, sum := range sums {
					sums = append(sums, sum+count)
				}
			}
		}
		machines := len(run.Cloud.Instances())
		if slices.Contains(sums, machines-booked) {
			run.whole = time.Now()
		}
		state := func() string { return fmt.Sprintf("%d machines, %d booked\n%s", machines, booked, run.Log()) }
		if machines < booked {
			run.T.Fatal("fails the check \"a booking has its machines\": " + state())
		}
		if time.Since(run.whole) > halfBoughtFor {
			run.T.Fatal("fails the check \"no request is left half bought\": " + state())
		}
	}
}
