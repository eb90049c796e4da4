package scheduler

import (
	"math/bits"
	"slices"

	"joiner.dev/joiner/scheduler/pack"
)

// tokenizer turns the rules that hold within one node into the packer's. A counter's token is its index.
type tokenizer struct {
	// read are the counters that some batch's rules look at.
	read map[*counter]bool
	// others are numbered downwards from -1.
	others map[tokenID]int
}

// tokenID is a host port, or one binary digit of the serial number of a value in a counter's byValue.
type tokenID struct {
	port         hostPort
	counter      *counter
	place, digit int
}

func newTokenizer(batches []*podBatch) *tokenizer {
	t := &tokenizer{map[*counter]bool{}, map[tokenID]int{}}
	for _, batch := range batches {
		for _, rule := range batch.class.antiAffinity {
			t.read[rule.counter] = needsTokens(rule)
		}
		for _, s := range batch.class.spreads {
			t.read[s.counter] = s.perNode
		}
	}
	return t
}

// needsTokens is false for the reverse of a rule with an exclusion. The packer's rules hold in any order of pods, so
// the rule itself is enough.
func needsTokens(rule antiAffinityRule) bool {
	return rule.perNode && (rule.byValue == nil || rule.role != forExistingAntiAffinity)
}

func (t *tokenizer) rules(batch *podBatch) []pack.Rule {
	var rules []pack.Rule
	find := func(token int) int {
		return slices.IndexFunc(rules, func(r pack.Rule) bool { return r.Token == token })
	}
	add := func(token, adds, most int) {
		if i := find(token); i >= 0 {
			rules[i].Max = min(rules[i].Max, most)
		} else {
			rules = append(rules, pack.Rule{Token: token, Adds: adds, Max: most})
		}
	}
	class := batch.class
	for _, c := range class.countedBy {
		if t.read[c] {
			for _, token := range t.added(c, class) {
				add(token, 1, pack.Unbounded)
			}
		}
	}
	for _, rule := range class.antiAffinity {
		if !needsTokens(rule) {
			continue
		}
		for _, token := range t.forbidden(rule) {
			own := 0
			if i := find(token); i >= 0 {
				own = rules[i].Adds
			}
			add(token, 0, own)
		}
	}
	for _, s := range class.spreads {
		if s.perNode {
			add(s.index, 0, int(s.maxSkew-s.podsIn(s.domain(&batch.groups[0].placeholder.location))))
		}
	}
	for _, port := range class.shape.ports {
		// A port on one address also counts against the pods that want it on all of them.
		add(t.token(tokenID{port: port}), 1, 1)
		port.IP = anyIP
		add(t.token(tokenID{port: port}), 1, pack.Unbounded)
	}
	return rules
}

// added returns the tokens that a counted pod adds to its node. A value that no term excludes has the number 0.
func (t *tokenizer) added(c *counter, class *podClass) []int {
	if i := slices.IndexFunc(class.countedBy, func(other *counter) bool { return other.parent == c }); i >= 0 {
		return t.digits(c, class.countedBy[i].serial)
	}
	return t.digits(c, 0)
}

// forbidden returns the tokens that a rule allows no other pod to add. Any other value's number differs from the
// excluded one's in some digit, so n tenants need about log n tokens each.
func (t *tokenizer) forbidden(rule antiAffinityRule) []int {
	if rule.except == nil {
		return []int{rule.index}
	}
	return t.digits(rule.counter, ^rule.except.serial)
}

// digits returns a token for each binary digit of a value's number, or the counter's own if it has no values.
func (t *tokenizer) digits(c *counter, number int) []int {
	if c.byValue == nil {
		return []int{c.index}
	}
	tokens := make([]int, bits.Len(uint(len(c.byValue))))
	for place := range tokens {
		tokens[place] = t.token(tokenID{counter: c, place: place, digit: number >> place & 1})
	}
	return tokens
}

func (t *tokenizer) token(id tokenID) int {
	if t.others[id] == 0 {
		t.others[id] = -1 - len(t.others)
	}
	return t.others[id]
}
