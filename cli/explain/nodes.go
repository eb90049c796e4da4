package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// keptNode is one line of the list of nodes.
type keptNode struct {
	Name         string  `json:"name"`
	InstanceType string  `json:"instanceType"`
	PricePerHour float64 `json:"pricePerHour"`
	Use          string  `json:"use"`
	Removal      string  `json:"removal"`
}

func (a *answer) nodesByName() []*scheduler.Node {
	return slices.SortedFunc(slices.Values(a.preview.Demand.Nodes), func(x, y *scheduler.Node) int { return cmp.Compare(x.Name, y.Name) })
}

// nodes says of every node why it stays, the dearest first.
func (a *answer) nodes() {
	nodes, explainer := a.nodesByName(), moves.NewExplainer(a.preview.Situation())
	slices.SortStableFunc(nodes, func(x, y *scheduler.Node) int { return cmp.Compare(a.Price(y), a.Price(x)) })
	var price float64
	for _, node := range nodes {
		price += a.Price(node)
	}
	a.headline(text.Strong, fmt.Sprintf("%s: %s.", quantity.Count(len(nodes), "node"), text.Price(price)))
	for _, node := range nodes {
		n := keptNode{node.Name, node.Labels()[corev1.LabelInstanceTypeStable], cloud.Round(a.Price(node)), use(node), a.removal(explainer, node)}
		a.document.Nodes = append(a.document.Nodes, n)
		a.text.WriteString("\n" + a.style.Paragraph(0, fmt.Sprintf("%s: %s at %.4f USD/h, %s", n.Name, n.InstanceType, n.PricePerHour, n.Use)) + a.style.Paragraph(2, n.Removal))
	}
}

func (a *answer) removal(explainer *moves.Explainer, node *scheduler.Node) string {
	if removal := a.preview.Failed[informers.KeyOf(node)]; removal != nil {
		return "it is about to be removed: " + removal.Message
	}
	return explainer.Explain(node)
}

// goneNode tells a node's story from its events, or else from the daemon's history. It reports whether there is one.
func (a *answer) goneNode(ctx context.Context, name string) bool {
	events, err := a.EventsOfNode(ctx, name)
	if err != nil {
		a.streams.Warn([]string{err.Error()})
	}
	if len(events) == 0 {
		for _, entry := range slices.Backward(a.History.Entries) {
			if entry.Subject == "Node/"+name || entry.Subject == api.KindNodeClaim+"/"+name || strings.Contains(entry.Message, api.KindNodeClaim+" "+name+",") {
				events = append(events, corev1.Event{Reason: entry.Reason, Message: entry.Message})
				events[len(events)-1].LastTimestamp.Time = entry.Time
			}
		}
	}
	return a.gone(name, events)
}

// gone quotes the events of an object that no longer exists, and reports whether there are any.
func (a *answer) gone(name string, events []corev1.Event) bool {
	if len(events) == 0 {
		return false
	}
	a.headline(text.Strong, name+" is gone. This is what Joiner said of it, oldest first.")
	for _, event := range slices.Backward(events) {
		a.item("Event", api.EncodeTime(event.LastTimestamp.Time)+", "+a.quote(event))
	}
	return true
}
