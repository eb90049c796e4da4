package scheduler

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// classCapacity is what a storage class's CSIStorageCapacity objects say.
type classCapacity struct {
	// largest is the largest volume that can be made for each node, in bytes. It lacks the new nodes for
	// which nothing is published yet.
	largest map[string]int64
	// shared are the segments that a new node can be known to lie in, such as zones.
	shared []segment
}

// segment is some nodes, and the largest volume that can be made for them.
type segment struct {
	nodes   nodeTerm
	largest int64
}

func storageBytes(quantity *resource.Quantity) int64 {
	if quantity == nil {
		return 0
	}
	return toValue(corev1.ResourceStorage, *quantity, maxSum)
}

// withCapacity returns the nodes for which the claim's volume can be made, or false if it can for none. A driver
// publishes capacity only where it runs, so a new node has enough unless its zone is known not to.
func (s *storageIndex) withCapacity(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (nodeFilter, bool) {
	driver, size := s.CSIDrivers[class.Provisioner], storageBytes(claim.Spec.Resources.Requests.Storage())
	// A volume that is being made may already count against the capacity.
	if driver == nil || !ptr.Deref(driver.Spec.StorageCapacity, false) || size == 0 || metav1.HasAnnotation(claim.ObjectMeta, volume.AnnSelectedNode) {
		return nil, true
	}
	capacity, source := s.capacityOf(class.Name), "need for storage capacity"
	var enough []nodeTerm
	for _, shared := range capacity.shared {
		if shared.largest >= size {
			enough = append(enough, shared.nodes)
		}
	}
	var filter nodeFilter
	for _, shared := range capacity.shared {
		if shared.largest >= size {
			continue
		}
		elsewhere := clause{source, append(shared.nodes.negated(), enough...)}
		if len(elsewhere.terms) == 0 {
			return nil, false
		}
		filter = append(filter, elsewhere)
	}
	var short []string
	for name, largest := range capacity.largest {
		if largest < size {
			short = append(short, name)
		}
	}
	if slices.Sort(short); len(short) > 0 {
		filter = append(filter, requireLabel(source, nameField, v1.NotIn, short...))
	}
	return filter, true
}

func (s *storageIndex) capacityOf(class string) *classCapacity {
	if known := s.capacities[class]; known != nil {
		return known
	}
	c, segments := &classCapacity{largest: map[string]int64{}}, segmentIndex{}
	for _, published := range s.StorageCapacities {
		if published.StorageClassName != class || published.NodeTopology == nil {
			continue
		}
		seg := segment{selectorTerm(published.NodeTopology), storageBytes(cmp.Or(published.MaximumVolumeSize, published.Capacity))}
		segments.add(seg)
		if !slices.ContainsFunc(seg.nodes, func(r v1.Requirement) bool { return !api.IsCloudLabel(r.Key) }) {
			c.shared = append(c.shared, seg)
		}
	}
	slices.SortFunc(c.shared, func(a, b segment) int {
		return cmp.Compare(clause{terms: []nodeTerm{a.nodes}}.String(), clause{terms: []nodeTerm{b.nodes}}.String())
	})
	for _, node := range s.Nodes {
		if largest, published := segments.largest(&node.expected); published || !node.starting() && len(node.slots) == 0 {
			c.largest[node.Name] = largest
		}
	}
	if s.capacities == nil {
		s.capacities = map[string]*classCapacity{}
	}
	s.capacities[class] = c
	return c
}

// segmentIndex indexes segments by the key and value of a label that they require, since there may be one for every
// node. Those that require no single value are under the empty key and value.
type segmentIndex map[string]map[string][]segment

func (index segmentIndex) add(s segment) {
	var key, value string
	for _, r := range s.nodes {
		if r.Operator == v1.In && len(r.Values) == 1 && (key == "" || !api.IsCloudLabel(r.Key)) {
			key, value = r.Key, r.Values[0]
		}
	}
	if index[key] == nil {
		index[key] = map[string][]segment{}
	}
	index[key][value] = append(index[key][value], s)
}

func (index segmentIndex) largest(node labeledNode) (largest int64, published bool) {
	for key, byValue := range index {
		value, _ := node.label(key)
		for _, s := range byValue[value] {
			if s.nodes.matches(node) {
				largest, published = max(largest, s.largest), true
			}
		}
	}
	return largest, published
}

func selectorTerm(selector *metav1.LabelSelector) nodeTerm {
	var term nodeTerm
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		term = append(term, v1.Requirement{Key: key, Operator: v1.In, Values: []string{selector.MatchLabels[key]}})
	}
	for _, e := range selector.MatchExpressions {
		term = append(term, v1.Requirement{Key: e.Key, Operator: v1.Operator(e.Operator), Values: e.Values})
	}
	return term
}

var opposites = map[v1.Operator]v1.Operator{v1.In: v1.NotIn, v1.NotIn: v1.In, v1.Exists: v1.DoesNotExist, v1.DoesNotExist: v1.Exists}

// negated returns terms of which one holds wherever a label selector's term does not.
func (t nodeTerm) negated() []nodeTerm {
	terms := make([]nodeTerm, len(t))
	for i, r := range t {
		r.Operator = opposites[r.Operator]
		terms[i] = nodeTerm{r}
	}
	return terms
}
