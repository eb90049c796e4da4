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
	return t, nil
}

func (t *podTerm) matches(pod *identity, namespaces map[string]labels.Set) bool {
	return t.covers(pod.namespace, namespaces) && t.selector.Matches(labels.Set(pod.labels)) &&
		(!t.hasController() || t.controller == pod.controller())
}

func (t *podTerm) hasController() bool { return t.controller != controllerID{} }

func (t *podTerm) covers(namespace string, namespaces map[string]labels.Set) bool {
	if slices.Contains(t.namespaces, namespace) {
		return true
	}
	if t.namespaceSelector == nil {
		return false
	}
	known, ok := namespaces[namespace]
	if !ok {
		known = labels.Set{corev1.LabelMetadataName: namespace}
	}
	return t.namespaceSelector.Matches(known)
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

// termIndex finds the values whose terms may match a pod, without trying them all.
type termIndex[V any] struct {
	keys         []string
	byLabel      map[[2]string][]V
	byController map[controllerID][]V
	rest         []V
}

// add files the value under the label that its term requires and that the fewest others do.
func (x *termIndex[V]) add(term *podTerm, value V) {
	if term.hasController() {
		if x.byController == nil {
			x.byController = map[controllerID][]V{}
		}
		x.byController[term.controller] = append(x.byController[term.controller], value)
		return
	}
	requirements, selectable := term.selector.Requirements()
	if !selectable {
		return
	}
	var key string
	var values []string
	for _, r := range requirements {
		if r.Operator() != selection.In && r.Operator() != selection.Equals {
			continue
		}
		these := r.Values().List()
		if key == "" || len(x.byLabel[[2]string{r.Key(), these[0]}]) < len(x.byLabel[[2]string{key, values[0]}]) {
			key, values = r.Key(), these
		}
	}
	if key == "" {
		x.rest = append(x.rest, value)
		return
	}
	if x.byLabel == nil {
		x.byLabel = map[[2]string][]V{}
	}
	if !slices.Contains(x.keys, key) {
		x.keys = append(x.keys, key)
	}
	for _, v := range values {
		x.byLabel[[2]string{key, v}] = append(x.byLabel[[2]string{key, v}], value)
	}
}

func (x *termIndex[V]) empty() bool { return len(x.keys)+len(x.byController)+len(x.rest) == 0 }

// find returns the candidates for a pod that pass the test.
func (x *termIndex[V]) find(pod *identity, test func(V) bool) []V {
	var found []V
	keep := func(candidates []V) {
		for _, value := range candidates {
			if test(value) {
				found = append(found, value)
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
	return found
}
