package standin

import (
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// maxScore is the best score that one of kube-scheduler's plugins gives.
const maxScore = 100

// The weights of kube-scheduler's default profile. Both resource scores weigh 1.
const (
	taintWeight        = 3
	nodeAffinityWeight = 2
	spreadWeight       = 2
)

// best returns the feasible node with the highest score.
func (t *trial) best(feasible []*host) *host {
	if len(feasible) == 1 {
		return feasible[0]
	}
	taints, affinity, spread := t.taintScores(feasible), t.nodeAffinityScores(feasible), t.spreadScores(feasible)
	var best *host
	var highest int64
	for i, h := range feasible {
		score := taintWeight*taints[i] + nodeAffinityWeight*affinity[i] + spreadWeight*spread[i] + t.leastAllocated(h) + t.balancedAllocation(h)
		if best == nil || score > highest || score == highest && tieBreaker(t.pod.Name, h.Name) > tieBreaker(t.pod.Name, best.Name) {
			best, highest = h, score
		}
	}
	return best
}

// tieBreaker is a hash that replaces random choice: it looks random, and is the same in every run.
func tieBreaker(texts ...string) (hash uint64) {
	for _, text := range texts {
		for i := range len(text) {
			hash = (hash + uint64(text[i]) + 1) * 0x9e3779b97f4a7c15
			hash ^= hash >> 32
		}
	}
	return hash
}

// normalize scales scores so that the highest is maxScore.
func normalize(scores []int64) {
	if highest := slices.Max(scores); highest > 0 {
		for i := range scores {
			scores[i] = maxScore * scores[i] / highest
		}
	}
}

func (t *trial) taintScores(feasible []*host) []int64 {
	scores := make([]int64, len(feasible))
	for i, h := range feasible {
		for _, taint := range h.Spec.Taints {
			if taint.Effect == corev1.TaintEffectPreferNoSchedule && tolerationOf(t.pod.Spec.Tolerations, taint) == nil {
				scores[i]++
			}
		}
	}
	normalize(scores)
	for i := range scores {
		scores[i] = maxScore - scores[i]
	}
	return scores
}

func (t *trial) nodeAffinityScores(feasible []*host) []int64 {
	scores := make([]int64, len(feasible))
	affinity := t.pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil {
		return scores
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return scores
	}
	for i, h := range feasible {
		scores[i] = terms.Score(h.Node)
	}
	normalize(scores)
	return scores
}

// softSpreads returns the pod's ScheduleAnyway constraints or, if it has no constraint at all, the defaults for its controller's pods.
func (t *trial) softSpreads() []corev1.TopologySpreadConstraint {
	if own := t.pod.Spec.TopologySpreadConstraints; len(own) > 0 {
		return slices.DeleteFunc(slices.Clone(own), func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != corev1.ScheduleAnyway })
	}
	var selector *metav1.LabelSelector
	if reference := metav1.GetControllerOfNoCopy(t.pod); reference != nil {
		switch owner := t.WithUID(reference.UID).(type) {
		case *appsv1.ReplicaSet:
			selector = owner.Spec.Selector
		case *appsv1.StatefulSet:
			selector = owner.Spec.Selector
		}
	}
	if selector == nil {
		return nil
	}
	return []corev1.TopologySpreadConstraint{
		{TopologyKey: corev1.LabelHostname, MaxSkew: 3, LabelSelector: selector},
		{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, LabelSelector: selector},
	}
}

// spreadScores prefers the domains that hold few matching pods. A pod weighs more the more domains there are.
func (t *trial) spreadScores(feasible []*host) []int64 {
	scores, constraints := make([]int64, len(feasible)), t.softSpreads()
	// A node that lacks a key of the pod's own constraints scores 0, whereas a default constraint is only skipped.
	var required []corev1.TopologySpreadConstraint
	if len(t.pod.Spec.TopologySpreadConstraints) > 0 {
		required = constraints
	}
	scored := slices.DeleteFunc(slices.Clone(feasible), func(h *host) bool { return !h.hasKeys(required) })
	if len(constraints) == 0 || len(scored) == 0 {
		return scores
	}
	crowding := make([]float64, len(scored))
	for _, constraint := range constraints {
		counts, values := t.countSpread(constraint, required).counts, map[string]bool{}
		for _, h := range scored {
			values[h.Labels[constraint.TopologyKey]] = true
		}
		weight := math.Log(float64(len(values) + 2))
		for i, h := range scored {
			if value, ok := h.Labels[constraint.TopologyKey]; ok {
				crowding[i] += float64(counts[value])*weight + float64(constraint.MaxSkew-1)
			}
		}
	}
	least, most := int64(math.Round(slices.Min(crowding))), int64(math.Round(slices.Max(crowding)))
	next := 0
	for i, h := range feasible {
		if next == len(scored) || scored[next] != h {
			continue
		}
		scores[i] = maxScore
		if most > 0 {
			scores[i] = maxScore * (most + least - int64(math.Round(crowding[next]))) / most
		}
		next++
	}
	return scores
}

// cpuAndMemory is an amount of the two resources that are scored.
type cpuAndMemory [2]int64

var scoredResources = [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// leastAllocated is the mean share of CPU and memory that would be left.
func (t *trial) leastAllocated(h *host) int64 {
	var sum int64
	for i, name := range scoredResources {
		room := max(1, amountOf(name, h.Status.Allocatable[name]))
		sum += maxScore * max(0, room-h.nonZeroUsed[i]-t.nonZeroRequests[i]) / room
	}
	return sum / int64(len(scoredResources))
}

// balancedAllocation is highest where equal shares of CPU and memory would be taken.
func (t *trial) balancedAllocation(h *host) int64 {
	if t.requests[corev1.ResourceCPU] == 0 && t.requests[corev1.ResourceMemory] == 0 {
		return 0
	}
	var shares [len(scoredResources)]float64
	for i, name := range scoredResources {
		shares[i] = min(1, float64(h.used[name]+t.requests[name])/float64(max(1, amountOf(name, h.Status.Allocatable[name]))))
	}
	return int64(maxScore * (1 - math.Abs(shares[0]-shares[1])/2))
}
