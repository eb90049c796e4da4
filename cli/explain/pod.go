package explain

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/scheduler"
)

// verdicts keep apart what time mends, what a limit causes, and what is wrong in a manifest.
var verdicts = map[scheduler.Code]string{
	scheduler.OutOfStock:     "waits for the cloud, which has no machine for it just now",
	scheduler.LimitReached:   "waits because a limit is reached",
	scheduler.Paused:         "waits for a pool that launches nothing just now",
	scheduler.Gated:          "waits for its scheduling gates",
	scheduler.LowPriority:    "waits for room to come free",
	scheduler.IncompleteGang: "waits for the rest of its gang",
	state.AwaitsRequest:      "waits for its ProvisioningRequest",
	scheduler.NoPool:         "gets no node until there is a pool for it",
}

func verdictOf(code scheduler.Code) string {
	if verdict, ok := verdicts[code]; ok {
		return verdict
	}
	return "gets no node until a manifest changes"
}

func nameOf(pod *scheduler.Pod) string { return pod.Namespace + "/" + pod.Name }

func (a *answer) findPod(name string) (*scheduler.Pod, error) {
	pods, names := a.Cluster.Snapshot().Pending, []string{}
	for _, node := range a.preview.Demand.Nodes {
		pods = append(pods, node.Pods...)
	}
	for _, pod := range pods {
		if names = append(names, nameOf(pod)); nameOf(pod) == name {
			return pod, nil
		}
	}
	hint := suggest.Hint(name, names)
	// The same name in another namespace is nearer than any spelling.
	if i := slices.IndexFunc(pods, func(pod *scheduler.Pod) bool { return pod.Name == path.Base(name) }); i >= 0 {
		hint = " (did you mean " + nameOf(pods[i]) + "?)"
	}
	return nil, a.notFound(fmt.Sprintf("no pod %q waits for a node or is on one", name), hint)
}

func (a *answer) pod(ctx context.Context, name string) error {
	pod, err := a.findPod(name)
	if err != nil && a.gonePod(ctx, name) {
		return nil
	} else if err != nil {
		return err
	}
	if pod.NodeName != "" {
		a.headline(text.Good, fmt.Sprintf("%s is on the node %s.", name, pod.NodeName))
		a.describePod(pod)
		a.item("More", "joiner explain node "+pod.NodeName)
		return nil
	}
	if pod.ForFargate {
		a.headline(text.Caution, name+" is left to Fargate, so nothing is bought for it.")
		return nil
	}
	plan, events := a.preview.Plan, a.events(ctx, pod)
	if !a.demanded(pod) {
		snapshot := *a.preview.Demand
		snapshot.Pending = append(slices.Clone(snapshot.Pending), pod)
		plan = scheduler.Solve(&snapshot, a.Options.Planner)
	}
	if i := slices.IndexFunc(plan.Unschedulable, func(r scheduler.Refusal) bool { return r.Pod == pod }); i >= 0 {
		a.refusal(plan.Unschedulable[i], events)
	} else {
		a.placement(pod, plan, events)
	}
	return nil
}

func (a *answer) gonePod(ctx context.Context, name string) bool {
	namespace, pod, _ := strings.Cut(name, "/")
	events, err := a.EventsOfPod(ctx, namespace, pod)
	if err != nil {
		a.streams.Warn([]string{err.Error()})
	}
	return a.gone(name, events)
}

func (a *answer) refusal(r scheduler.Refusal, events []corev1.Event) {
	a.headline(text.Bad, fmt.Sprintf("%s %s.", nameOf(r.Pod), verdictOf(r.Code)))
	a.describePod(r.Pod)
	if len(r.Obstacles) == 0 || a.preview.Demand.GangOf(r.Pod) != nil {
		a.item("Reason", fmt.Sprintf("%s (%s)", r.Reason(), r.Code))
	}
	if len(events) > 0 && !strings.Contains(events[0].Message, r.Reason()) {
		a.item("Daemon", a.quote(events[0]))
	}
	for i, obstacle := range r.Obstacles {
		title := fmt.Sprintf("%s: %s", obstacle.Pool, obstacle.Code)
		if i == 0 && len(r.Obstacles) > 1 {
			title += ", the nearest miss"
		}
		a.document.Details = append(a.document.Details, detail{title, obstacle.Message})
		a.text.WriteString("\n" + a.style.Paint(text.Strong, title) + "\n" + a.style.Paragraph(2, obstacle.Message))
	}
}

