package disrupt

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// halts are the pauses after failed moves, by pool and cause.
type halts struct {
	mutex sync.Mutex
	all   map[haltKey]halt
	// stalled has when each node's drain was last given up. It is replaced, never changed.
	stalled map[string]time.Time
}

type haltKey struct {
	pool  api.Ref
	cause api.Cause
}

type halt struct {
	failures int
	until    time.Time
	why      string
	// template is what the pool launched then. An edit is worth a new try at once.
	template string
}

func (d *Disruptor) templateOf(ref api.Ref) string {
	if pool := d.State.LastResolved(ref); pool != nil {
		return fmt.Sprint(pool.Spec.Generation, pool.Template.Hash, pool.Template.Class.AMIs)
	}
	return ""
}

// halted says why no move for a cause may start in a pool, or returns "".
func (d *Disruptor) halted(pool api.Ref, cause api.Cause) string {
	if paused := d.State.Paused(pool, cause); paused != "" {
		return paused
	}
	template := d.templateOf(pool)
	d.halts.mutex.Lock()
	defer d.halts.mutex.Unlock()
	if h := d.halts.all[haltKey{pool, cause}]; h.template == template && d.Clock.Now().Before(h.until) {
		return fmt.Sprintf("%s failed in a row (%s), and the next is not tried before %s", quantity.Count(h.failures, "such move"), h.why, api.EncodeTime(h.until))
	}
	return ""
}

// How often --backoff-base is doubled for the first pause. A move that fails by itself has cost a machine or
// evictions, and is likely to fail again. One whose places were taken by other pods is not.
const afterFailure, afterBadLuck = 3, 0

// halt pauses a cause in the nodes' pools.
func (d *Disruptor) halt(nodes []*scheduler.Node, cause api.Cause, why string, doublings int) {
	for pool := range poolsOf(nodes) {
		d.haltPool(pool, cause, why, doublings)
	}
}

// haltPool pauses a cause for a time that grows with each failure.
func (d *Disruptor) haltPool(pool api.Ref, cause api.Cause, why string, doublings int) (until time.Time) {
	key, template := haltKey{pool, cause}, d.templateOf(pool)
	d.halts.mutex.Lock()
	defer d.halts.mutex.Unlock()
	failures := 1
	if last := d.halts.all[key]; last.template == template {
		failures += last.failures
	}
	if d.halts.all == nil {
		d.halts.all = map[haltKey]halt{}
	}
	until = d.Clock.Now().Add(d.Options.Backoff(failures + doublings))
	d.halts.all[key] = halt{failures, until, why, template}
	return until
}

// stall notes that some nodes could not be drained.
func (d *Disruptor) stall(nodes []*scheduler.Node) {
	d.halts.mutex.Lock()
	defer d.halts.mutex.Unlock()
	stalled := map[string]time.Time{}
	maps.Copy(stalled, d.halts.stalled)
	maps.DeleteFunc(stalled, func(name string, _ time.Time) bool { return d.Cluster.NodeNamed(name) == nil })
	for _, node := range nodes {
		stalled[node.Name] = d.Clock.Now()
	}
	d.halts.stalled = stalled
}

func (d *Disruptor) stalledNodes() map[string]time.Time {
	d.halts.mutex.Lock()
	defer d.halts.mutex.Unlock()
	return d.halts.stalled
}

func (d *Disruptor) resume(pools map[api.Ref]bool, cause api.Cause) {
	d.halts.mutex.Lock()
	defer d.halts.mutex.Unlock()
	for pool := range pools {
		delete(d.halts.all, haltKey{pool, cause})
	}
}

func poolsOf(nodes []*scheduler.Node) map[api.Ref]bool {
	pools := map[api.Ref]bool{}
	for _, node := range nodes {
		ref, _ := lifecycle.Owner(node.NodeInput)
		pools[ref] = true
	}
	return pools
}
