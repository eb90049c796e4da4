package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

func (a *answer) findNode(name string) (*scheduler.Node, error) {
	var names []string
	for _, node := range a.preview.Demand.Nodes {
		if names = append(names, node.Name); node.Name == name || node.Claim != nil && node.Claim.Name == name {
			return node, nil
		}
	}
	return nil, a.notFound(fmt.Sprintf("there is no Node or NodeClaim %q", name), suggest.Hint(name, names))
}

func (a *answer) node(ctx context.Context, name string) error {
	if name == "" {
		a.nodes()
		return nil
	}
	node, err := a.findNode(name)
	if err != nil && a.goneNode(ctx, name) {
		return nil
	} else if err != nil {
		return err
	}
	if owner, owned := lifecycle.Owner(node.NodeInput); owned {
		a.headline(text.Strong, fmt.Sprintf("%s belongs to %s.", node.Name, owner))
	} else {
		a.headline(text.Strong, node.Name+" belongs to no pool.")
	}
	labels := node.Labels()
	machine := []string{labels[corev1.LabelInstanceTypeStable], labels[api.LabelCapacityType], labels[corev1.LabelTopologyZone]}
	a.item("Machine", cmp.Or(strings.Join(slices.DeleteFunc(machine, func(part string) bool { return part == "" }), ", "), "not known"))
	a.item("State", stateOf(node))
	a.item("Bought", a.purchase(node))
	if price := a.Price(node); price > 0 {
		a.item("Price", text.Price(price))
	} else {
		a.item("Price", "not known")
	}
	a.item("Use", use(node))
	a.item("Removal", a.removal(moves.NewExplainer(a.preview.Situation()), node))
	if facts := a.Facts(node); facts != nil {
		if expires, ok := facts.Expires(); ok {
			a.item("Expires", api.EncodeTime(expires))
		}
	}
	var object metav1.Object = node.Node
	if node.Node == nil {
		object = node.Claim
	}
	if events := a.events(ctx, object); len(events) > 0 {
		a.item("Daemon", a.quote(events[0]))
	}
	return nil
}

var states = map[scheduler.NodeState]string{
	scheduler.Ordered: "ordered, and without a machine yet", scheduler.Starting: "starting", scheduler.Running: "running",
	scheduler.Unavailable: "cordoned or not Ready", scheduler.Leaving: "being removed",
}

func stateOf(node *scheduler.Node) string { return states[node.State] }

func (a *answer) purchase(node *scheduler.Node) string {
	purpose := "for a reason that is not recorded, as Joiner did not launch it"
	if node.Claim != nil {
		purpose = cmp.Or(node.Claim.Annotations[api.AnnotationPurpose], purpose)
	}
	if born := lifecycle.Born(node.NodeInput); !born.IsZero() {
		return duration.HumanDuration(a.now.Sub(born)) + " ago, " + purpose
	}
	return purpose
}

func use(node *scheduler.Node) string {
	pods := 0
	for _, pod := range node.Pods {
		if !pod.IsDaemon() && !pod.Finished() {
			pods++
		}
	}
	parts, used, room := []string{quantity.Count(pods, "pod") + " beside DaemonSets"}, node.Requests(), node.Allocatable()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if requested, all := used[name], room[name]; all.Sign() > 0 {
			parts = append(parts, fmt.Sprintf("%s %s of %s (%.0f%%)", name, amount(name, used), amount(name, room),
				100*requested.AsApproximateFloat64()/all.AsApproximateFloat64()))
		}
	}
	return strings.Join(parts, ", ")
}