func (a *answer) placement(pod *scheduler.Pod, plan *scheduler.Plan, events []corev1.Event) {
	holds := func(p scheduler.Placement) bool { return slices.Contains(p.Pods, pod) }
	if i := slices.IndexFunc(plan.Slotted, holds); i >= 0 {
		a.towards(pod, plan.Slotted[i].Node, "%s waits for %s, which was bought for it.")
	} else if i := slices.IndexFunc(plan.Existing, holds); i >= 0 {
		a.towards(pod, plan.Existing[i].Node, "%s fits on %s, so nothing is bought for it.")
	} else if i := slices.IndexFunc(plan.Nodes, func(n *scheduler.PlannedNode) bool { return slices.Contains(n.Pods, pod) }); i >= 0 {
		a.newNode(pod, plan.Nodes[i], events)
	} else {
		a.headline(text.Caution, nameOf(pod)+" can run only on the node that it was made for, so nothing is bought for it.")
		a.describePod(pod)
		a.item("Change", "make room on that node, or give the DaemonSet a priority class with which it preempts other pods")
	}
}

func (a *answer) towards(pod *scheduler.Pod, node *scheduler.Node, format string) {
	a.headline(text.Good, fmt.Sprintf(format, nameOf(pod), node.Name))
	a.describePod(pod)
	a.item("Node", stateOf(node))
	for _, name := range pod.Claims {
		if claim := a.preview.Demand.VolumeClaims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]; claim != nil && claim.Spec.VolumeName == "" {
			a.item("Volume", "the claim "+name+" has no volume yet, and the pod is not bound until it has")
		}
	}
	a.item("More", "joiner explain node "+node.Name)
}

// newNode is about a pod that the plan buys for. If that pod is in a cluster, the daemon has not done so yet.
func (a *answer) newNode(pod *scheduler.Pod, n *scheduler.PlannedNode, events []corev1.Event) {
	stored := a.Live() && pod.UID != ""
	// The daemon's records may not have been read, or may lag behind it.
	refused := len(events) > 0 && events[0].Type == corev1.EventTypeWarning
	tone, verdict, daemon := text.Good, "gets a new node", ""
	if refused {
		daemon = a.quote(events[0])
	}
	switch {
	case stored && !a.demanded(pod):
		tone, verdict = text.Caution, "could have a node, but its scheduler has not marked it unschedulable"
		daemon = "buys nothing until then. See that the scheduler in its schedulerName runs"
	case stored && a.Edited:
		verdict = "would get a new node with these manifests"
	case refused && events[0].Reason == string(scheduler.OutOfStock):
		tone, verdict = text.Bad, verdictOf(scheduler.OutOfStock)
	case refused:
		tone, verdict = text.Caution, "could have a node, but the daemon last refused it one"
	case stored:
		daemon = fmt.Sprintf("has bought none yet, %s after the pod's creation. If that lasts, see that Joiner runs and holds the lease",
			duration.HumanDuration(a.now.Sub(pod.CreationTimestamp.Time)))
	}
	a.headline(tone, fmt.Sprintf("%s %s.", nameOf(pod), verdict))
	a.describePod(pod)
	if daemon != "" {
		a.item("Daemon", daemon)
	}
	a.item("Best fit", fmt.Sprintf("%s (%s, %s) from %s, for %s at %.4f USD/h",
		n.InstanceType.Name, n.Offering.CapacityType, n.Offering.Zone, n.Pool.Ref, quantity.Count(len(n.Pods), "pod"), n.Price.Total()))
}

// demanded reports whether the daemon would plan for a pod.
func (a *answer) demanded(pod *scheduler.Pod) bool {
	return slices.Contains(a.preview.Demand.Pending, pod) || slices.ContainsFunc(a.preview.Unschedulable, func(r scheduler.Refusal) bool { return r.Pod == pod })
}
