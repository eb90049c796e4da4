package scheduler

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Where each of n tenants keeps away from "tenant NotIn [own]", a counter for each term would count every pod n-1
// times. So terms that differ only in one excluded value share a counter, and each subtracts the pods of its value.

// maxExclusions is the most NotIn values in a term that is still compared with others.
const maxExclusions = 16

// podLabel is a label of a pod, or of its namespace.
type podLabel struct {
	key         string
	ofNamespace bool
}

// exclusion is a term taken apart: it selects the pods that rest does, except those whose label has the value.
type exclusion struct {
	label podLabel
	value string
	rest  *podTerm
	// family is the same for exclusions that differ only in their value.
	family string
}

// exclusionsOf takes a valid term apart in one way for each of its NotIn values.
func exclusionsOf(term corev1.PodAffinityTerm, namespace string) (all []exclusion) {
	add := func(selector *metav1.LabelSelector, ofNamespace bool) {
		if selector != nil {
			for _, r := range selector.MatchExpressions {
				for i := 0; r.Operator == metav1.LabelSelectorOpNotIn && i < len(r.Values); i++ {
					all = append(all, exclusion{label: podLabel{r.Key, ofNamespace}, value: r.Values[i]})
				}
			}
		}
	}
	add(term.LabelSelector, false)
	// A listed namespace is selected whatever its labels.
	if len(term.Namespaces) == 0 {
		add(term.NamespaceSelector, true)
	}
	if len(all) > maxExclusions {
		return nil
	}
	for i := range all {
		x, rest := &all[i], term
		if x.label.ofNamespace {
			rest.NamespaceSelector = x.dropFrom(rest.NamespaceSelector)
		} else {
			rest.LabelSelector = x.dropFrom(rest.LabelSelector)
		}
		x.rest, _ = newPodTerm(rest, namespace) // A part of a valid term is valid.
		x.family = fmt.Sprint(x.rest.id, "|", x.label)
	}
	return all
}

// dropFrom returns a copy of the selector that no longer excludes the value.
func (x *exclusion) dropFrom(selector *metav1.LabelSelector) *metav1.LabelSelector {
	rest := &metav1.LabelSelector{MatchLabels: selector.MatchLabels}
	for _, r := range selector.MatchExpressions {
		if r.Key == x.label.key && r.Operator == metav1.LabelSelectorOpNotIn {
			if r.Values = slices.DeleteFunc(slices.Clone(r.Values), func(v string) bool { return v == x.value }); len(r.Values) == 0 {
				continue
			}
		}
		rest.MatchExpressions = append(rest.MatchExpressions, r)
	}
	return rest
}

// addToFamilies notes a shape's anti-affinity terms. All shapes are noted before any such term gets its counter.
func (t *topology) addToFamilies(shape *Shape) {
	for _, x := range shape.exclusions {
		if t.families[x.family] == nil {
			t.families[x.family] = map[string]bool{}
		}
		t.families[x.family][x.value] = true
	}
}

// sharedExclusion returns the way to take a term apart that the most other terms share, or nil if none is shared.
func (t *topology) sharedExclusion(term *podTerm) (best *exclusion) {
	most := 1
	for i, x := range term.exclusions {
		if size := len(t.families[x.family]); size > most {
			best, most = &term.exclusions[i], size
		}
	}
	return best
}

// antiAffinityRule is met in a domain where the counter has no pods, apart from those that except also counts.
type antiAffinityRule struct {
	*counter
	// except is nil, or one of the counter's byValue.
	except *counter
}

// antiAffinity registers a term, for the pods that it selects or for those that carry it.
func (t *topology) antiAffinity(term *podTerm, role counterRole) antiAffinityRule {
	id, selects, x := counterID{role: role, terms: term.id}, term, t.sharedExclusion(term)
	if x != nil {
		id, selects = counterID{role, x.family, "any value"}, x.rest
	}
	c, isNew := t.counter(id, term.topologyKey, selects)
	if isNew && role == forExistingAntiAffinity {
		t.byExistingAntiAffinity.add(selects, c)
	} else if isNew {
		t.bySelector.add(selects, c)
	}
	if x == nil {
		return antiAffinityRule{counter: c}
	}
	if isNew {
		c.splitBy, c.byValue = x.label, map[string]*counter{}
	}
	except, isNew := t.counter(counterID{role, x.family, "=" + x.value}, term.topologyKey, term)
	if isNew {
		c.byValue[x.value] = except
		except.parent, except.serial = c, len(c.byValue)
	}
	return antiAffinityRule{c, except}
}

// valueCounter returns the one of a counter's byValue that has the pod's value, or nil.
func (t *topology) valueCounter(c *counter, pod *podMeta) *counter {
	if c.byValue == nil {
		return nil
	}
	labels := pod.labels
	if c.splitBy.ofNamespace {
		labels = namespaceLabels(pod.namespace, t.namespaces)
	}
	if value, ok := labels[c.splitBy.key]; ok {
		return c.byValue[value]
	}
	return nil
}

// appendCounters appends the counters that the rules read.
func appendCounters(counters []*counter, rules []antiAffinityRule) []*counter {
	for _, r := range rules {
		if counters = append(counters, r.counter); r.except != nil {
			counters = append(counters, r.except)
		}
	}
	return counters
}

func (r antiAffinityRule) brokenAt(l *location) bool {
	domain := r.domain(l)
	if domain == noDomain {
		return false
	}
	pods := r.podsIn(domain)
	return pods > 0 && (r.except == nil || pods > r.except.podsIn(domain))
}

// brokenBy reports whether a pod that these counters count would break the rule.
func (r antiAffinityRule) brokenBy(countedBy []*counter) bool {
	pods := 0
	for _, c := range countedBy {
		switch c {
		case r.counter:
			pods++
		case r.except:
			pods--
		}
	}
	return pods > 0
}

// explain says why the rule leaves a pod no domain.
func (r antiAffinityRule) explain() string {
	pods := r.selects()
	switch {
	case r.role == forExistingAntiAffinity && r.byValue != nil:
		pods += " and another " + r.splitBy.key
	case r.except != nil:
		pods = r.except.selects()
	}
	if r.role == forExistingAntiAffinity {
		return fmt.Sprintf("other pods' anti-affinity to %s on %s keeps the pod from every domain that would do", pods, r.key.name)
	}
	return fmt.Sprintf("the pod's anti-affinity to %s on %s rules out every domain that would do; offer more or make it preferred", pods, r.key.name)
}
