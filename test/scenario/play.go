package scenario

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// Machines returns all that a planned node's order accepts, with its first choice first.
func (c *Case) Machines(node *scheduler.PlannedNode) []Machine {
	pool := c.Pools[slices.IndexFunc(c.Pools, func(p scheduler.Pool) bool { return p.Spec.Ref == node.Pool.Ref })]
	var machines []Machine
	for _, choice := range node.Order().Choices {
		for _, zone := range choice.Zones {
			m := machineOf(pool, choice.InstanceType, zone, choice.CapacityType)
			m.Labels = node.Labels
			machines = append(machines, m)
		}
	}
	return machines
}

// First is a cloud that has every first choice in stock.
func First(int) int { return 0 }

// Launch returns the case with the plan's nodes added. pick chooses among a number of machines.
func (c *Case) Launch(plan *scheduler.Plan, pick func(count int) int) *Case {
	launched := c.Clone()
	for _, node := range plan.Nodes {
		machines := c.Machines(node)
		launched.AddNode(c.Prefix+node.Name, machines[pick(len(machines))])
	}
	return launched
}

// Order returns the case with a claim for each of the plan's nodes, as it is before the launch,
// and with slots for the pods that go to existing nodes.
func (c *Case) Order(plan *scheduler.Plan) *Case {
	ordered := c.Clone()
	for _, node := range plan.Nodes {
		claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: c.Prefix + node.Name, Labels: node.Labels, Annotations: map[string]string{
			api.AnnotationOrder: api.Encode(node.Order()), api.AnnotationSlots: api.Encode(node.Slots()),
		}}}
		claim.Spec.Taints = node.Pool.Taints
		ordered.NodeClaims = append(ordered.NodeClaims, claim)
	}
	for _, placement := range plan.Existing {
		if placement.Node.Claim == nil {
			slots := (&scheduler.PlannedNode{Pods: placement.Pods}).Slots()
			for _, pod := range placement.Node.Pods {
				slots[pod.SlotKey()]++
			}
			claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: placement.Node.Name, Annotations: map[string]string{api.AnnotationSlots: api.Encode(slots)}}}
			claim.Status.Conditions = []v1.Condition{{Type: v1.Initialized, Status: metav1.ConditionTrue}}
			ordered.NodeClaims = append(ordered.NodeClaims, claim)
		}
	}
	return ordered
}

// Homes returns the name of the node to which each placed pod goes.
func (c *Case) Homes(plan *scheduler.Plan) map[*scheduler.Pod]string {
	homes := map[*scheduler.Pod]string{}
	for _, node := range plan.Nodes {
		for _, pod := range node.Pods {
			homes[pod] = c.Prefix + node.Name
		}
	}
	for _, placement := range slices.Concat(plan.Existing, plan.Slotted) {
		for _, pod := range placement.Pods {
			homes[pod] = placement.Node.Name
		}
	}
	return homes
}

// Play binds the plan's pods in its order, on a case that has the plan's nodes. It stops at the first
// that the checker refuses.
func (c *Case) Play(plan *scheduler.Plan) error {
	homes := c.Homes(plan)
	for _, pod := range plan.Order {
		if err := c.Bind(c.PendingPod(pod), homes[pod]); err != nil {
			return err
		}
	}
	return nil
}
