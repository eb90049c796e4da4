package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// Changes is what rules want done. No two rules write the same key, and merging is symmetric, so their
// order does not matter.
type Changes struct {
	Node, Claim Edit
	AddTaints   []corev1.Taint
	// RemoveTaints are keys.
	RemoveTaints []string
	Cordon       bool
	// Conditions and DropConditions, which are types, are the claim's.
	Conditions     []v1.Condition
	DropConditions []string

	// Due is a cause for which the node should go as soon as its budget and pods allow.
	Due api.Cause
	// Removal deletes the node, after the other changes are made.
	Removal *Removal
	// Warnings become events.
	Warnings []Warning
	// Next is when the result may change with time alone, or zero.
	Next time.Time
}

// Edit changes an object's metadata.
type Edit struct {
	Labels, Annotations         map[string]string
	DropLabels, DropAnnotations []string
	AddFinalizer                bool
}

// Warning is something that the node's owner should know.
type Warning struct {
	Reason  string
	Message string
}

// Removal says why a node cannot stay.
type Removal struct {
	Warning
	// Failed marks a node that never came up, which counts against its pool.
	Failed bool
}

var urgency = []api.Cause{"", api.Drifted, api.Expired, api.Empty, api.Unhealthy}

func (c *Changes) merge(other Changes) {
	c.Node.merge(other.Node)
	c.Claim.merge(other.Claim)
	c.AddTaints = sortedBy(c.AddTaints, other.AddTaints, func(t corev1.Taint) string { return t.ToString() })
	c.RemoveTaints = slices.Sorted(slices.Values(append(c.RemoveTaints, other.RemoveTaints...)))
	c.Cordon = c.Cordon || other.Cordon
	c.Conditions = sortedBy(c.Conditions, other.Conditions, func(c v1.Condition) string { return c.Type })
	c.DropConditions = slices.Sorted(slices.Values(append(c.DropConditions, other.DropConditions...)))
	c.Warnings = sortedBy(c.Warnings, other.Warnings, func(w Warning) string { return w.Reason })
	if slices.Index(urgency, other.Due) > slices.Index(urgency, c.Due) {
		c.Due = other.Due
	}
	if c.Removal == nil || other.Removal != nil && other.Removal.Reason > c.Removal.Reason {
		c.Removal = other.Removal
	}
	c.Next = Sooner(c.Next, other.Next)
}

func (e *Edit) merge(other Edit) {
	e.Labels, e.Annotations = mergedMaps(e.Labels, other.Labels), mergedMaps(e.Annotations, other.Annotations)
	e.DropLabels = slices.Sorted(slices.Values(append(e.DropLabels, other.DropLabels...)))
	e.DropAnnotations = slices.Sorted(slices.Values(append(e.DropAnnotations, other.DropAnnotations...)))
	e.AddFinalizer = e.AddFinalizer || other.AddFinalizer
}

func sortedBy[T any](a, b []T, key func(T) string) []T {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y T) int { return cmp.Compare(key(x), key(y)) })
	return all
}

// mergedMaps returns a with b laid over it, and changes neither.
func mergedMaps(a, b map[string]string) map[string]string {
	if len(b) == 0 {
		return a
	}
	all := make(map[string]string, len(a)+len(b))
	maps.Copy(all, a)
	maps.Copy(all, b)
	return all
}

func withoutKeys(all map[string]string, keys []string) map[string]string {
	if len(keys) == 0 {
		return all
	}
	rest := maps.Clone(all)
	maps.DeleteFunc(rest, func(key, _ string) bool { return slices.Contains(keys, key) })
	return rest
}

// Sooner returns the earlier of two deadlines, of which zero is none.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (e *Edit) apply(meta *metav1.ObjectMeta) {
	meta.Labels = withoutKeys(mergedMaps(meta.Labels, e.Labels), e.DropLabels)
	meta.Annotations = withoutKeys(mergedMaps(meta.Annotations, e.Annotations), e.DropAnnotations)
	if e.AddFinalizer && !slices.Contains(meta.Finalizers, api.Finalizer) {
		meta.Finalizers = append(slices.Clip(meta.Finalizers), api.Finalizer)
	}
}

// ApplyToNode returns the changed Node, which shares with the original whatever stays.
func (c *Changes) ApplyToNode(node *corev1.Node) *corev1.Node {
	changed := *node
	c.Node.apply(&changed.ObjectMeta)
	changed.Spec.Unschedulable = changed.Spec.Unschedulable || c.Cordon
	taints := slices.Clone(node.Spec.Taints)
	for _, taint := range c.AddTaints {
		if !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			taints = append(taints, taint)
		}
	}
	changed.Spec.Taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return slices.Contains(c.RemoveTaints, t.Key) })
	return &changed
}

// ApplyToClaim returns the changed claim, which shares with the original whatever stays.
func (c *Changes) ApplyToClaim(f *Facts) *v1.NodeClaim {
	changed := *f.Claim
	c.Claim.apply(&changed.ObjectMeta)
	status := &changed.Status
	for _, condition := range c.Conditions {
		status.Conditions = v1.WithCondition(status.Conditions, condition, f.Now)
	}
	status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(condition v1.Condition) bool {
		return slices.Contains(c.DropConditions, condition.Type)
	})
	if f.Node != nil && changed.Is(v1.Registered) {
		status.NodeName = f.Node.Name
	}
	return &changed
}

// NoSchedule returns one of Joiner's own taints.
func NoSchedule(key string) corev1.Taint {
	return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}

func trueCondition(conditionType string) v1.Condition {
	return v1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType}
}
