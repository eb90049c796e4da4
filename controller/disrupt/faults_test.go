package disrupt_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

var seeds = flag.Uint64("seeds", 4, "how many runs of random faults are tried")

// unreliable fails one write in eight, before or after it is served.
func unreliable(seed uint64) func(sandbox.Request) sandbox.Fault {
	var mutex sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func(request sandbox.Request) sandbox.Fault {
		mutex.Lock()
		defer mutex.Unlock()
		switch roll := random.IntN(16); {
		case !request.Writes() || roll > 1:
			return sandbox.Fault{}
		case roll == 0:
			return sandbox.Fault{Err: assert.AnError}
		default:
			return sandbox.Fault{LoseReply: true}
		}
	}
}

func TestMovesKeepToTheirBudgetsAndEndThroughCrashesAndLostWrites(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				random, pool := rand.New(rand.NewPCG(seed, 0)), consolidating(small, medium)
				pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "2"}}
				r.Add(rig.PDB("web", 1), rig.Deployment("batch", 6, "2"), rig.Deployment("single", 1, "500m", rig.ReadyAfter(10)))
				old := serve(r, pool, 6, rig.PreStop(3))
				r.Pass(2 * time.Minute)
				r.Scale("batch", 0)
				r.Pass(0)
				seen, price := watch(r, 7), r.Price()
				r.Client.Intercept(unreliable(seed))
				r.Client.LagWatches([]string{"nodes", "nodeclaims", "pods"}[random.IntN(3)], time.Duration(random.IntN(3))*time.Second)
				drifts := seed%2 == 0
				if drifts {
					relabel(r, "version", "2")
				}
				for range 10 {
					r.Pass(time.Duration(random.IntN(25_000)) * time.Millisecond)
					r.Restart()
				}
				r.Pass(10 * time.Minute)
				r.Client.Intercept(func(sandbox.Request) sandbox.Fault { return sandbox.Fault{} })
				r.Pass(3 * time.Minute)
				assert.LessOrEqual(t, seen().mostLeaving, 2)
				assert.GreaterOrEqual(t, seen().fewestReady, 6)
				assert.Equal(t, []int{6, 1}, []int{r.Running("web"), len(r.Pods("single"))})
				if assert.Less(t, r.Price(), price); drifts {
					assert.Zero(t, left(r, old))
				}
				requireAtRest(r)
			})
		})
	}
}
