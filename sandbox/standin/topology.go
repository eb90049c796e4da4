package standin

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/sandbox/store"
)

// term is a required pod affinity or anti-affinity term.
type term struct {
	key               string
	pods              labels.Selector
	namespaces        []string
	namespaceSelector labels.Selector
}

func termsOf(owner *corev1.Pod, written []corev1.PodAffinityTerm) (terms []term) {
	for _, w := range written {
		t := term{w.TopologyKey, store.Selector(w.LabelSelector), w.Namespaces, store.Selector(w.NamespaceSelector)}
		if len(w.Namespaces) == 0 && w.NamespaceSelector == nil {
			t.namespaces = []string{owner.Namespace}
		}
		terms = append(terms, t)
	}
	return terms
}

func (c *cycle) covers(t term, pod *corev1.Pod) bool {
	if !t.pods.Matches(labels.Set(pod.Labels)) {
		return false
	}
	namespaceLabels := labels.Set{corev1.LabelMetadataName: pod.Namespace}
	if namespace := store.Get[*corev1.Namespace](c.Store, "", pod.Namespace); namespace != nil {
		namespaceLabels = namespace.Labels
	}
	return slices.Contains(t.namespaces, pod.Namespace) || t.namespaceSelector.Matches(namespaceLabels)
}

func (c *cycle) allCover(terms []term, pod *corev1.Pod) bool {
	return !slices.ContainsFunc(terms, func(t term) bool { return !c.covers(t, pod) })
}

type domain struct{ key, value string }

type domains map[domain]bool

func (d domains) add(key string, h *host) {
	if value, ok := h.Labels[key]; ok {
		d[domain{key, value}] = true
	}
}

// spread is one hard constraint with its counts. A domain takes the pod if its count is at most limit.
type spread struct {
	key    string
	counts map[string]int
	limit  int
}

// topology has the domains that one pod's spread and affinity rules allow or forbid.
type topology struct {
	spreads                         []spread
	affinity                        []term
	affinityMet, antiAffinityBroken domains
	// first is whether the pod may start its group.
	first bool
}

func (t *trial) countTopology() *topology {
	top := &topology{affinity: t.affinity, affinityMet: domains{}, antiAffinityBroken: domains{}}
	for _, h := range t.hosts {
		for _, own := range t.antiAffinity {
			if slices.ContainsFunc(h.pods, func(other *corev1.Pod) bool { return t.covers(own, other) }) {
				top.antiAffinityBroken.add(own.key, h)
			}
		}
		for _, other := range h.withAntiAffinity {
			for _, theirs := range t.podInfoOf(other).antiAffinity {
				if t.covers(theirs, t.pod) {
					top.antiAffinityBroken.add(theirs.key, h)
				}
			}
		}
		for _, own := range t.affinity {
			if slices.ContainsFunc(h.pods, func(other *corev1.Pod) bool { return t.allCover(t.affinity, other) }) {
				top.affinityMet.add(own.key, h)
			}
		}
	}
	top.first = len(top.affinityMet) == 0 && t.allCover(t.affinity, t.pod)
	hard := slices.DeleteFunc(slices.Clone(t.pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
	for _, constraint := range hard {
		top.spreads = append(top.spreads, t.countSpread(constraint, hard))
	}
	return top
}

func (t *trial) countSpread(constraint corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint) spread {
	selector := store.Selector(constraint.LabelSelector)
	for _, key := range constraint.MatchLabelKeys {
		if value, ok := t.pod.Labels[key]; ok {
			same, _ := labels.SelectorFromSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(same...)
		}
	}
	s := spread{key: constraint.TopologyKey, counts: map[string]int{}, limit: int(constraint.MaxSkew)}
	for _, h := range t.hosts {
		if !t.eligible(h, constraint, all) {
			continue
		}
		count := 0
		for _, other := range h.pods {
			if other.Namespace == t.pod.Namespace && other.DeletionTimestamp == nil && !selector.Empty() && selector.Matches(labels.Set(other.Labels)) {
				count++
			}
		}
		s.counts[h.Labels[s.key]] += count
	}
	if len(s.counts) >= max(1, int(ptr.Deref(constraint.MinDomains, 1))) {
		s.limit += slices.Min(slices.Collect(maps.Values(s.counts)))
	}
	if selector.Matches(labels.Set(t.pod.Labels)) {
		s.limit--
	}
	return s
}

func (h *host) hasKeys(constraints []corev1.TopologySpreadConstraint) bool {
	for _, c := range constraints {
		if _, ok := h.Labels[c.TopologyKey]; !ok {
			return false
		}
	}
	return true
}

func (t *trial) eligible(h *host, constraint corev1.TopologySpreadConstraint, all []corev1.TopologySpreadConstraint) bool {
	const honor, ignore = corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore
	return h.hasKeys(all) && (ptr.Deref(constraint.NodeAffinityPolicy, honor) == ignore || t.selects(h)) &&
		(ptr.Deref(constraint.NodeTaintsPolicy, ignore) == ignore || !hasUntoleratedTaint(h.Spec.Taints, t.pod.Spec.Tolerations))
}

func (top *topology) misfit(h *host) string {
	for _, s := range top.spreads {
		if value, ok := h.Labels[s.key]; !ok || s.counts[value] > s.limit {
			return "the spread over " + s.key + " would be uneven"
		}
	}
	for _, t := range top.affinity {
		if value, ok := h.Labels[t.key]; !ok || !top.first && !top.affinityMet[domain{t.key, value}] {
			return "pod affinity is not met"
		}
	}
	if len(top.antiAffinityBroken) > 0 {
		for key, value := range h.Labels {
			if top.antiAffinityBroken[domain{key, value}] {
				return "pod anti-affinity is not met"
			}
		}
	}
	return ""
}
