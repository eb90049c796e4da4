// Package rehearsal applies the lifecycle rules where nothing may be written. Emptiness and drift
// depend on what the rules stored earlier, so that is kept in memory instead.
package rehearsal

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
)

// Notes are what the rules would have stored about one node. The zero value changes nothing.
type Notes struct{ stored lifecycle.Changes }

// Rehearse applies the rules to a node. It leaves the facts as they would be after the writes, and
// returns the notes for the next time and what the rules asked for.
func Rehearse(f *lifecycle.Facts, earlier Notes) (Notes, lifecycle.Changes) {
	earlier.LayOver(f)
	changes := lifecycle.Evaluate(f)
	if f.Node == nil {
		return Notes{}, changes
	}
	var notes lifecycle.Changes
	notes.Node = kept(changes.ApplyToNode(f.Node).Annotations, api.AnnotationEmptySince)
	if f.Claim != nil {
		claim := changes.ApplyToClaim(f)
		notes.Claim = kept(claim.Annotations, api.AnnotationTemplateHash)
		if drifted := v1.FindCondition(claim.Status.Conditions, v1.ConditionDrifted); drifted != nil {
			notes.Conditions = []v1.Condition{*drifted}
		} else {
			notes.DropConditions = []string{v1.ConditionDrifted}
		}
	}
	Notes{notes}.LayOver(f)
	changes.Due = lifecycle.Due(f)
	return Notes{notes}, changes
}

func kept(annotations map[string]string, key string) lifecycle.Edit {
	if value, ok := annotations[key]; ok {
		return lifecycle.Edit{Annotations: map[string]string{key: value}}
	}
	return lifecycle.Edit{DropAnnotations: []string{key}}
}

// LayOver changes the facts to what they would be had the notes been written.
func (n Notes) LayOver(f *lifecycle.Facts) {
	if f.Node == nil {
		return
	}
	f.Node = n.stored.ApplyToNode(f.Node)
	if f.Claim == nil {
		f.Claim = adopted(f)
	}
	if f.Claim == nil {
		return
	}
	// A condition that the claim lacks is dated by the time that it is applied at.
	then := *f
	if len(n.stored.Conditions) > 0 {
		then.Now = n.stored.Conditions[0].LastTransitionTime.Time
	}
	f.Claim = n.stored.ApplyToClaim(&then)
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
