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

// codesByNearness lists codes from the farthest miss to the nearest.
var codesByNearness = []Code{NoPool, Untolerated, NoMatch, DeviceUnavailable, DaemonConflict, TooLarge, Topology, TooFewChoices, Paused, OutOfStock, LimitReached}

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
		if _, repelled := class.shape.tolerations.blocker(catalog.Spec.Taints, false); catalog.Spec.Replicas != nil && !repelled && catalog.mayOffer(class.constraint.filter) {
			code = TooLarge // A static pool that suits the pod only lacks room.
		}
		nearness[catalog.Spec.Ref] = slices.Index(codesByNearness, code)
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
