package scheduler

import (
	"math"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// noDomain is the domain of a node that lacks the label.
const noDomain int32 = -1

// topologyKey gives each value of one node label a domain number.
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

// spreadScope is the nodes that a spread constraint includes, by its nodeAffinityPolicy and nodeTaintsPolicy.
type spreadScope struct {
	index       int
	keys        []*topologyKey
	filter      nodeFilter
	honorTaints bool
	tolerations tolerations
}

func (s *spreadScope) tolerates(taints []corev1.Taint) bool {
	return !s.honorTaints || s.tolerations.pass(taints, false)
}

// location is a node's domain for each topology key, and whether it is in each spreadScope.
type location struct {
	domains []int32
	scopes  []bool
}

// scopedKey is a topology key under which only the nodes of a scope have a domain. A nil scope includes every node.
type scopedKey struct {
	key   *topologyKey
	scope *spreadScope
}

func (a scopedKey) domain(l *location) int32 {
	if a.scope != nil && !l.scopes[a.scope.index] {
		return noDomain
	}
	return l.domains[a.key.index]
}

// eligibleDomains is the domains among which a spread constraint finds its minimum.
type eligibleDomains struct {
	scopedKey
	// shape is that of the constraint's pods. The domains of the pools that they can use count even without nodes.
	shape *Shape
	hard  bool
	// nodeCounts has the number of nodes in each domain. It is higher where a pool offers the domain.
	nodeCounts map[int32]int32
	// version changes whenever a domain comes or goes.
	version int
}

func (s *eligibleDomains) add(domain, delta int32) {
	if domain == noDomain {
		return
	}
	before := len(s.nodeCounts)
	addCount(s.nodeCounts, domain, delta)
	if len(s.nodeCounts) != before {
		s.version++
	}
}

// addCount adds to a count, and deletes it if that makes it zero.
func addCount[K comparable](counts map[K]int32, key K, delta int32) {
	if count := counts[key] + delta; count == 0 {
		delete(counts, key)
	} else {
		counts[key] = count
	}
}

type counterRole uint8

const (
	// forSpread counts the pods that a spread constraint selects, except terminating ones.
	forSpread counterRole = iota
	// forAffinity counts the pods that match all of a pod's affinity terms.
	forAffinity
	// forAntiAffinity counts the pods that an anti-affinity term selects.
	forAntiAffinity
	// forExistingAntiAffinity counts the pods that have an anti-affinity term, which keeps the pods that it selects away.
	forExistingAntiAffinity
)

// counter counts the pods of one spread constraint or affinity term in each topology domain.
type counter struct {
	scopedKey
	index int
	role  counterRole
	terms []*podTerm
	// claim is what the pods share, for a counter without terms.
	claim string
	// perNode is set for the hostname key while planning. Each new node is then a new, empty domain.
	perNode bool
	// preferred is set while only preferences read the counter.
	preferred bool
	counts    map[int32]int32
	// expected counts pods that are not bound yet, such as nominated ones. They can block a pod, but satisfy no affinity.
	expected map[int32]int32

	// byValue is set if terms that differ in an excluded value of splitBy share the counter. For each such value it counts
	// the pods that have it, or with forExistingAntiAffinity the pods whose term excludes it.
	byValue map[string]*counter
	splitBy podLabel
	// parent is the counter that has this one in byValue, and serial numbers those from 1.
	parent *counter
	serial int

	// eligible is nil unless the minimum of a spread has to be found.
	eligible *eligibleDomains
	// minCount caches the minimum, and domainsAtMin is how many domains have it. The cache is valid while that is positive
	// and version equals eligible's.
	minCount, domainsAtMin int32
	version                int
}

func (c *counter) add(domain, delta int32) {
	if domain == noDomain {
		return
	}
	if delta < 0 {
		c.domainsAtMin = 0
	} else if c.domainsAtMin > 0 && c.counts[domain] == c.minCount {
		c.domainsAtMin--
	}
	addCount(c.counts, domain, delta)
}

func (c *counter) addExpected(domain, delta int32) {
	if domain == noDomain {
		return
	}
	if c.expected == nil {
		c.expected = map[int32]int32{}
	}
	addCount(c.expected, domain, delta)
}

// podsIn counts a domain's pods, the expected ones included.
func (c *counter) podsIn(domain int32) int32 { return c.counts[domain] + c.expected[domain] }

// minimum is the smallest count of a spread's domains.
func (c *counter) minimum(minDomains int32) int32 {
	if c.eligible == nil || len(c.eligible.nodeCounts) < int(max(1, minDomains)) || len(c.counts) < len(c.eligible.nodeCounts) {
		return 0
	}
	if c.domainsAtMin > 0 && c.version == c.eligible.version {
		return c.minCount
	}
	c.minCount, c.version = math.MaxInt32, c.eligible.version
	for domain := range c.eligible.nodeCounts {
		if count := c.counts[domain]; count < c.minCount {
			c.minCount, c.domainsAtMin = count, 1
		} else if count == c.minCount {
			c.domainsAtMin++
		}
	}
	return c.minCount
}

// sameDomains reports whether two locations are in the same domain for each of the counters.
func sameDomains(counters []*counter, a, b *location) bool {
	return !slices.ContainsFunc(counters, func(c *counter) bool { return c.domain(a) != c.domain(b) })
}
