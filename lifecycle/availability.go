package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// successorWait is how long a controller whose replica count is not known gets to make a successor.
const successorWait = 5 * time.Minute

// Availability counts one workload's replicas by readiness. Released pods are not replicas.
type Availability struct {
	Key scheduler.WorkloadKey
	// Replicas is how many pods it should have, and Missing how many of those do not exist.
	Replicas, Missing int
	// Ready is at most Replicas, as the controller is about to delete any more.
	Ready   int
	Unready []*scheduler.Pod
	// Eviction records the pods that Joiner has evicted. Awaited is how many Ready pods it still lacks for that,
	// and Successors are those of Unready that were made since.
	Eviction   api.Eviction
	Awaited    int
	Successors []*scheduler.Pod
	// Newest is when its youngest pod was made.
	Newest time.Time

	live, madeSince int
	ordered         bool
}

// DefaultBudget is how many of a workload's replicas Joiner may keep unavailable where no PodDisruptionBudget says.
func DefaultBudget(replicas int) int { return max(1, replicas/4) }

// Budget is the workload's DefaultBudget.
func (a *Availability) Budget() int { return DefaultBudget(a.Replicas) }

// Awaiting says what Joiner waits for.
func (a *Availability) Awaiting() string {
	if len(a.Successors) == 0 {
		return fmt.Sprintf("%s has yet to replace a pod that was evicted at %s", a.Key, api.EncodeTime(a.Eviction.At))
	}
	pod := a.Successors[0]
	return fmt.Sprintf("the pod %s/%s, which replaces one that was evicted at %s, is not Ready", pod.Namespace, pod.Name, api.EncodeTime(a.Eviction.At))
}

// Irreplaceable says why a StatefulSet would not make a pod again if it were evicted now, or returns "".
func (a *Availability) Irreplaceable(pod *scheduler.Pod) string {
	for _, other := range a.Unready {
		// Names differ only in the ordinal.
		if a.ordered && cmp.Or(len(other.Name)-len(pod.Name), strings.Compare(other.Name, pod.Name)) < 0 {
			return fmt.Sprintf("the pod %s/%s would not come back while %s is not Ready", pod.Namespace, pod.Name, other.Name)
		}
	}
	return ""
}

// Availabilities sums up the workloads of some pods, and those that have evictions on record.
func Availabilities(snapshot *scheduler.Snapshot, pods []*scheduler.Pod, evictions api.Evictions, now time.Time) map[scheduler.WorkloadKey]*Availability {
	all := map[scheduler.WorkloadKey]*Availability{}
	for _, pod := range pods {
		all[pod.Workload()] = &Availability{Key: pod.Workload()}
	}
	for key, eviction := range evictions {
		all[scheduler.WorkloadKey(key)] = &Availability{Key: scheduler.WorkloadKey(key), Eviction: eviction}
	}
	if delete(all, ""); len(all) == 0 {
		return all
	}
	for _, pod := range snapshot.Pending {
		if a := all[pod.Workload()]; a != nil && pod.NodeName == "" {
			a.add(pod, false)
		}
	}
	for _, node := range snapshot.Nodes {
		up := IsReady(node.Node)
		for _, pod := range node.Pods {
			if a := all[pod.Workload()]; a != nil && (node.State != scheduler.Leaving || !slices.Contains(a.Eviction.Ending, pod.UID)) {
				a.add(pod, up && Available(snapshot, pod, now))
			}
		}
	}
	for key, a := range all {
		a.finish(snapshot.Workloads[key], now)
	}
	return all
}

// Available reports whether a pod has been Ready for as long as its workload asks.
func Available(snapshot *scheduler.Snapshot, pod *scheduler.Pod, now time.Time) bool {
	workload := snapshot.Workloads[pod.Workload()]
	return pod.Ready && (workload == nil || workload.MinReady == 0 || !now.Before(pod.ReadyChanged.Add(workload.MinReady)))
}

func (a *Availability) add(pod *scheduler.Pod, ready bool) {
	successor := a.Eviction.Count > 0 && !pod.CreationTimestamp.Time.Before(a.Eviction.SuccessorsFrom)
	if successor {
		a.madeSince++
	}
	if pod.CreationTimestamp.After(a.Newest) {
		a.Newest = pod.CreationTimestamp.Time
	}
	if pod.Finished() || pod.DeletionTimestamp != nil || pod.Released() {
		return
	}
	if a.live++; ready {
		a.Ready++
		return
	}
	if a.Unready = append(a.Unready, pod); successor {
		a.Successors = append(a.Successors, pod)
	}
}

func (a *Availability) finish(workload *scheduler.Workload, now time.Time) {
	if workload != nil {
		a.Replicas, a.Missing, a.ordered = workload.Replicas, max(0, workload.Replicas-a.live), workload.Ordered
	} else {
		if now.Sub(a.Eviction.At) < successorWait {
			a.Missing = max(0, a.Eviction.Count-a.madeSince)
		}
		a.Replicas = a.live + a.Missing
	}
	a.Ready = min(a.Ready, a.Replicas)
	a.Awaited = max(0, min(min(a.Eviction.Ready, a.Replicas)-a.Ready, len(a.Successors)+a.Missing))
	slices.SortFunc(a.Successors, scheduler.LargestFirst)
}
