package lifecycle

import (
	"cmp"
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Protections names all that keeps a node from consolidation. One cause has the same name on every node.
func (f *Facts) Protections(budgets *Budgets) (names []string) {
	if protection := api.ProtectionOf(f.Node.Annotations, Born(f.NodeInput), f.Now); protection.Holds() {
		names = append(names, "the annotation "+protection.Annotation+" on nodes")
	}
	if f.Node.Spec.Unschedulable {
		names = append(names, "cordoned nodes")
	}
	for i, pod := range f.Pods {
		var name string
		alone := Facts{NodeInput: scheduler.NodeInput{Pods: f.Pods[i : i+1]}, Cluster: f.Cluster}
		subject := func() string { return cmp.Or(pod.Workload().Readable(), "the pod "+pod.Namespace+"/"+pod.Name) }
		switch {
		case alone.GangBlocker() != "":
			name = "the all-or-nothing job " + subject()
		case PodBlocker(alone.Pods, api.Underutilized, budgets, f.Now) == "":
			continue
		case pod.Protection(f.Now).Holds():
			name = "the annotation " + pod.Protection(f.Now).Annotation + " on " + subject()
		case pod.Workload() == "":
			name = subject() + ", which has no controller"
		case !evictable(pod):
			name = "the toleration of " + api.TaintDisrupted + " by " + subject()
		default:
			name = "the PodDisruptionBudget " + pod.Namespace + "/" + budgets.covering(pod)[0].Name
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
