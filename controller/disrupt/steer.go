package disrupt

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// steeringWrites is how many nodes, and how many pods, steering may patch in one --disruption-interval.
const steeringWrites = 25

// taint gives each node the PreferNoSchedule taints that the decision asks for, and takes the others off.
func (d *Disruptor) taint(ctx context.Context, nodes []*scheduler.Node, decision moves.Decision) {
	queued := map[*scheduler.Node]bool{}
	for _, node := range decision.Queued {
		queued[node] = true
	}
	for _, node := range nodes {
		if node.Node == nil || node.State == scheduler.Leaving {
			continue
		}
		var changes lifecycle.Changes
		set := func(key string, wanted bool) {
			soft := corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule}
			switch has := lifecycle.HasTaint(node.Node, key); {
			case has && (!wanted || !slices.Contains(node.Node.Spec.Taints, soft)):
				changes.RemoveTaints = append(changes.RemoveTaints, key)
			case !has && wanted:
				changes.AddTaints = append(changes.AddTaints, soft)
			}
		}
		changed := func() bool { return len(changes.AddTaints)+len(changes.RemoveTaints) > 0 }
		set(api.TaintQueued, queued[node])
		// A rollout's writes are not held back, as its pods would be moved twice for that.
		urgent := changed()
		if decision.Avoided != nil {
			set(api.TaintAvoided, decision.Avoided[node])
		}
		if !changed() || !urgent && !d.nodeWrites.AllowN(d.Clock.Now(), 1) {
			d.pace.unfinished = d.pace.unfinished || changed()
			continue
		}
		if err := d.patch(ctx, node, changes); err != nil && !errors.Is(err, write.ErrGone) {
			// No move may wait for a preference.
			d.pace.unfinished = true
			d.Log.Warn("a node's taints stay as they are", "error", err)
		}
	}
}

// markPods gives the expendable pods a low deletion cost, and takes it off the others.
func (d *Disruptor) markPods(ctx context.Context, nodes []*scheduler.Node, decision moves.Decision) {
	if decision.Expendable == nil {
		return
	}
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if wanted := decision.Expendable[pod]; wanted == (pod.Annotations[api.AnnotationSteered] != "") || pod.DeletionTimestamp != nil || node.State == scheduler.Leaving {
				continue
			} else if !d.podWrites.AllowN(d.Clock.Now(), 1) {
				d.pace.unfinished = true
				return
			} else if err := d.Write.Steer(ctx, pod, wanted); err != nil {
				// Nothing depends on it, and the next pass tries again.
				d.Log.Debug("a pod's deletion cost stays as it is", "error", err)
			}
		}
	}
}
