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

// rates are what the sums of one pool's moves share.
type rates struct {
	// price is the pool's in USD per hour, and eviction that of an ordinary one in USD.
	price, eviction float64
	// lasts is how long a saving is expected to last: as long as the pool has gone without growing.
	lasts time.Duration
}

func (s *survey) ratesOf(p *pool) *rates {
	if p.rates != nil {
		return p.rates
	}
	price, pods := 0.0, 0
	for _, m := range p.members {
		price, pods = price+s.Price(m.node), pods+len(lifecycle.Successors(m.node.Pods))
	}
	p.rates = &rates{price: price, eviction: price / float64(max(1, pods)) * evictionPrices[p.Policy].Hours(), lasts: longestSaving}
	var bought float64
	for _, m := range slices.Backward(p.members) {
		if m.node.Claim != nil && m.node.Claim.Annotations[api.AnnotationReplacement] != "" {
			continue
		}
		if bought += s.Price(m.node); bought >= price*growthShare {
			p.rates.lasts = min(max(shortestSaving, s.Now.Sub(lifecycle.Born(m.node.NodeInput))), longestSaving)
			break
		}
	}
	return p.rates
}

// priceRemoval works out what consolidation needs to know of a node: its pods, its price and the cost of evicting them.
func (s *survey) priceRemoval(m *member) *member {
	m.pods, m.price, m.evictions = lifecycle.Successors(m.node.Pods), s.Price(m.node), 0
	each := s.ratesOf(m.pool).eviction
	for _, pod := range m.pods {
		price := each * weight(pod)
		workload, degraded := s.Snapshot.Workloads[pod.Workload()], s.degraded(pod)
		if last := workload != nil && (workload.Replicas == 1 || degraded != nil && degraded.Ready == 1); pod.Ready && last && !s.Snapshot.CanSurge(pod) {
			price *= outageFactor
		}
		m.evictions += price
	}
	return m
}

// weight is 1 for an ordinary pod. A priority or deletion cost of 1,000 adds 1, of a million 2, and
// a negative one takes as much away.
func weight(pod *scheduler.Pod) float64 {
	scale := func(value float64) float64 { return math.Copysign(math.Log10(1+math.Abs(value))/3, value) }
	sum := 1 + scale(float64(pod.Priority))
	if text, ok := pod.Annotations[corev1.PodDeletionCost]; ok && !Steered(pod) {
		cost, _ := strconv.ParseInt(text, 10, 32) // The API server admits only numbers.
		sum += scale(float64(cost))
	}
	return max(0.1, sum)
}

// payback is the sum for removing some nodes together.
type payback struct {
	// price is what the nodes cost in USD per hour, and evictions what moving their pods does in USD.
	price, evictions float64
	pods             int
	lasts            time.Duration
}

func (g group) payback() (p payback) {
	for _, c := range g {
		p.price, p.evictions, p.pods, p.lasts = p.price+c.price, p.evictions+c.evictions, p.pods+len(c.pods), c.pool.rates.lasts
	}
	return p
}

// gain is the saving less the costs, in USD, if the replacements have some price.
func (p payback) gain(replacements float64) float64 {
	return (p.price-replacements)*p.lasts.Hours() - p.evictions - replacements*overlap.Hours()
}

// ceiling is the price of the replacements at which nothing is gained.
func (p payback) ceiling() float64 { return p.gain(0) / (p.lasts + overlap).Hours() }

// describe gives both sides of the sum.
func (p payback) describe(replacements float64) string {
	saving := p.price - replacements
	return fmt.Sprintf("the move saves %.4f USD/h, or %.4f USD in the %s that this is expected to last; its evictions (%d) cost %.4f USD, and the overlap %.4f",
		saving, saving*p.lasts.Hours(), duration.HumanDuration(p.lasts), p.pods, p.evictions, replacements*overlap.Hours())
}

// outlook says when a move that does not pay back yet will, if ever.
func (p payback) outlook(replacements float64) string {
	hours := (p.evictions + replacements*overlap.Hours()) / (p.price - replacements)
	if hours >= longestSaving.Hours() {
		return ""
	}
	wait := time.Duration(hours*float64(time.Hour)) - p.lasts
	return fmt.Sprintf(". It will in about %d min, unless the pool grows", max(1, wait.Round(time.Minute)/time.Minute))
}
