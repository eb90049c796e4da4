package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler/internal/intern"
)

// topology holds the counters behind every spread and affinity rule. All rules are registered before
// any node is located or any pod counted.
type topology struct {
	// planning takes the hostname minimum as zero, where kube-scheduler looks at the nodes that exist.
	planning   bool
	namespaces map[string]labels.Set

	keys     []*topologyKey
	hostname *topologyKey
	scopes   []*spreadScope
	eligible []*eligibleDomains
	counters []*counter

	scopeByID    map[string]*spreadScope
	eligibleByID map[string]*eligibleDomains
	counterByID  map[counterID]*counter
	// bySelector finds the counters that count a pod, and byExistingAntiAffinity those whose pods keep it away.
	bySelector, byExistingAntiAffinity termIndex
	selected                           map[*podMeta][]*counter
	ownAntiAffinity                    map[*Shape][]*counter
	// families has the excluded values of each family of exclusions.
	families map[string]map[string]bool
	// pending has the labels of the pods to place. Anti-affinity that selects none of them need not be counted.
	pending labelBits
	// nodes is how many there are in the snapshot.
	nodes int
}

type counterID struct {
	role        counterRole
	terms, axis string
}

func newTopology(snapshot *Snapshot, planning bool) *topology {
	return &topology{
		planning: planning, namespaces: snapshot.Namespaces, nodes: len(snapshot.Nodes),
		bySelector: newTermIndex(), byExistingAntiAffinity: newTermIndex(), families: map[string]map[string]bool{},
		scopeByID: map[string]*spreadScope{}, eligibleByID: map[string]*eligibleDomains{}, counterByID: map[counterID]*counter{},
		selected: map[*podMeta][]*counter{}, ownAntiAffinity: map[*Shape][]*counter{},
	}
}

func (t *topology) key(name string) *topologyKey {
	if i := slices.IndexFunc(t.keys, func(k *topologyKey) bool { return k.name == name }); i >= 0 {
		return t.keys[i]
	}
	key := &topologyKey{name: name, index: len(t.keys), domains: map[unique.Handle[string]]int32{}}
	t.keys = append(t.keys, key)
	if name == corev1.LabelHostname {
		t.hostname, key.domains = key, make(map[unique.Handle[string]]int32, t.nodes)
	}
	return key
}

func (t *topology) hasKey(name string) bool {
	return slices.ContainsFunc(t.keys, func(k *topologyKey) bool { return api.CanonicalLabel(k.name) == name })
}

// counter returns the counter with this id, and whether it is new.
func (t *topology) counter(id counterID, key string, terms ...*podTerm) (*counter, bool) {
	if c, ok := t.counterByID[id]; ok {
		return c, false
	}
	c := &counter{
		scopedKey: scopedKey{key: t.key(key)}, index: len(t.counters), role: id.role, terms: terms,
		perNode: t.planning && key == corev1.LabelHostname, counts: map[int32]int32{},
	}
	t.counterByID[id], t.counters = c, append(t.counters, c)
	return c, true
}

// affinity returns one counter for each term. Each counts the pods that match all of them.
func (t *topology) affinity(terms ...*podTerm) []*counter {
	var ids strings.Builder
	for _, term := range terms {
		ids.WriteString(term.id + "&")
	}
	counters := make([]*counter, len(terms))
	for i, term := range terms {
		c, isNew := t.counter(counterID{forAffinity, ids.String(), term.topologyKey}, term.topologyKey, terms...)
		if isNew {
			t.bySelector.add(term, c)
		}
		counters[i] = c
	}
	return counters
}

// claimCounter counts the pods that use a claim or belong to a gang, which ties them to one domain of the key.
func (t *topology) claimCounter(claim, key string) *counter {
	c, _ := t.counter(counterID{forAffinity, claim, key}, key)
	c.claim = claim
	return c
}

func (t *topology) spread(shape *Shape, s *spread, hard bool) *counter {
	together := []*spread{s}
	if hard {
		together = shape.spreads
	}
	within := t.scope(shape, s, together)
	eligibleID := fmt.Sprint(s.topologyKey, "|", within.index, "|", hard, "|", shape.placementID)
	c, isNew := t.counter(counterID{forSpread, s.id, eligibleID}, s.topologyKey, s.podTerm)
	if !isNew {
		return c
	}
	c.scope = within
	if !s.selector.Empty() || s.hasController() {
		t.bySelector.add(s.podTerm, c)
	}
	if !c.perNode {
		if t.eligibleByID[eligibleID] == nil {
			t.eligibleByID[eligibleID] = &eligibleDomains{scopedKey: c.scopedKey, shape: shape, hard: hard, nodeCounts: map[int32]int32{}}
			t.eligible = append(t.eligible, t.eligibleByID[eligibleID])
		}
		c.eligible = t.eligibleByID[eligibleID]
	}
	return c
}

