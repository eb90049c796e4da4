package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
)

// A pool is nearer to taking a pod the smaller the change is that it needs. These are misses that no code tells apart.
const (
	// otherHardware is a pool without any of the devices that the pod needs.
	otherHardware Code = "(other hardware)"
	// onlyUntolerated is a pool that a toleration alone would open, and onlyUntoleratedHardware one that has the pod's devices.
	onlyUntolerated, onlyUntoleratedHardware Code = "(only untolerated)", "(only untolerated, with its hardware)"
)

// codesByNearness lists misses from the farthest to the nearest.
var codesByNearness = []Code{
	NoPool, Untolerated, otherHardware, NoMatch, onlyUntolerated, DeviceUnavailable, DaemonConflict, TooLarge, onlyUntoleratedHardware,
	Topology, TooFewChoices, Paused, OutOfStock, LimitReached,
}

// missOf refines the code of a pool's obstacle for ranking.
func (e *engine) missOf(code Code, catalog *poolCatalog, class *podClass) Code {
	_, repelled := class.shape.tolerations.blocker(catalog.Spec.Taints, false)
	switch {
	case catalog.Spec.Replicas != nil && !repelled && catalog.mayOffer(class.constraint.filter):
		return TooLarge // A static pool that suits the pod only lacks room.
	case (code == TooLarge || code == DeviceUnavailable) && !catalog.hasHardwareFor(class):
		return otherHardware
	case code != Untolerated || !catalog.wouldHold(class):
		return code
	case len(class.shape.requests.other)+len(class.devices) > 0:
		return onlyUntoleratedHardware
	default:
		return onlyUntolerated
	}
}

func (cat *poolCatalog) hasHardwareFor(class *podClass) bool {
	return slices.ContainsFunc(cat.instanceTypes, func(t *instanceType) bool {
		return (len(class.devices) == 0 || !t.devices.Empty()) &&
			!slices.ContainsFunc(class.shape.requests.other, func(a resourceAmount) bool { return t.allocatable.getOther(a.name) == 0 })
	})
}

// wouldHold reports whether, taints aside, one of the pool's machines suits a pod of the class and has room for it.
func (cat *poolCatalog) wouldHold(class *podClass) bool {
	return slices.ContainsFunc(cat.variants, func(variant *labelVariant) bool {
		allowed := variant.matching(class.constraint.filter)
		return slices.ContainsFunc(cat.offers, func(o *offer) bool {
			return allowed.Has(o.index) && o.instanceType.allocatable.holds(&variant.groupOf[o.index].overhead, &class.shape.requests) && o.instanceType.holds(class.devices)
		})
	})
}

// refuse lists the pods that have no place, with the reasons.
func (e *engine) refuse(plan *Plan, pods []*pendingPod) {
	plan.Unschedulable = slices.Concat(e.rejected, plan.Unschedulable)
	byClass := map[*podClass]Refusal{}
	for _, p := range pods {
		if p.host != nil {
			continue
		}
		refusal, known := byClass[p.class]
		if !known {
			refusal = e.explain(p.class.hard)
			byClass[p.class] = refusal
		}
		refusal.Pod = p.Pod
		plan.Unschedulable = append(plan.Unschedulable, refusal)
	}
}

func (e *engine) explain(class *podClass) Refusal {
	switch {
	case class.priority < e.options.PriorityCutoff:
		return Refusal{Code: LowPriority, reason: fmt.Sprintf(
			"it fits no node, and its priority of %d is below the cutoff of %d for buying one", class.priority, e.options.PriorityCutoff)}
	case len(e.catalogs) == 0:
		return Refusal{Code: NoPool, reason: "it fits no node, and there is no NodePool or Provisioner; create one"}
	}
	obstacles, nearness := make([]Obstacle, len(e.catalogs)), map[api.Ref]int{}
	for i, catalog := range e.catalogs {
		code, message := e.whyNoNode(catalog, class)
		obstacles[i] = Obstacle{catalog.Spec.Ref, code, message}
		nearness[catalog.Spec.Ref] = slices.Index(codesByNearness, e.missOf(code, catalog, class))
	}
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int { return cmp.Compare(nearness[b.Pool], nearness[a.Pool]) })
	nearest := obstacles[0]
	reason := nearest.Pool.String() + ": " + nearest.Message
	if len(obstacles) > 1 {
		reason += fmt.Sprintf(" (the nearest of %d pools)", len(obstacles))
	}
	return Refusal{Code: nearest.Code, Obstacles: obstacles, reason: reason}
}

func resourceName(name corev1.ResourceName) string {
	if name == corev1.ResourceCPU {
		return "CPU"
	}
	return string(name)
}

func showAmount(name corev1.ResourceName, value int64) string {
	decimal := func(x float64, digits int) string {
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', digits, 64), "0"), ".")
	}
	switch {
	case name == corev1.ResourceCPU:
		return decimal(float64(value)/1000, 3)
	case isBytes(name) && value >= 1<<30:
		return decimal(float64(value)/(1<<30), 2) + "Gi"
	case isBytes(name) && value >= 1<<20:
		return decimal(float64(value)/(1<<20), 1) + "Mi"
	default:
		return strconv.FormatInt(value, 10)
	}
}

// showList names the first few values.
func showList(values []string) string {
	const shown = 5
	if len(values) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(values[:shown], ", "), len(values)-shown)
	}
	return strings.Join(values, ", ")
}
