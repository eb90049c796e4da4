package scheduler

import (
	"math"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// noDomain is the domain of a node that lacks the label.
const noDomain int32 = -1

// topologyKey numbers the values of one node label.
type topologyKey struct {
	name    string
	index   int
	domains map[unique.Handle[string]]int32
	values  []unique.Handle[string]
}

// domain takes the zero handle for a missing label.
func (k *topologyKey) domain(value unique.Handle[string]) int32 {
	if value == (unique.Handle[string]{}) {
		return noDomain
	}
	id, ok := k.domains[value]
	if !ok {
		id = int32(len(k.values))
		k.domains[value], k.values = id, append(k.values, value)
	}
	return id
}

// scope is the nodes that a spread constraint looks at.
type scope struct {
	index       int
	keys        []*topologyKey
	filter      nodeFilter
	honorTaints bool
	tolerations tolerations
}

func (s *scope) tolerates(taints []corev1.Taint) bool {
	return !s.honorTaints || s.tolerations.pass(taints, false)
}

// location is a node's domain for each key, and whether it is in each scope.
type location struct {
	domains []int32
	scopes  []bool
}

// axis is a key as seen through a scope. A nil scope takes in every node.
type axis struct {
	key   *topologyKey
	scope *scope
}

func (a axis) domain(l *location) int32 {
	if a.scope != nil && !l.scopes[a.scope.index] {
		return noDomain
	}
	return l.domains[a.key.index]
}

// domainSet is the domains among which a spread constraint finds its minimum.
type domainSet struct {
	axis
	// shape decides which pools' domains count before they have nodes.
	shape *Shape
	hard  bool
	// support counts a domain's nodes, and its being on offer as one more.
	support map[int32]int32
	// version changes whenever a domain comes or goes.
	version int
}

func (s *domainSet) add(domain, delta int32) {
	if domain == noDomain {
		return
	}
	before := len(s.support)
	bump(s.support, domain, delta)
	if len(s.support) != before {
		s.version++
	}
}

// bump keeps no zero in the map.
func bump[K comparable](counts map[K]int32, key K, delta int32) {
	if count := counts[key] + delta; count == 0 {
		delete(counts, key)
	} else {
		counts[key] = count
	}
}

type counterRole uint8

const (
	// forSpread counts the pods that a spread constraint selects, bar terminating ones.
	forSpread counterRole = iota
	// forAffinity counts the pods that match all of a pod's affinity terms.
	forAffinity
	// forAntiAffinity counts the pods that match a term.
	forAntiAffinity
	// forSymmetry counts the pods that carry an anti-affinity term.
	forSymmetry
)

// counter counts some pods in each domain.
type counter struct {
	axis
	index int
	role  counterRole
	terms []*podTerm
	// perNode is set where each planned node is a domain, and another empty one can always be had.
	perNode bool
	// preferred is set while only preferences read the counter.
	preferred bool
	counts    map[int32]int32
	// promised are pods that are not bound yet. They can block a pod, but never let one in.
	promised map[int32]int32

	// byValue is set if terms that differ in an excluded value of splitBy share the counter. For each such value
	// it counts the pods that have it, or for forSymmetry the pods that exclude it.
	byValue map[string]*counter
	splitBy podLabel
	// parent is the counter that has this one in byValue, and serial numbers those from 1.
	parent *counter
	serial int

	// set is nil unless the minimum of a spread has to be found.
	set *domainSet
	// least is held by atLeast domains. It is known while that is positive and the set has version.
	least, atLeast int32
	version        int
}

func (c *counter) add(domain, delta int32) {
	if domain == noDomain {
		return
	}
	if delta < 0 {
		c.atLeast = 0
	} else if c.atLeast > 0 && c.counts[domain] == c.least {
		c.atLeast--
	}
	bump(c.counts, domain, delta)
}

func (c *counter) promise(domain, delta int32) {
	if domain == noDomain {
		return
	}
	if c.promised == nil {
		c.promised = map[int32]int32{}
	}
	bump(c.promised, domain, delta)
}

// crowd is how many pods a domain has or is promised.
func (c *counter) crowd(domain int32) int32 { return c.counts[domain] + c.promised[domain] }

// minimum is the smallest count of a spread's domains.
func (c *counter) minimum(minDomains int32) int32 {
	if c.set == nil || len(c.set.support) < int(max(1, minDomains)) || len(c.counts) < len(c.set.support) {
		return 0
	}
	if c.atLeast > 0 && c.version == c.set.version {
		return c.least
	}
	c.least, c.version = math.MaxInt32, c.set.version
	for domain := range c.set.support {
		if count := c.counts[domain]; count < c.least {
			c.least, c.atLeast = count, 1
		} else if count == c.least {
			c.atLeast++
		}
	}
	return c.least
}

// sameDomains reports whether the counters cannot tell two locations apart.
func sameDomains(counters []*counter, a, b *location) bool {
	return !slices.ContainsFunc(counters, func(c *counter) bool { return c.domain(a) != c.domain(b) })
}
