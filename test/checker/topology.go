package checker

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

// agrees reports whether other has, or with false has not, the owner's value for each key that the owner has.
func agrees(keys []string, owner, other *corev1.Pod, want bool) bool {
	for _, key := range keys {
		own, present := owner.Labels[key]
		value, has := other.Labels[key]
		if present && (has && value == own) != want {
			return false
		}
	}
	return true
}

func hardSpreads(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(s corev1.TopologySpreadConstraint) bool {
		return s.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
}

func (c *Cluster) checkSpread(pod *corev1.Pod, node *corev1.Node) error {
	for _, s := range hardSpreads(pod) {
		domain, ok := node.Labels[s.TopologyKey]
		if !ok {
			return fmt.Errorf("the node lacks the label %s", s.TopologyKey)
		}
		counts := c.spreadCounts(pod, s)
		least := 0
		if len(counts) > 0 && (s.MinDomains == nil || len(counts) >= int(*s.MinDomains)) {
			least = slices.Min(slices.Collect(maps.Values(counts)))
		}
		after := counts[domain]
		if matches(s.LabelSelector, pod.Labels) {
			after++
		}
		if after-least > int(s.MaxSkew) {
			return fmt.Errorf("the spread over %s would pass maxSkew %d in %s: %v", s.TopologyKey, s.MaxSkew, domain, counts)
		}
	}
	return nil
}

func (c *Cluster) spreadCounts(pod *corev1.Pod, s corev1.TopologySpreadConstraint) map[string]int {
	empty := s.LabelSelector != nil && len(s.LabelSelector.MatchLabels)+len(s.LabelSelector.MatchExpressions) == 0 &&
		!slices.ContainsFunc(s.MatchLabelKeys, labels.Set(pod.Labels).Has)
	counts := map[string]int{}
	for _, node := range c.Nodes {
		if !c.eligible(pod, s, node) {
			continue
		}
		count := 0
		for _, other := range c.podsOn(node) {
			if !empty && other.Namespace == pod.Namespace && other.DeletionTimestamp == nil &&
				matches(s.LabelSelector, other.Labels) && agrees(s.MatchLabelKeys, pod, other, true) {
				count++
			}
		}
		counts[node.Labels[s.TopologyKey]] += count
	}
	return counts
}

func (c *Cluster) eligible(pod *corev1.Pod, s corev1.TopologySpreadConstraint, node *corev1.Node) bool {
	for _, other := range hardSpreads(pod) {
		if _, ok := node.Labels[other.TopologyKey]; !ok {
			return false
		}
	}
	ignoresAffinity := s.NodeAffinityPolicy != nil && *s.NodeAffinityPolicy == corev1.NodeInclusionPolicyIgnore
	honorsTaints := s.NodeTaintsPolicy != nil && *s.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	return (ignoresAffinity || selects(pod, node)) && (!honorsTaints || c.toleratesAll(pod, node))
}

// covers reports whether a term of owner's selects other.
func (c *Cluster) covers(term corev1.PodAffinityTerm, owner, other *corev1.Pod) bool {
	inScope := slices.Contains(term.Namespaces, other.Namespace)
	if term.NamespaceSelector != nil {
		inScope = inScope || matches(term.NamespaceSelector, c.namespaceLabels(other.Namespace))
	} else if len(term.Namespaces) == 0 {
		inScope = other.Namespace == owner.Namespace
	}
	return inScope && matches(term.LabelSelector, other.Labels) &&
		agrees(term.MatchLabelKeys, owner, other, true) && agrees(term.MismatchLabelKeys, owner, other, false)
}

func (c *Cluster) namespaceLabels(name string) map[string]string {
	set := map[string]string{corev1.LabelMetadataName: name}
	for _, namespace := range c.Namespaces {
		if namespace.Name == name {
			maps.Copy(set, namespace.Labels)
		}
	}
	return set
}

func sameDomain(key string, a, b *corev1.Node) bool {
	x, hasX := a.Labels[key]
	y, hasY := b.Labels[key]
	return hasX && hasY && x == y
}

func (c *Cluster) checkAffinity(pod *corev1.Pod, node *corev1.Node) error {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	terms := pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	matchesAll := func(other *corev1.Pod) bool {
		return !slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool { return !c.covers(term, pod, other) })
	}
	var homes []*corev1.Node
	for _, other := range c.Nodes {
		keyed := slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool { return sameDomain(term.TopologyKey, other, other) })
		if keyed && slices.ContainsFunc(c.podsOn(other), matchesAll) {
			homes = append(homes, other)
		}
	}
	if len(homes) == 0 && matchesAll(pod) {
		homes = append(homes, node)
	}
	for _, term := range terms {
		if !slices.ContainsFunc(homes, func(home *corev1.Node) bool { return sameDomain(term.TopologyKey, home, node) }) {
			return fmt.Errorf("no pod that its affinity asks for shares the %s", term.TopologyKey)
		}
	}
	return nil
}

func (c *Cluster) checkAntiAffinity(pod *corev1.Pod, node *corev1.Node) error {
	repels := func(owner, other *corev1.Pod, elsewhere *corev1.Node) bool {
		if owner.Spec.Affinity == nil || owner.Spec.Affinity.PodAntiAffinity == nil {
			return false
		}
		return slices.ContainsFunc(owner.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.PodAffinityTerm) bool {
				return sameDomain(term.TopologyKey, node, elsewhere) && c.covers(term, owner, other)
			})
	}
	for _, elsewhere := range c.Nodes {
		for _, other := range c.podsOn(elsewhere) {
			if repels(pod, other, elsewhere) || repels(other, pod, elsewhere) {
				return fmt.Errorf("anti-affinity keeps it from %s on %s", other.Name, elsewhere.Name)
			}
		}
	}
	return nil
}
