package report

import (
	"fmt"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/scheduler"
)

// Group is a ProvisioningRequest, a PodGroup or a CapacityBuffer, and what becomes of its pods.
type Group struct {
	Kind string `json:"kind"`
	// Name has the namespace before it.
	Name string `json:"name"`
	Pods int    `json:"pods"`
	// Met is false if room that it asks for cannot be had.
	Met     bool   `json:"met"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// GroupsOf lists the requests, then the PodGroups that have pending pods, and then the buffers.
func GroupsOf(purchases *state.Purchases) (groups []Group) {
	for _, r := range purchases.Requests {
		groups = append(groups, Group{api.KindProvisioningRequest, r.Namespace + "/" + r.Name, r.Count, !r.Unmet, r.Verdict.Reason, r.Verdict.Message})
	}
	for _, gang := range purchases.Gangs {
		if gang.Kind == api.KindPodGroup {
			groups = append(groups, podGroup(gang))
		}
	}
	for _, b := range purchases.Buffers {
		group := Group{api.KindCapacityBuffer, b.Namespace + "/" + b.Name, 0, !b.Unmet, b.Verdict.Reason, b.Verdict.Message}
		if b.Wanted.Replicas != nil {
			group.Pods = int(*b.Wanted.Replicas)
		}
		groups = append(groups, group)
	}
	return groups
}

func podGroup(gang scheduler.GangOutcome) Group {
	group := Group{gang.Kind, gang.Namespace + "/" + gang.Name, gang.Pods, true, "CapacityIsFound", "it fits on the nodes that are there"}
	if gang.Reason != "" {
		group.Met, group.Reason, group.Message = false, "CapacityIsNotFound", gang.Reason
	} else if awaited := gang.NewNodes + gang.StartingNodes; awaited > 0 {
		group.Reason, group.Message = "NodesAreStarting", "it waits for "+quantity.Count(awaited, "node")
	}
	return group
}

// Title names the group and its size.
func (g Group) Title() string {
	return fmt.Sprintf("%s %s, %s", g.Kind, g.Name, quantity.Count(g.Pods, "pod"))
}

// Outcome says in a sentence what becomes of it.
func (g Group) Outcome() string {
	if g.Met {
		return g.Message
	}
	return "not met: " + g.Message
}

func (r Report) groupFindings() (findings []finding) {
	for _, group := range r.Groups {
		findings = append(findings, finding{group.Title(), group.Outcome()})
	}
	return findings
}
