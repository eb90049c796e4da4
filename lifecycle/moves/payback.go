package moves

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Consolidation has one rule: make the move whose saving, over the time that it can be expected to last, most
// exceeds what its evictions and its overlap cost.

const (
	// shortestSaving and longestSaving bound how long a saving is expected to last.
	shortestSaving, longestSaving = 2 * time.Minute, time.Hour
	// growthShare of a pool's price, bought for pending pods, would have used the room that a move gives up.
	growthShare = 0.05
	// overlap is how long replacements run beside the nodes that they replace.
	overlap = time.Minute
	// outageFactor is how many evictions one counts for that leaves a service without a Ready pod.
	outageFactor = 10
)

// evictionPrices has what an eviction costs under each policy, as the time for which the pool's average pod could run.
var evictionPrices = map[v1.ConsolidationPolicy]time.Duration{v1.WhenEmptyOrUnderutilized: 5 * time.Minute, v1.Balanced: 30 * time.Minute}

// costBasis has the figures that the paybacks of one pool's moves share.
type costBasis struct {
	// price is the pool's in USD per hour, and eviction that of an ordinary one in USD.
	price, eviction float64
	// lifetime is how long a saving is expected to last: as long as the pool has gone without growing.
	lifetime time.Duration
}

func (d *decider) costBasisOf(p *pool) *costBasis {
	if p.costBasis != nil {
		return p.costBasis
	}
	price, pods := 0.0, 0
	for _, n := range p.nodes {
		price, pods = price+d.Price(n.node), pods+len(lifecycle.Successors(n.node.Pods))
	}
	p.costBasis = &costBasis{price: price, eviction: price / float64(max(1, pods)) * evictionPrices[p.Policy].Hours(), lifetime: longestSaving}
	var bought float64
	for _, n := range slices.Backward(p.nodes) {
		if n.node.Claim != nil && n.node.Claim.Annotations[api.AnnotationReplacement] != "" {
			continue
		}
		if bought += d.Price(n.node); bought >= price*growthShare {
			p.costBasis.lifetime = min(max(shortestSaving, d.Now.Sub(lifecycle.Born(n.node.NodeInput))), longestSaving)
			break
		}
	}
	return p.costBasis
}

// priceRemoval works out what consolidation needs to know of a node: its pods, its price and the cost of evicting them.
func (d *decider) priceRemoval(n *poolNode) *poolNode {
	n.pods, n.price, n.evictions = lifecycle.Successors(n.node.Pods), d.Price(n.node), 0
	each := d.costBasisOf(n.pool).eviction
	for _, pod := range n.pods {
		price := each * evictionWeight(pod)
		workload, degraded := d.Snapshot.Workloads[pod.Workload()], d.degradedWorkload(pod)
		if last := workload != nil && (workload.Replicas == 1 || degraded != nil && degraded.Ready == 1); pod.Ready && last && !d.Snapshot.CanSurge(pod) {
			price *= outageFactor
		}
		n.evictions += price
	}
	return n
}

// evictionWeight is 1 for an ordinary pod. A priority or deletion cost of 1,000 adds 1, of a million 2, and
// a negative one takes as much away.
func evictionWeight(pod *scheduler.Pod) float64 {
	scale := func(value float64) float64 { return math.Copysign(math.Log10(1+math.Abs(value))/3, value) }
	sum := 1 + scale(float64(pod.Priority))
	if text, ok := pod.Annotations[corev1.PodDeletionCost]; ok && !Steered(pod) {
		cost, _ := strconv.ParseInt(text, 10, 32) // The API server admits only numbers.
		sum += scale(float64(cost))
	}
	return max(0.1, sum)
}

// payback compares the saving and the costs of removing some nodes together.
type payback struct {
	// price is what the nodes cost in USD per hour, and evictions what moving their pods does in USD.
	price, evictions float64
	pods             int
	lifetime         time.Duration
}

func (g group) payback() (p payback) {
	for _, c := range g {
		p.price, p.evictions, p.pods, p.lifetime = p.price+c.price, p.evictions+c.evictions, p.pods+len(c.pods), c.pool.costBasis.lifetime
	}
	return p
}

// gain is the saving less the costs, in USD, if the replacements have some price.
func (p payback) gain(replacements float64) float64 {
	return (p.price-replacements)*p.lifetime.Hours() - p.evictions - replacements*overlap.Hours()
}

// ceiling is the price of the replacements at which nothing is gained.
func (p payback) ceiling() float64 { return p.gain(0) / (p.lifetime + overlap).Hours() }

// describe gives the saving and the costs.
func (p payback) describe(replacements float64) string {
	saving := p.price - replacements
	return fmt.Sprintf("the move saves %.4f USD/h, or %.4f USD in the %s that this is expected to last; its evictions (%d) cost %.4f USD, and the overlap %.4f",
		saving, saving*p.lifetime.Hours(), duration.HumanDuration(p.lifetime), p.pods, p.evictions, replacements*overlap.Hours())
}

// describeBreakEven says when a move that does not pay back yet will, if ever.
func (p payback) describeBreakEven(replacements float64) string {
	hours := (p.evictions + replacements*overlap.Hours()) / (p.price - replacements)
	if hours >= longestSaving.Hours() {
		return ""
	}
	wait := time.Duration(hours*float64(time.Hour)) - p.lifetime
	return fmt.Sprintf(". It will in about %d min, unless the pool grows", max(1, wait.Round(time.Minute)/time.Minute))
}
