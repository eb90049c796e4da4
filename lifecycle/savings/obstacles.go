package savings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Obstacle is something in the cluster that keeps the bill up.
type Obstacle struct {
	Name string
	// Nodes counts those that it keeps. It is 0 for a requirement.
	Nodes int
	// Cost is in USD per hour.
	Cost float64
}

// protections shares out what each kept node costs above its pods' part of a fresh plan among the things that keep it.
func (f *Fleet) protections(fresh Repacking, now time.Time) (obstacles []Obstacle) {
	snapshot, index := f.Snapshot(), map[string]int{}
	budgets, sizes := lifecycle.NewBudgets(snapshot), map[*api.Pool]int{}
	for _, n := range f.Nodes {
		sizes[n.Pool]++
	}
	for _, n := range f.repackable() {
		if !lifecycle.InService(n.NodeInput) || n.State == scheduler.Leaving {
			continue
		}
		waste := n.Price
		for _, pod := range lifecycle.Workloads(n.Pods) {
			waste -= fresh.shares[idOf(pod)]
		}
		names := slices.Concat(poolSettings(n, sizes[n.Pool], now), f.facts(n, snapshot, now).Protections(budgets))
		for _, pod := range fresh.unplacedOn(n) {
			waste -= n.Price * pod.Size() / max(n.size(), pod.Size())
			if name := "the pods of " + string(pod.WorkloadOrSelf()) + ", which no pool can hold"; n.irreplaceable && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		for _, name := range names {
			if _, known := index[name]; !known {
				index[name], obstacles = len(obstacles), append(obstacles, Obstacle{Name: name})
			}
			obstacles[index[name]].Nodes++
			obstacles[index[name]].Cost += waste / float64(len(names))
		}
	}
	return obstacles
}

// poolSettings names the settings of a node's pool that keep it.
func poolSettings(n Node, poolSize int, now time.Time) (names []string) {
	p, cause := n.Pool, api.Underutilized
	occupied, _ := lifecycle.Occupied(n.Pods, now)
	if !occupied {
		cause = api.Empty
	}
	if occupied && (p.Policy == v1.WhenEmpty || p.ConsolidateAfter == nil) || !occupied && p.EmptyAfter == nil {
		names = append(names, fmt.Sprintf("%s does not consolidate", p.Ref))
	}
	if allowed, rule := p.Allowance(cause.BudgetReason(), poolSize, now); allowed == 0 {
		names = append(names, fmt.Sprintf("%s: %s", p.Ref, rule))
	}
	if poolSize <= lifecycle.Floor(p) {
		names = append(names, fmt.Sprintf("the annotation %s on %s", api.AnnotationMinNodes, p.Ref))
	}
	return names
}

const (
	// requirementWork bounds the pods that are planned for all requirements together, and sampledPods those of one plan.
	requirementWork, sampledPods = 60_000, 3000
	// mostRequirements bounds the plans.
	mostRequirements = 40
)

// requirements plans a pool's pods afresh without one of its requirements at a time. A large pool is sampled.
func (f *Fleet) requirements(fresh Repacking) (obstacles []Obstacle) {
	byPool, plans := map[api.Ref][]Node{}, 0
	for _, n := range f.repackable() {
		if byPool[n.Pool.Ref] = append(byPool[n.Pool.Ref], n); len(byPool[n.Pool.Ref]) == 1 {
			plans += len(n.Pool.Requirements) + 1
		}
	}
	pools := slices.Clone(f.cluster.Pools)
	slices.SortStableFunc(pools, func(a, b scheduler.Pool) int {
		return cmp.Compare(priceOf(byPool[b.Spec.Ref]), priceOf(byPool[a.Spec.Ref]))
	})
	most, left := min(sampledPods, requirementWork/max(1, min(plans, mostRequirements))), mostRequirements
	alone := *f
	alone.cluster = new(*f.cluster)
	alone.cluster.Pending = nil
	for _, pool := range pools {
		pods := podsOf(byPool[pool.Spec.Ref])
		if left -= len(pool.Spec.Requirements); len(pods) == 0 || left < 0 || priceOf(byPool[pool.Spec.Ref]) == 0 {
			continue
		}
		var whole float64
		for _, pod := range pods {
			whole += fresh.shares[idOf(pod)]
		}
		pods = sample(pods, most)
		with := alone.freshPlan(pods, []scheduler.Pool{pool})
		for i, r := range pool.Spec.Requirements {
			relaxed := pool
			relaxed.Spec = pool.Spec.DeepCopy()
			relaxed.Spec.Requirements = slices.Delete(relaxed.Spec.Requirements, i, i+1)
			if without := alone.freshPlan(pods, []scheduler.Pool{relaxed}); with.Price() > 0 && unplaced(without) == unplaced(with) {
				name := fmt.Sprintf("the requirement %s of %s", strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, r.Operator, strings.Join(r.Values, ", "))), pool.Spec.Ref)
				obstacles = append(obstacles, Obstacle{Name: name, Cost: whole * (1 - without.Price()/with.Price())})
			}
		}
	}
	return obstacles
}

// sample returns at most so many of the pods, evenly spaced.
func sample(pods []*scheduler.Pod, most int) []*scheduler.Pod {
	if len(pods) <= most {
		return pods
	}
	chosen := make([]*scheduler.Pod, most)
	for i := range chosen {
		chosen[i] = pods[i*len(pods)/most]
	}
	return chosen
}
