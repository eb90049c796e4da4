package scheduler

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// podTerm selects pods, and names the node label that makes two nodes one domain.
type podTerm struct {
	topologyKey string
	selector    labels.Selector
	namespaces  []string
	// namespaceSelector is nil if only the listed namespaces count.
	namespaceSelector labels.Selector
	// controller, if set, narrows the term to that controller's pods.
	controller controllerID
	// id is the same for equal terms.
	id string
	// required lists the selector's In and Equals requirements, by which pods are indexed.
	required []requiredLabel
	// exclusions is set only for anti-affinity.
	exclusions []exclusion
}

type requiredLabel struct {
	key    string
	values []string
	bits   labelBits
}

func newPodTerm(term corev1.PodAffinityTerm, namespace string) (*podTerm, error) {
	t := &podTerm{topologyKey: term.TopologyKey, namespaces: term.Namespaces}
	var err error
	if t.selector, err = metav1.LabelSelectorAsSelector(term.LabelSelector); err != nil {
		return nil, fmt.Errorf("labelSelector: %w", err)
	}
	scope := "-"
	if term.NamespaceSelector != nil {
		if t.namespaceSelector, err = metav1.LabelSelectorAsSelector(term.NamespaceSelector); err != nil {
			return nil, fmt.Errorf("namespaceSelector: %w", err)
		}
		scope = t.namespaceSelector.String()
	} else if len(t.namespaces) == 0 {
		t.namespaces = []string{namespace}
	}
	t.id = fmt.Sprint(t.topologyKey, "|", term.LabelSelector == nil, "|", t.selector.String(), "|", t.namespaces, "|", scope)
	requirements, _ := t.selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.In || r.Operator() == selection.Equals {
			label := requiredLabel{key: r.Key(), values: r.Values().List()}
			for _, value := range label.values {
				label.bits |= labelBit(label.key, value)
			}
			t.required = append(t.required, label)
		}
	}
	return t, nil
}

func (t *podTerm) matches(pod *podMeta, namespaces map[string]labels.Set) bool {
	return t.covers(pod.namespace, namespaces) && t.selector.Matches(labels.Set(pod.labels)) &&
		(!t.hasController() || t.controller == pod.controller())
}

func (t *podTerm) hasController() bool { return t.controller != controllerID{} }

func (t *podTerm) covers(namespace string, namespaces map[string]labels.Set) bool {
	if slices.Contains(t.namespaces, namespace) {
		return true
	}
	return t.namespaceSelector != nil && t.namespaceSelector.Matches(namespaceLabels(namespace, namespaces))
}

func namespaceLabels(name string, namespaces map[string]labels.Set) labels.Set {
	if known, ok := namespaces[name]; ok {
		return known
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

// mergeLabelKeys returns the selector with the pod's own values for the keys added, as the API
// server does at creation. A key that the selector already compares in that way has been merged.
func mergeLabelKeys(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator,
	own map[string]string,
) *metav1.LabelSelector {
	if selector == nil {
		return nil
	}
	for _, key := range keys {
		value, present := own[key]
		merged := slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			return e.Key == key && e.Operator == operator && len(e.Values) == 1
		})
		if present && !merged {
			selector = selector.DeepCopy()
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
	return selector
}

// termIndex finds the counters whose terms may match a pod, without trying them all.
type termIndex struct {
	keys         []string
	byLabel      map[[2]string][]*counter
	byController map[controllerID][]*counter
	rest         []*counter
	// bits shares a label with each pod for which there are candidates.
	bits labelBits
}

func newTermIndex() termIndex {
	return termIndex{byLabel: map[[2]string][]*counter{}, byController: map[controllerID][]*counter{}}
}

// add indexes a counter under the required label that has the fewest counters so far.
func (x *termIndex) add(term *podTerm, c *counter) {
	switch {
	case term.hasController():
		x.byController[term.controller] = append(x.byController[term.controller], c)
		x.bits |= term.controller.bit()
	case len(term.required) == 0:
		x.rest = append(x.rest, c)
		x.bits |= anyPod
	default:
		filed := func(label requiredLabel) int { return len(x.byLabel[[2]string{label.key, label.values[0]}]) }
		label := slices.MinFunc(term.required, func(a, b requiredLabel) int { return filed(a) - filed(b) })
		if !slices.Contains(x.keys, label.key) {
			x.keys = append(x.keys, label.key)
		}
		for _, value := range label.values {
			x.byLabel[[2]string{label.key, value}] = append(x.byLabel[[2]string{label.key, value}], c)
		}
		x.bits |= label.bits
	}
}

// find returns the counters whose terms all match a pod, in the order in which they were made.
func (x *termIndex) find(pod *podMeta, namespaces map[string]labels.Set) (found []*counter) {
	keep := func(candidates []*counter) {
		for _, c := range candidates {
			if !slices.ContainsFunc(c.terms, func(term *podTerm) bool { return !term.matches(pod, namespaces) }) {
				found = append(found, c)
			}
		}
	}
	for _, key := range x.keys {
		if value, ok := pod.labels[key]; ok {
			keep(x.byLabel[[2]string{key, value}])
		}
	}
	if len(x.byController) > 0 {
		keep(x.byController[pod.controller()])
	}
	keep(x.rest)
	slices.SortFunc(found, func(a, b *counter) int { return a.index - b.index })
	return found
}
