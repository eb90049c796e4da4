package provision

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// Outlook is what the latest plan expects. It never changes.
type Outlook struct {
	// Waiting are the pods for which there is no place.
	Waiting []Waiting

	awaited, reserved map[informers.Key]bool
	slots             map[informers.Key]api.Slots
}

// Waiting is a pod that has no place.
type Waiting struct {
	Pod    *scheduler.Pod
	Code   scheduler.Code
	Reason string
}

// Outlook returns what the latest plan expects.
func (p *Planner) Outlook() *Outlook { return p.outlook.Load() }

// Awaits reports whether the plan counts on the node for a pod that is not there yet.
func (o *Outlook) Awaits(key informers.Key) bool { return o.awaited[key] }

// Reserves reports whether the plan fills one of the node's slots with a pod that is still on its old node.
func (o *Outlook) Reserves(key informers.Key) bool { return o.reserved[key] }

// Slots returns the slots that a claim should have now that the plan puts more pods there, or nil.
func (o *Outlook) Slots(key informers.Key) api.Slots { return o.slots[key] }

func newOutlook(plan *scheduler.Plan, held []Waiting) *Outlook {
	o := &Outlook{Waiting: held, awaited: map[informers.Key]bool{}, reserved: map[informers.Key]bool{}, slots: map[informers.Key]api.Slots{}}
	for _, refusal := range plan.Unschedulable {
		o.Waiting = append(o.Waiting, Waiting{refusal.Pod, refusal.Code, refusal.Reason()})
	}
	expected := map[*scheduler.Node][]*scheduler.Pod{}
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		o.awaited[informers.KeyOf(placement.Node)] = true
		expected[placement.Node] = append(expected[placement.Node], placement.Pods...)
	}
	for _, placement := range plan.Slotted {
		o.reserved[informers.KeyOf(placement.Node)] = slices.ContainsFunc(placement.Pods, func(pod *scheduler.Pod) bool { return pod.NodeName != "" })
	}
	for _, placement := range plan.Existing {
		if node := placement.Node; node.Claim != nil {
			o.slots[informers.KeyOf(node)] = widened(node, expected[node])
		}
	}
	return o
}

// widened returns a claim's slots, raised to cover the pods that are there and those that are expected.
func widened(node *scheduler.Node, expected []*scheduler.Pod) api.Slots {
	slots := api.Slots{}
	for _, pod := range expected {
		slots[pod.SlotKey()]++
	}
	for _, pod := range node.Pods {
		if key := pod.SlotKey(); slots[key] > 0 {
			slots[key]++
		}
	}
	stored, _ := api.Stored[api.Slots](node.Claim.Annotations, api.AnnotationSlots)
	for key, count := range stored {
		slots[key] = max(slots[key], count)
	}
	return slots
}

// publish requeues the nodes for which the new outlook differs from the last.
func (p *Planner) publish(next *Outlook) {
	last := p.outlook.Swap(next)
	for key := range last.awaited {
		if !next.awaited[key] {
			p.Queues.Nodes.Add(key)
		}
	}
	for key := range next.awaited {
		if !last.awaited[key] || next.slots[key] != nil {
			p.Queues.Nodes.Add(key)
		}
	}
}
