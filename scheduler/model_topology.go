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
	scopes   []*scope
	sets     []*domainSet
	counters []*counter

	scopeByID   map[string]*scope
	setByID     map[string]*domainSet
	counterByID map[counterID]*counter
	// selecting finds the counters that count a pod, and repelling those that keep it away.
	selecting, repelling termIndex
	selected             map[*identity][]*counter
	carried              map[*Shape][]*counter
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
		selecting: newTermIndex(), repelling: newTermIndex(), families: map[string]map[string]bool{},
		scopeByID: map[string]*scope{}, setByID: map[string]*domainSet{}, counterByID: map[counterID]*counter{},
		selected: map[*identity][]*counter{}, carried: map[*Shape][]*counter{},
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
		axis: axis{key: t.key(key)}, index: len(t.counters), role: id.role, terms: terms,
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
			t.selecting.add(term, c)
		}
		counters[i] = c
	}
	return counters
}

// sharers counts the pods that use a claim, which ties them to one domain of the key.
func (t *topology) sharers(claim, key string) *counter {
	c, _ := t.counter(counterID{forAffinity, claim, key}, key)
	return c
}

func (t *topology) spread(shape *Shape, s *spread, hard bool) *counter {
	together := []*spread{s}
	if hard {
		together = shape.spreads
	}
	within := t.scope(shape, s, together)
	setID := fmt.Sprint(s.topologyKey, "|", within.index, "|", hard, "|", shape.placementID)
	c, isNew := t.counter(counterID{forSpread, s.id, setID}, s.topologyKey, s.podTerm)
	if !isNew {
		return c
	}
	c.scope = within
	if !s.selector.Empty() || s.hasController() {
		t.selecting.add(s.podTerm, c)
	}
	if !c.perNode {
		if t.setByID[setID] == nil {
			t.setByID[setID] = &domainSet{axis: c.axis, shape: shape, hard: hard, support: map[int32]int32{}}
			t.sets = append(t.sets, t.setByID[setID])
		}
		c.set = t.setByID[setID]
	}
	return c
}

// scope takes in the nodes that pass a constraint's policies and have the keys of all that go with it.
func (t *topology) scope(shape *Shape, s *spread, together []*spread) *scope {
	within := &scope{index: len(t.scopes), honorTaints: s.honorTaints}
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

// carry registers the anti-affinity with which pods of this shape keep others away.
func (t *topology) carry(shape *Shape) {
	if len(shape.antiAffinity) == 0 || t.carried[shape] != nil {
		return
	}
	var rules []antiAffinityRule
	for _, term := range shape.antiAffinity {
		if rule := t.antiAffinity(term, forSymmetry); !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	t.carried[shape] = appendCounters(nil, rules)
}

// selectors returns the counters that select a pod by its labels.
func (t *topology) selectors(pod *identity) []*counter {
	if !t.selecting.bits.mayShare(pod.bits) {
		return nil
	}
	found, ok := t.selected[pod]
	if !ok {
		found = slices.Clip(appendCounters(nil, t.matching(&t.selecting, pod)))
		t.selected[pod] = found
	}
	return found
}

// matching returns the counters whose terms match a pod, each with its counter for the pod's value, if any.
func (t *topology) matching(index *termIndex, pod *identity) (found []antiAffinityRule) {
	for _, c := range index.find(pod, t.namespaces) {
		found = append(found, antiAffinityRule{c, t.valueCounter(c, pod)})
	}
	return found
}

// marks returns every counter that counts a pod.
func (t *topology) marks(pod *identity, shape *Shape) []*counter {
	if len(shape.antiAffinity) == 0 {
		return t.selectors(pod)
	}
	return slices.Concat(t.selectors(pod), t.carried[shape])
}

// locate takes a node's labels, and a test of whether it passes the policies of the scope with that index.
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

// named returns a site's location with a hostname of its own. Serial numbers must differ.
func (t *topology) named(l location, serial int) location {
	if t.hostname != nil {
		l.domains = slices.Clone(l.domains)
		l.domains[t.hostname.index] = noDomain - 1 - int32(serial)
	}
	return l
}

// addNode adds a node's domains, or with -1 takes them away.
func (t *topology) addNode(l *location, delta int32) {
	for _, set := range t.sets {
		set.add(set.domain(l), delta)
	}
}

// addResidents counts the pods that are bound to a node.
func (t *topology) addResidents(node *Node, l *location) {
	for r := range node.residentsLike(t.selecting.bits) {
		count(t.selectors(r.identity), l, r.count, r.terminating)
	}
	for _, r := range node.repellersOf(t.pending) {
		count(t.carried[r.shape], l, r.count, r.terminating)
	}
}

func count(counters []*counter, l *location, delta int32, terminating bool) {
	for _, c := range counters {
		if !terminating || c.role != forSpread {
			c.add(c.domain(l), delta)
		}
	}
}
