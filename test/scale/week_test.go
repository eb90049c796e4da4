package scale

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// TestHeapAndGoroutinesAreFlatOverAWeek has a new workload come and go every two hours, on nodes of its
// own. The figures are the process's, so they include the sandbox.
func TestHeapAndGoroutinesAreFlatOverAWeek(t *testing.T) {
	if os.Getenv("SCALE_WEEK") == "" {
		t.Skip("set SCALE_WEEK=1 to simulate a week")
	}
	setup := rig.Setup{Cloud: sim.Options{Heartbeat: 5 * time.Minute}, Sandbox: sandbox.Options{NodeGrace: 10 * time.Minute}}
	rig.Run(t, setup, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large", "c6a.xlarge")
		pool.Spec.Template.Spec.ExpireAfter = "5h"
		r.Add(pool, rig.DaemonSet("logs", "100m"), rig.Deployment("steady", 6, "1"), rig.PDB("steady", 1))
		var heap []float64
		var goroutines []int
		for range 7 {
			for range 12 {
				name := "batch-" + time.Now().Format("02-15")
				batch := rig.Deployment(name, 20, "900m")
				r.Add(batch)
				r.Pass(time.Hour)
				assert.Equal(t, 20, r.Running(name))
				r.Remove(batch)
				r.Pass(time.Hour)
			}
			r.Compact()
			runtime.GC()
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			heap, goroutines = append(heap, float64(stats.HeapAlloc)/(1<<20)), append(goroutines, runtime.NumGoroutine())
		}
		t.Logf("%d launches; by day, heap in MiB %.1f and goroutines %d", r.Launches(), heap, goroutines)
		assert.Less(t, heap[6], heap[1]+1)
		assert.LessOrEqual(t, goroutines[6], goroutines[1])
	})
}
