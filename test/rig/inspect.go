package rig

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/sandbox"
)

// history counts what the cluster's present state no longer shows.
type history struct {
	mutex            sync.Mutex
	launches         int
	evicted, misfits []string
}

func (h *history) observe(change sandbox.Change) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if claim, ok := change.New.(*v1.NodeClaim); ok && claim.Status.ProviderID != "" && claim.Annotations[api.AnnotationAdopted] == "" {
		if old, _ := change.Old.(*v1.NodeClaim); old != nil && old.Status.ProviderID == "" {
			h.launches++
		}
	}
	if old, ok := change.Old.(*corev1.Pod); ok && change.Author == "joiner" {
		if pod, _ := change.New.(*corev1.Pod); old.DeletionTimestamp == nil && (pod == nil || pod.DeletionTimestamp != nil) {
			h.evicted = append(h.evicted, old.Name)
		}
		if misfit := change.Misfit(api.TaintNotReady); misfit != "" {
			h.misfits = append(h.misfits, old.Name+": "+misfit)
		}
	}
}

// Launches returns how many claims have been given a new machine.
func (r *Rig) Launches() int {
	r.history.mutex.Lock()
	defer r.history.mutex.Unlock()
	return r.history.launches
}

// Evicted returns the names of the pods that Joiner has evicted or deleted, in order.
func (r *Rig) Evicted() []string {
	r.history.mutex.Lock()
	defer r.history.mutex.Unlock()
	return slices.Clone(r.history.evicted)
}

// Misfits returns Joiner's binds that broke a hard rule.
func (r *Rig) Misfits() []string {
	r.history.mutex.Lock()
	defer r.history.mutex.Unlock()
	return slices.Clone(r.history.misfits)
}

// Nodes returns all Nodes.
func (r *Rig) Nodes() []*corev1.Node { return sandbox.List[*corev1.Node](r.Cluster) }

// Node returns a Node, or nil.
func (r *Rig) Node(name string) *corev1.Node { return sandbox.Get[*corev1.Node](r.Cluster, "", name) }

// Claims returns all claims.
func (r *Rig) Claims() []*v1.NodeClaim { return sandbox.List[*v1.NodeClaim](r.Cluster) }

// Pods returns the pods whose label app has the value.
func (r *Rig) Pods(app string) []*corev1.Pod {
	return slices.DeleteFunc(sandbox.List[*corev1.Pod](r.Cluster), func(pod *corev1.Pod) bool { return pod.Labels["app"] != app })
}

// Running counts an app's pods that run and are not being deleted.
func (r *Rig) Running(app string) int {
	return len(slices.DeleteFunc(r.Pods(app), func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	}))
}

// AwaitRunning waits until so many of an app's pods run, and no node is still held for binding.
func (r *Rig) AwaitRunning(app string, count int, within time.Duration) {
	r.T.Helper()
	r.Await("the pods of "+app+" run", within, func() bool {
		return r.Running(app) == count &&
			!slices.ContainsFunc(r.Nodes(), func(node *corev1.Node) bool { return lifecycle.HasTaint(node, api.TaintNotReady) })
	})
	require.Empty(r.T, r.Misfits())
}

// AwaitNothing waits until no machine, claim or Node is left.
func (r *Rig) AwaitNothing(within time.Duration) {
	r.T.Helper()
	r.Await("every machine, claim and Node has gone", within, func() bool {
		return len(r.Cloud.Instances())+len(r.Claims())+len(r.Nodes()) == 0
	})
}

// Events returns the messages of the events with a reason, one to a line.
func (r *Rig) Events(reason string) string {
	var messages []string
	for _, event := range sandbox.List[*corev1.Event](r.Cluster) {
		if event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return strings.Join(messages, "\n")
}

// Condition returns a NodePool's condition, which is zero if there is none.
func (r *Rig) Condition(pool, kind string) v1.Condition {
	if condition := v1.FindCondition(sandbox.Get[*v1.NodePool](r.Cluster, "", pool).Status.Conditions, kind); condition != nil {
		return *condition
	}
	return v1.Condition{}
}

// Price returns what the live machines cost, in USD per hour.
func (r *Rig) Price() (price float64) {
	for _, machine := range r.Cloud.Instances() {
		price += machine.Price
	}
	return price
}

// Writes counts the controller's requests that asked for a change.
func (r *Rig) Writes() (writes int) {
	for call, count := range r.Client.Counts() {
		if call.Writes() {
			writes += count
		}
	}
	return writes
}

// WatchReady follows the Ready pods of each app that has some now. The result returns the fewest that one has had since.
func (r *Rig) WatchReady() func(app string) int {
	var mutex sync.Mutex
	ready := map[string]int{}
	for _, pod := range sandbox.List[*corev1.Pod](r.Cluster) {
		ready[pod.Labels["app"]] += Serving(pod)
	}
	fewest := maps.Clone(ready)
	r.Observe(func(change sandbox.Change) {
		if pod, ok := change.Object().(*corev1.Pod); ok {
			mutex.Lock()
			defer mutex.Unlock()
			before, _ := change.Old.(*corev1.Pod)
			after, _ := change.New.(*corev1.Pod)
			app := pod.Labels["app"]
			ready[app] += Serving(after) - Serving(before)
			fewest[app] = min(fewest[app], ready[app])
		}
	})
	return func(app string) int {
		mutex.Lock()
		defer mutex.Unlock()
		return fewest[app]
	}
}

// Serving is 1 for a pod that is Ready and not being deleted, and 0 for any other or for nil.
func Serving(pod *corev1.Pod) int {
	if pod != nil && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}) {
		return 1
	}
	return 0
}

// AwaitReady waits until every pod is Ready.
func (r *Rig) AwaitReady(within time.Duration) {
	r.T.Helper()
	r.Await("every pod is Ready", within, func() bool {
		pods := sandbox.List[*corev1.Pod](r.Cluster)
		return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return Serving(pod) == 0 })
	})
}
