package nodes

import (
	"joiner.dev/joiner/api"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Facts gathers what the rules know of a node. It returns nil for one that Joiner must leave alone.
func (r *Reconciler) Facts(node *scheduler.Node) *lifecycle.Facts {
	pool := r.Pool(node.NodeInput)
	if !lifecycle.Ours(node.NodeInput, pool, r.Cloud.Traits().Scheme) || lifecycle.Disowned(node.NodeInput) && !lifecycle.Deleting(node.NodeInput) {
		return nil
	}
	key, outlook := informers.KeyOf(node), r.planner.Outlook()
	facts := &lifecycle.Facts{
		NodeInput: node.NodeInput, Pool: pool, Machine: r.collector.Machine(lifecycle.ProviderID(node.NodeInput)),
		Surroundings: r.Cluster.Surroundings(), Awaited: outlook.Awaits(key), Reserved: outlook.Reserves(key), Slots: outlook.Slots(key),
		SteadySince: r.Cluster.SteadySince(), Now: r.Clock.Now(), Timing: r.Options.Rules(),
	}
	if resolved := r.pools.Current(pool); resolved != nil {
		facts.Pool, facts.Template = resolved.Spec, resolved.Template
	}
	if node.Claim != nil {
		slots, _ := api.Stored[api.Slots](node.Claim.Annotations, api.AnnotationSlots)
		facts.Waiting = r.Cluster.WaitingFor(slots)
	}
	return facts
}
