package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

const (
	// stuckAfter is how long past its grace period a terminating pod is waited for. A kubelet that is
	// out of reach never confirms the end.
	stuckAfter = time.Minute
	// criticalPriority is that of system-cluster-critical.
	criticalPriority = 2_000_000_000
)

// isWorkload reports whether a pod is one of those that the node is there for.
func isWorkload(pod *scheduler.Pod) bool {
	return !pod.IsDaemon() && !pod.IsStatic() && !pod.Finished()
}

// Workloads returns the pods that the node is there for, without those that are ending.
func Workloads(pods []*scheduler.Pod) []*scheduler.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *scheduler.Pod) bool { return !isWorkload(pod) || pod.DeletionTimestamp != nil })
}

func stuck(pod *scheduler.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && !now.Before(pod.DeletionTimestamp.Add(stuckAfter))
}

// evictable reports whether a drain removes the pod. One that tolerates the taint would come back.
func evictable(pod *scheduler.Pod) bool {
	return !pod.IsStatic() && !pod.Finished() && !pod.Tolerates(NoSchedule(api.TaintDisrupted))
}

// Occupied reports whether any workload's pod is there, and when that may change with time alone.
func Occupied(pods []*scheduler.Pod, now time.Time) (occupied bool, recheck time.Time) {
	for _, pod := range pods {
		if isWorkload(pod) && !stuck(pod, now) {
			if pod.DeletionTimestamp == nil {
				return true, time.Time{}
			}
			occupied, recheck = true, Sooner(recheck, pod.DeletionTimestamp.Add(stuckAfter))
		}
	}
	return occupied, recheck
}

// Successors returns the pods that will need a place elsewhere once the node is drained. A StatefulSet
// makes a successor only when the old pod has gone, so its terminating pods are among them.
func Successors(pods []*scheduler.Pod) []*scheduler.Pod {
	var successors []*scheduler.Pod
	for _, pod := range pods {
		switch {
		case !isWorkload(pod) || len(pod.OwnerReferences) == 0 || pod.Released():
		case pod.DeletionTimestamp == nil:
			successors = append(successors, pod)
		case pod.OwnerReferences[0].Kind == "StatefulSet":
			successor := *pod
			successor.DeletionTimestamp = nil
			successors = append(successors, &successor)
		}
	}
	return successors
}

// Immovable returns the Ready replicas that a drain leaves where they are, because they tolerate its taint.
func Immovable(pods []*scheduler.Pod) []*scheduler.Pod {
	return slices.DeleteFunc(Workloads(pods), func(pod *scheduler.Pod) bool { return evictable(pod) || !pod.Ready || pod.Workload() == "" })
}

// DrainStep is what a drain does next.
type DrainStep struct {
	Evict []*scheduler.Pod
	// Delete are pods whose grace period would otherwise run past the deadline.
	Delete []*scheduler.Pod
	// Protected are pods that hold the drain up.
	Protected []*scheduler.Pod
	// WorkloadsGone is whether only DaemonSet pods are left to evict, and Done whether none are.
	WorkloadsGone, Done bool
	Next                time.Time
}

// Drain takes the pods off a node in four tiers: ordinary, critical, daemon and critical daemon. A
// tier waits until the one before has gone. The deadline may be zero.
func Drain(pods []*scheduler.Pod, deadline, now time.Time) DrainStep {
	const tiers = 4
	step, first := DrainStep{}, tiers
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *scheduler.Pod) bool {
		return stuck(pod, now) || !evictable(pod) && (pod.DeletionTimestamp == nil || !isWorkload(pod))
	})
	for _, pod := range pods {
		first = min(first, tier(pod))
	}
	for _, pod := range pods {
		protection := pod.Protection(now)
		switch last := deadline.Add(-pod.GracePeriod); {
		case pod.DeletionTimestamp != nil:
			step.Next = Sooner(step.Next, pod.DeletionTimestamp.Add(stuckAfter))
			continue
		case deadline.IsZero():
		case now.Before(last):
			step.Next = Sooner(step.Next, last)
		default:
			step.Delete = append(step.Delete, pod)
			continue
		}
		if tier(pod) != first {
			continue
		}
		if protection.Holds() {
			step.Protected, step.Next = append(step.Protected, pod), Sooner(step.Next, protection.Until)
		} else {
			step.Evict = append(step.Evict, pod)
		}
	}
	overdue := !deadline.IsZero() && !now.Before(deadline)
	if !overdue {
		step.Next = Sooner(step.Next, deadline)
	}
	step.WorkloadsGone, step.Done = first >= 2, first == tiers || overdue
	return step
}

func tier(pod *scheduler.Pod) int {
	tier := 0
	if pod.IsDaemon() {
		tier = 2
	}
	if pod.Priority >= criticalPriority {
		tier++
	}
	return tier
}

// TerminationGrace returns how long the node's drain may take, or nil.
func (f *Facts) TerminationGrace() *time.Duration {
	if f.Claim != nil {
		grace, _ := api.ParseDuration(f.Claim.Spec.TerminationGracePeriod)
		return grace
	}
	if f.Pool != nil {
		return f.Pool.TerminationGrace
	}
	return nil
}

// Deadline returns when a node that is being deleted goes, whatever still runs on it, or zero.
func (f *Facts) Deadline() time.Time {
	var deadline time.Time
	if f.Claim != nil {
		deadline, _ = api.StoredTime(f.Claim.Annotations, api.AnnotationDeadline)
	}
	deleted := DeletedAt(f.NodeInput)
	if grace := f.TerminationGrace(); grace != nil && !deleted.IsZero() {
		deadline = Sooner(deadline, deleted.Add(*grace))
	}
	return deadline
}

// Detaching reports whether a drained node still has a volume that is expected to detach.
func (f *Facts) Detaching() bool {
	staying := map[string]bool{}
	for _, pod := range f.Pods {
		for _, name := range pod.Claims {
			claim := f.Cluster.VolumeClaims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
			if claim != nil && !pod.Finished() {
				staying[claim.Spec.VolumeName] = true
			}
		}
	}
	for _, attachment := range f.Attachments {
		if volume := attachment.Spec.Source.PersistentVolumeName; volume != nil && !staying[*volume] {
			return true
		}
	}
	return false
}

// MayStillRun reports whether a workload's pod is left on a drained node. Its Node must then stay until
// the machine is dead for certain, or a second copy of the pod could start beside it.
func (f *Facts) MayStillRun() bool { return slices.ContainsFunc(f.Pods, isWorkload) }

// WhyDrained names the interruption, the move or the deletion for which a pod leaves the node of that name.
func WhyDrained(node scheduler.NodeInput, name string) string {
	if node.Claim != nil && node.Claim.Annotations[api.AnnotationInterruption] != "" {
		return fmt.Sprintf("its node %s is being removed (%s) after a notice from the cloud", name, node.Claim.Annotations[api.AnnotationInterruption])
	}
	if move, moving := MoveOf(node); moving {
		return fmt.Sprintf("its node %s is being removed (%s) by the move %s", name, move.Cause, move.ID)
	}
	return fmt.Sprintf("its node %s is being deleted; joiner explain node %[1]s says why", name)
}