// scope returns the nodes that pass a constraint's inclusion policies and have the topology keys of all constraints in
// together.
func (t *topology) scope(shape *Shape, s *spread, together []*spread) *spreadScope {
	within := &spreadScope{index: len(t.scopes), honorTaints: s.honorTaints}
	if s.honorAffinity {
		within.filter = shape.nodes
	}
	id := intern.Key(nil).Strings(within.filter.String())
	if s.honorTaints {
		within.tolerations = shape.tolerations
		id = id.Strings(fmt.Sprint([]corev1.Toleration(shape.tolerations)))
	}
	for _, other := range together {
		within.keys = append(within.keys, t.key(other.topologyKey))
		id = id.Strings(other.topologyKey)
	}
	if known, ok := t.scopeByID[string(id)]; ok {
		return known
	}
	t.scopeByID[string(id)], t.scopes = within, append(t.scopes, within)
	return within
}

// registerAntiAffinity registers the anti-affinity with which pods of this shape keep others away.
func (t *topology) registerAntiAffinity(shape *Shape) {
	if len(shape.antiAffinity) == 0 || t.ownAntiAffinity[shape] != nil {
		return
	}
	var rules []antiAffinityRule
	for _, term := range shape.antiAffinity {
		if rule := t.antiAffinity(term, forExistingAntiAffinity); !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	t.ownAntiAffinity[shape] = appendCounters(nil, rules)
}

// countersSelecting returns the counters that select a pod by its labels.
func (t *topology) countersSelecting(pod *podMeta) []*counter {
	if !t.bySelector.bits.mayShare(pod.bits) {
		return nil
	}
	found, ok := t.selected[pod]
	if !ok {
		found = slices.Clip(appendCounters(nil, t.matching(&t.bySelector, pod)))
		t.selected[pod] = found
	}
	return found
}

// matching returns the counters whose terms match a pod, each with its counter for the pod's value, if any.
func (t *topology) matching(index *termIndex, pod *podMeta) (found []antiAffinityRule) {
	for _, c := range index.find(pod, t.namespaces) {
		found = append(found, antiAffinityRule{c, t.valueCounter(c, pod)})
	}
	return found
}

// countedBy returns every counter that counts a pod.
func (t *topology) countedBy(pod *podMeta, shape *Shape) []*counter {
	if len(shape.antiAffinity) == 0 {
		return t.countersSelecting(pod)
	}
	return slices.Concat(t.countersSelecting(pod), t.ownAntiAffinity[shape])
}

// locate returns a node's location. passes reports whether it meets the inclusion policies of the scope with that index.
func (t *topology) locate(label func(key string) unique.Handle[string], passes func(scope int) bool) location {
	l := location{make([]int32, len(t.keys)), make([]bool, len(t.scopes))}
	for i, key := range t.keys {
		l.domains[i] = key.domain(label(key.name))
	}
	for i, s := range t.scopes {
		l.scopes[i] = passes(i) && !slices.ContainsFunc(s.keys, func(k *topologyKey) bool { return l.domains[k.index] == noDomain })
	}
	return l
}

// withHostname returns a copy of a location with a new hostname domain. Each node needs a different serial number.
func (t *topology) withHostname(l location, serial int) location {
	if t.hostname != nil {
		l.domains = slices.Clone(l.domains)
		l.domains[t.hostname.index] = noDomain - 1 - int32(serial)
	}
	return l
}

// addNode adds a node's domains, or with -1 takes them away.
func (t *topology) addNode(l *location, delta int32) {
	for _, eligible := range t.eligible {
		eligible.add(eligible.domain(l), delta)
	}
}

// countBoundPods counts the pods that are bound to a node.
func (t *topology) countBoundPods(node *Node, l *location) {
	for pods := range node.boundMatching(t.bySelector.bits) {
		addToCounters(t.countersSelecting(pods.meta), l, pods.count, pods.terminating)
	}
	for _, pods := range node.antiAffinityAgainst(t.pending) {
		addToCounters(t.ownAntiAffinity[pods.shape], l, pods.count, pods.terminating)
	}
}

func addToCounters(counters []*counter, l *location, delta int32, terminating bool) {
	for _, c := range counters {
		if !terminating || c.role != forSpread {
			c.add(c.domain(l), delta)
		}
	}
}
