package state

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
)

// DryRun applies the rules to a node without writing, and returns what they ask for. Emptiness and drift depend on
// what the rules stored earlier, so that is kept in memory, and Facts shows it from then on. The facts are nil for a
// node that has gone or is not Joiner's.
func (s *State) DryRun(key informers.Key) (facts *lifecycle.Facts, changes lifecycle.Changes) {
	node := s.Cluster.Node(key)
	if node != nil {
		facts = s.Facts(node)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if facts == nil {
		delete(s.unwritten, key)
		return nil, changes
	}
	if _, known := s.unwritten[key]; !known && facts.Node != nil {
		layOver(facts, s.backdatedEmptiness(facts))
	}
	if changes = lifecycle.Evaluate(facts); facts.Node != nil {
		s.unwritten[key] = lasting(facts, changes)
		layOver(facts, s.unwritten[key])
		changes.Due = lifecycle.Due(facts)
	}
	return facts, changes
}

// backdatedEmptiness stamps a node of a cluster that was read only once as a daemon would have stamped it by now.
// The rules drop the stamp if the node is not empty.
func (s *State) backdatedEmptiness(f *lifecycle.Facts) (changes lifecycle.Changes) {
	if f.Node.Annotations[api.AnnotationEmptySince] == "" && s.Cluster.PodsChanged(f.Node.Name).IsZero() {
		changes.Node.Annotations = map[string]string{api.AnnotationEmptySince: api.EncodeTime(lifecycle.LastPodEvent(f.NodeInput))}
	}
	return changes
}

// lasting returns what later evaluations depend on, as the changes would leave it.
func lasting(f *lifecycle.Facts, changes lifecycle.Changes) lifecycle.Changes {
	stored := lifecycle.Changes{Node: kept(changes.ApplyToNode(f.Node).Annotations, api.AnnotationEmptySince)}
	if f.Claim != nil {
		claim := changes.ApplyToClaim(f)
		stored.Claim = kept(claim.Annotations, api.AnnotationTemplateHash)
		if drifted := v1.FindCondition(claim.Status.Conditions, v1.ConditionDrifted); drifted != nil {
			stored.Conditions = []v1.Condition{*drifted}
		} else {
			stored.DropConditions = []string{v1.ConditionDrifted}
		}
	}
	return stored
}

func kept(annotations map[string]string, key string) lifecycle.Edit {
	if value, ok := annotations[key]; ok {
		return lifecycle.Edit{Annotations: map[string]string{key: value}}
	}
	return lifecycle.Edit{DropAnnotations: []string{key}}
}

// layOver makes the facts what they would be had the changes been written.
func layOver(f *lifecycle.Facts, unwritten lifecycle.Changes) {
	if f.Node == nil {
		return
	}
	f.Node = unwritten.ApplyToNode(f.Node)
	if f.Claim == nil {
		f.Claim = adopted(f)
	}
	if f.Claim == nil {
		return
	}
	// A condition that the claim lacks is dated by the time that it is applied at.
	then := *f
	if len(unwritten.Conditions) > 0 {
		then.Now = unwritten.Conditions[0].LastTransitionTime.Time
	}
	f.Claim = unwritten.ApplyToClaim(&then)
}

// adopted returns the claim that a working Node without one would be given, or nil.
func adopted(f *lifecycle.Facts) *v1.NodeClaim {
	id := f.Node.Spec.ProviderID
	if id == "" || f.Pool == nil || !lifecycle.IsReady(f.Node) || !lifecycle.InService(f.NodeInput) {
		return nil
	}
	claim := lifecycle.AdoptingClaim(f.Node, cloud.Machine{ProviderID: id}, f.Pool, f.Now)
	claim.Status.ProviderID = id
	for _, kind := range []string{v1.Launched, v1.Registered, v1.Initialized} {
		condition := v1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind}
		claim.Status.Conditions = v1.WithCondition(claim.Status.Conditions, condition, f.Node.CreationTimestamp.Time)
	}
	return claim
}
