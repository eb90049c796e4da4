package demo

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// availability counts each service's Ready pods. It is told of every write, so no gap is too short for it.
type availability struct {
	mutex         sync.Mutex
	ready, fewest map[string]int
}

func newAvailability() *availability { return &availability{ready: map[string]int{}} }

// observe takes a pod before and after a write. Either may be nil.
func (a *availability) observe(before, after *corev1.Pod) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if serves(before) {
		a.ready[before.Labels["app"]]--
	}
	if serves(after) {
		a.ready[after.Labels["app"]]++
	}
	for service, fewest := range a.fewest {
		a.fewest[service] = min(fewest, a.ready[service])
	}
}

// restart returns the fewest Ready pods that each service has had since the last call, and counts anew from now.
func (a *availability) restart() map[string]int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	fewest := a.fewest
	a.fewest = maps.Clone(a.ready)
	return fewest
}

// serves reports whether a Service would send the pod requests.
func serves(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
