package churn

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
	"joiner.dev/joiner/test/scenario"
)

const (
	peakPods = 150
	// step is how often the replicas follow the load, and stepsPerDay how many that makes.
	step        = 30 * time.Minute
	stepsPerDay = int(24 * time.Hour / step)
)

// load is the share of its peak that a service runs: a third at night, and less at the weekend.
func load(steps, service int) float64 {
	day, hour := steps/stepsPerDay, float64(steps%stepsPerDay)*step.Hours()+float64(service%5)
	share := 2.0/3 - math.Cos(2*math.Pi*hour/24)/3
	if day%7 >= 5 {
		share *= 0.6
	}
	return share
}

// waits records how long pods were without a node.
type waits struct {
	mutex sync.Mutex
	made  map[types.UID]time.Time
	all   []time.Duration
}

func (w *waits) observe(change sandbox.Change) {
	pod, ok := change.Object().(*corev1.Pod)
	if !ok || pod.OwnerReferences[0].Kind != "ReplicaSet" {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if made, waiting := w.made[pod.UID]; change.Old == nil {
		w.made[pod.UID] = time.Now()
	} else if waiting && (pod.Spec.NodeName != "" || change.New == nil) {
		w.all = append(w.all, time.Since(made))
		delete(w.made, pod.UID)
	}
}

func (w *waits) take() (count int, mean, longest time.Duration) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, wait := range w.all {
		mean += wait / time.Duration(len(w.all))
	}
	count, longest, w.all = len(w.all), slices.Max(w.all), nil
	return count, mean.Round(100 * time.Millisecond), longest.Round(100 * time.Millisecond)
}

// footprint leaves out what the sandbox would otherwise keep for ever.
func footprint(r *rig.Rig) (heap float64, goroutines int) {
	for _, event := range sandbox.List[*corev1.Event](r.Cluster) {
		r.Remove(event)
	}
	r.Compact()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20), runtime.NumGoroutine()
}

func TestDailyLoadInTheSandbox(t *testing.T) {
	days, _ := strconv.Atoi(os.Getenv("CHURN_DAYS"))
	if days < 2 {
		t.Skip("set CHURN_DAYS to 2 or more")
	}
	quiet := rig.Setup{Cloud: sim.Options{Heartbeat: 5 * time.Minute}, Sandbox: sandbox.Options{NodeGrace: 20 * time.Minute}}
	rig.Run(t, quiet, func(r *rig.Rig) {
		w := &waits{made: map[types.UID]time.Time{}}
		r.Observe(w.observe)
		fresh, peak := scenario.Cloud(api.OnDemand), scenario.Services(peakPods)
		install(r, fresh, peak)
		fmt.Print("\n| Day | Node-hours | USD | x fresh plans | Launches | Evictions | Pods made | Mean wait | Longest wait | Heap MiB | Goroutines |\n",
			"|---|---|---|---|---|---|---|---|---|---|---|\n")
		var firstHeap float64
		var firstGoroutines int
		for day := range days {
			launches, evictions := r.Launches(), len(r.Evicted())
			var nodeHours, cost, ideal float64
			for i := range stepsPerDay {
				now := slices.Clone(peak)
				for j := range now {
					now[j].Replicas = int(math.Ceil(float64(now[j].Replicas) * load(day*stepsPerDay+i, j)))
					r.Scale(now[j].Name, int32(now[j].Replicas))
				}
				ideal += fresh.Clone().AddWorkloads(now).Solve().Price() * step.Hours()
				for range step / time.Minute {
					r.Pass(time.Minute)
					nodeHours, cost = nodeHours+float64(len(r.Cloud.Instances()))/60, cost+r.Price()/60
				}
			}
			made, mean, longest := w.take()
			heap, goroutines := footprint(r)
			fmt.Printf("| %d | %.0f | %.2f | %.3f | %d | %d | %d | %s | %s | %.1f | %d |\n", day+1, nodeHours, cost, cost/ideal,
				r.Launches()-launches, len(r.Evicted())-evictions, made, mean, longest, heap, goroutines)
			if day == 0 {
				firstHeap, firstGoroutines = heap, goroutines
			}
			assert.Less(t, heap, 1.25*firstHeap)
			assert.LessOrEqual(t, goroutines, firstGoroutines+10)
			assert.Less(t, longest, 3*rig.BootTime)
			require.Empty(t, r.Misfits())
		}
	})
}

func install(r *rig.Rig, c *scenario.Case, workloads []scenario.Workload) {
	pool := rig.Pool("default")
	pool.Spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	pool.Spec.Template.Spec.Requirements = c.Pools[0].Spec.Requirements
	r.Add(pool)
	for _, set := range c.DaemonSets {
		set.Spec.Selector = rig.Selector(set.Name)
		r.Add(set)
	}
	for _, w := range workloads {
		r.Add(rig.Deployment(w.Name, 0, "0", func(pod *corev1.PodTemplateSpec) { pod.Spec = w.Pod.Spec }))
	}
}
