package explain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/scheduler/report/text"
)

// verdicts keep apart what time mends, what a limit causes, and what is wrong in a manifest.
var verdicts = map[scheduler.Code]string{
	scheduler.OutOfStock:    "waits for the cloud, which has no machine for it just now",
	scheduler.LimitReached:  "waits because a limit is reached",
	scheduler.Paused:        "waits for a provisioner that launches nothing just now",
	scheduler.Gated:         "waits for its scheduling gates",
	scheduler.LowPriority:   "waits for room to come free",
	scheduler.NoProvisioner: "gets no node until there is a provisioner for it",
}

func verdictOf(code scheduler.Code) string {
	if verdict, ok := verdicts[code]; ok {
		return verdict
	}
	return "gets no node until a manifest changes"
}

func nameOf(pod *scheduler.Pod) string { return pod.Namespace + "/" + pod.Name }

func (a *answer) findPod(name string) (*scheduler.Pod, error) {
	pods, names := slices.Clone(a.Waiting), []string{}
	for _, node := range a.Snapshot.Nodes {
		pods = append(pods, node.Pods...)
	}
	for _, pod := range pods {
		if names = append(names, nameOf(pod)); nameOf(pod) == name {
			return pod, nil
		}
	}
	return nil, cli.Usagef("no pod %q waits for a node or is on one%s", name, cli.Suggest(name, names))
}

func (a *answer) pod(ctx context.Context, name string) error {
	if !strings.Contains(name, "/") {
		name = "default/" + name
	}
	pod, err := a.findPod(name)
	if err != nil {
		return err
	}
	if pod.NodeName != "" {
		a.headline(text.Good, fmt.Sprintf("%s is on the node %s.", name, pod.NodeName))
		a.item("Requests", amounts(pod.Requests()))
		a.item("More", "joiner explain node "+pod.NodeName)
		return nil
	}
	snapshot := *a.Snapshot
	if !slices.Contains(snapshot.Pending, pod) {
		snapshot.Pending = append(slices.Clone(snapshot.Pending), pod)
	}
	plan, events := scheduler.Solve(&snapshot, a.Planner), a.events(ctx, pod)
	if i := slices.IndexFunc(plan.Unschedulable, func(r scheduler.Refusal) bool { return r.Pod == pod }); i >= 0 {
		a.refusal(plan.Unschedulable[i], events)
	} else {
		a.placement(pod, plan, events)
	}
	return nil
}

func (a *answer) refusal(r scheduler.Refusal, events []corev1.Event) {
	a.headline(text.Bad, fmt.Sprintf("%s %s.", nameOf(r.Pod), verdictOf(r.Code)))
	a.item("Requests", amounts(r.Pod.Requests()))
	if len(r.Obstacles) == 0 {
		a.item("Reason", fmt.Sprintf("%s (%s)", r.Reason(), r.Code))
	}
	if len(events) > 0 && !strings.Contains(events[0].Message, r.Reason()) {
		a.item("Daemon", a.quote(events[0]))
	}
	for i, obstacle := range r.Obstacles {
		title := fmt.Sprintf("%s: %s", obstacle.Provisioner, obstacle.Code)
		if i == 0 && len(r.Obstacles) > 1 {
			title += ", the nearest miss"
		}
		a.text.WriteString("\n" + a.style.Paint(text.Strong, title) + "\n" + a.style.Paragraph(2, obstacle.Message))
	}
}

func (a *answer) placement(pod *scheduler.Pod, plan *scheduler.Plan, events []corev1.Event) {
	holds := func(p scheduler.Placement) bool { return slices.Contains(p.Pods, pod) }
	slotted, existing := slices.IndexFunc(plan.Slotted, holds), slices.IndexFunc(plan.Existing, holds)
	planned := slices.IndexFunc(plan.Nodes, func(n *scheduler.PlannedNode) bool { return slices.Contains(n.Pods, pod) })
	// Only the daemon knows of stock-outs, of its own flags, and of workloads that it has stopped buying for.
	refused := planned >= 0 && len(events) > 0 && events[0].Type == corev1.EventTypeWarning
	switch {
	case slotted >= 0:
		a.headline(text.Good, fmt.Sprintf("%s waits for %s, which was bought for it.", nameOf(pod), plan.Slotted[slotted].Node.Name))
		a.item("State", stateOf(plan.Slotted[slotted].Node))
	case existing >= 0:
		a.headline(text.Good, fmt.Sprintf("%s fits on %s, so nothing is bought for it.", nameOf(pod), plan.Existing[existing].Node.Name))
		a.item("State", stateOf(plan.Existing[existing].Node))
	case refused && events[0].Reason == string(scheduler.OutOfStock):
		a.headline(text.Bad, fmt.Sprintf("%s %s.", nameOf(pod), verdictOf(scheduler.OutOfStock)))
	case refused:
		a.headline(text.Caution, fmt.Sprintf("%s could have a node, but the daemon last refused it one.", nameOf(pod)))
	default:
		a.headline(text.Good, fmt.Sprintf("%s gets a new node.", nameOf(pod)))
	}
	a.item("Requests", amounts(pod.Requests()))
	if refused {
		a.item("Daemon", a.quote(events[0]))
	}
	if planned >= 0 {
		n := plan.Nodes[planned]
		a.item("Best fit", fmt.Sprintf("%s (%s, %s) from %s, for %s at %.4f USD/h",
			n.InstanceType.Name, n.Offering.CapacityType, n.Offering.Zone, n.Provisioner.Ref, text.Count(len(n.Pods), "pod"), n.Offering.Price))
	}
}

func amounts(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if quantity := list[name]; name != corev1.ResourcePods && !quantity.IsZero() {
			parts = append(parts, fmt.Sprintf("%s %s", name, amount(name, list)))
		}
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

func amount(name corev1.ResourceName, list corev1.ResourceList) string {
	quantity := list[name]
	value, unit := quantity.AsApproximateFloat64(), ""
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		if value, unit = value/(1<<20), "Mi"; value >= 1024 {
			value, unit = value/1024, "Gi"
		}
	}
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.3f", value), "0"), ".") + unit
}
