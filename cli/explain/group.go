package explain

import (
	"context"
	"slices"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/scheduler"
)

// group returns what explains a ProvisioningRequest, a PodGroup or a CapacityBuffer.
func group(kind string) explainer {
	return func(a *answer, _ context.Context, name string) error {
		var names []string
		for _, g := range report.GroupsOf(a.preview.Purchases) {
			if g.Kind != kind {
				continue
			}
			if names = append(names, g.Name); g.Name == name {
				a.describeGroup(g)
				return nil
			}
		}
		if kind == api.KindPodGroup {
			return cli.Usagef("no PodGroup %q has pods that wait for a node%s", name, suggest.Hint(name, names))
		}
		return cli.Usagef("there is no %s %q of a class or strategy that Joiner serves%s", kind, name, suggest.Hint(name, names))
	}
}

func (a *answer) describeGroup(g report.Group) {
	tone := text.Good
	if !g.Met {
		tone = text.Bad
	}
	a.headline(tone, g.Title()+": "+g.Reason+".")
	a.item("Outcome", g.Outcome())
	namespace, name, _ := strings.Cut(g.Name, "/")
	member := func(pod *scheduler.Pod) bool {
		gang := a.preview.Demand.GangOf(pod)
		return pod.Workload() == scheduler.NewWorkloadKey(namespace, g.Kind, name) || gang != nil && gang.String() == g.Kind+"/"+g.Name
	}
	var existing, planned []string
	for _, placement := range slices.Concat(a.preview.Slotted, a.preview.Existing) {
		if slices.ContainsFunc(placement.Pods, member) && !slices.Contains(existing, placement.Node.Name) {
			existing = append(existing, placement.Node.Name)
		}
	}
	for _, node := range a.preview.Nodes {
		if slices.ContainsFunc(node.Pods, member) {
			planned = append(planned, node.InstanceType.Name)
		}
	}
	const shown = 8
	if len(existing) > 0 {
		a.item("Nodes", text.List(existing, shown))
	}
	if len(planned) > 0 {
		a.item("To buy", text.List(planned, shown))
	}
}

// describePod gives what a pod asks for, and what it is part of.
func (a *answer) describePod(pod *scheduler.Pod) {
	a.item("Requests", amounts(pod.Requests()))
	if claims := pod.ResourceClaims(); len(claims) > 0 {
		a.item("Claims", strings.Join(claims, ", "))
	}
	if gang := a.preview.Demand.GangOf(pod); gang != nil && gang.Kind == api.KindPodGroup {
		a.item("Gang", "joiner explain podgroup "+pod.Namespace+"/"+gang.Name)
	}
	if request := pod.Consumes(); request != "" {
		a.item("Request", "joiner explain provisioningrequest "+pod.Namespace+"/"+request)
	}
}
