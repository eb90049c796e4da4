package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Budgets answers which PodDisruptionBudgets cover a pod. It is for one goroutine.
type Budgets struct {
	snapshot    *scheduler.Snapshot
	byNamespace map[string][]budget
	// spent counts the evictions that the budgets' statuses do not show yet.
	spent map[*policyv1.PodDisruptionBudget]int32
	// last is the latest answer for each owner, whose pods mostly have the same labels.
	last map[types.NamespacedName]coverage
}

type coverage struct {
	labels  map[string]string
	budgets []budget
}

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

// NewBudgets compiles a snapshot's PodDisruptionBudgets.
func NewBudgets(snapshot *scheduler.Snapshot) *Budgets {
	budgets := &Budgets{
		snapshot: snapshot, byNamespace: map[string][]budget{}, spent: map[*policyv1.PodDisruptionBudget]int32{}, last: map[types.NamespacedName]coverage{},
	}
	for _, pdb := range snapshot.Budgets {
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			budgets.byNamespace[pdb.Namespace] = append(budgets.byNamespace[pdb.Namespace], budget{pdb, selector})
		}
	}
	return budgets
}

func (b *Budgets) covering(pod *scheduler.Pod) []budget {
	all := b.byNamespace[pod.Namespace]
	if len(all) == 0 {
		return nil
	}
	owner := types.NamespacedName{Namespace: pod.Namespace}
	if len(pod.OwnerReferences) > 0 {
		owner.Name = pod.OwnerReferences[0].Name
	}
	if last, known := b.last[owner]; !known || !maps.Equal(last.labels, pod.Labels) {
		found := coverage{labels: pod.Labels}
		for _, candidate := range all {
			if candidate.selector.Matches(labels.Set(pod.Labels)) {
				found.budgets = append(found.budgets, candidate)
			}
		}
		b.last[owner] = found
	}
	return b.last[owner].budgets
}

// Covers reports whether a PodDisruptionBudget selects the pod.
func (b *Budgets) Covers(pod *scheduler.Pod) bool { return len(b.covering(pod)) > 0 }

// Forbids reports whether a budget means that the pod is never to be evicted. The eviction API would let it
// go all the same once a surge has added a healthy pod.
func (b *Budgets) Forbids(pod *scheduler.Pod) bool {
	return slices.ContainsFunc(b.covering(pod), func(b budget) bool {
		most, least := b.Spec.MaxUnavailable.String(), b.Spec.MinAvailable.String()
		return most == "0" || most == "0%" || least == "100%"
	})
}

// Spend counts a pod's eviction against its budget.
func (b *Budgets) Spend(pod *scheduler.Pod) {
	if covering := b.covering(pod); len(covering) > 0 && pod.Ready {
		b.spent[covering[0].PodDisruptionBudget]++
	}
}

// Blocker says why a budget keeps the pod, or returns "". If it surges, its successor is Ready before it goes.
func (b *Budgets) Blocker(pod *scheduler.Pod, surges bool) string {
	var names []string
	var only budget
	for _, candidate := range b.covering(pod) {
		names, only = append(names, candidate.Name), candidate
	}
	switch {
	case len(names) == 0 || pod.Phase == corev1.PodPending:
		return ""
	case len(names) > 1:
		slices.Sort(names)
		return fmt.Sprintf("the pod %s/%s cannot be evicted, as more than one PodDisruptionBudget matches it: %s",
			pod.Namespace, pod.Name, strings.Join(names, " and "))
	case !pod.Ready && only.releasesUnready():
		return ""
	case b.Forbids(pod):
	case only.Status.DisruptionsAllowed > b.spent[only.PodDisruptionBudget]:
		return ""
	case surges && only.Spec.MinAvailable != nil && only.Status.CurrentHealthy >= only.Status.DesiredHealthy:
		return ""
	}
	return fmt.Sprintf("the PodDisruptionBudget %s/%s allows no eviction of the pod %s", pod.Namespace, only.Name, pod.Name)
}

func (b budget) releasesUnready() bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
}

// NodeBlocker says which annotation on the node itself rules out a voluntary removal, or returns "".
func NodeBlocker(node scheduler.NodeInput, cause api.Cause, now time.Time) string {
	annotations := []map[string]string{node.Node.Annotations}
	if node.Claim != nil {
		annotations = append(annotations, node.Claim.Annotations)
	}
	for _, on := range annotations {
		if protection := api.ProtectionOf(on, Born(node), now); protection.Holds() {
			return "the node has the annotation " + protection.String()
		}
	}
	if cause == api.Underutilized && node.Node.Spec.Unschedulable {
		return "the node is cordoned"
	}
	return ""
}

// PodBlocker says which of the pods rules out a voluntary drain, or returns "". Budgets may be nil.
func PodBlocker(pods []*scheduler.Pod, cause api.Cause, budgets *Budgets, now time.Time) string {
	for _, pod := range pods {
		if pod.Finished() || pod.IsStatic() || pod.DeletionTimestamp != nil {
			continue
		}
		if protection := pod.Protection(now); protection.Holds() {
			return fmt.Sprintf("the pod %s/%s has the annotation %s", pod.Namespace, pod.Name, protection)
		}
		if cause == api.Underutilized && isWorkload(pod) && len(pod.OwnerReferences) == 0 {
			return fmt.Sprintf("the pod %s/%s has no controller to bring it back", pod.Namespace, pod.Name)
		}
		if cause == api.Underutilized && isWorkload(pod) && !evictable(pod) {
			return fmt.Sprintf("the pod %s/%s tolerates the taint %s, so it cannot be moved", pod.Namespace, pod.Name, api.TaintDisrupted)
		}
		if budgets != nil && evictable(pod) {
			if blocker := budgets.Blocker(pod, budgets.snapshot.Surges(pod)); blocker != "" {
				return blocker
			}
		}
	}
	return ""
}
