package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

const (
	// maxVariants is the most combinations of custom labels that are tried for one pool.
	maxVariants = 256
	// newNodeName stands for a new node's name, which no selector can know.
	newNodeName = "(new node)"
	// anyValue is given to a custom label that must exist and whose value nobody names.
	anyValue = "default"
)

// labelVariant is a pool with one value chosen for each custom label, which is one that its requirements leave open.
type labelVariant struct {
	*poolCatalog
	index  int
	labels map[string]string
	groups []*offerGroup
	// groupOf is indexed by offer.
	groupOf []*offerGroup
	// launchable are the offers that can be had with these labels.
	launchable bitset.Set
}

// fixedLabel returns a label that is the same whatever the machine.
func (lv *labelVariant) fixedLabel(key string) (string, bool) {
	switch key {
	case nameField, corev1.LabelHostname:
		return newNodeName, true
	case api.LabelRegistered, api.LabelInitialized:
		return "true", true
	case api.LabelEC2NodeClass:
		return lv.Spec.FixedLabel(key)
	}
	value, ok := lv.labels[key]
	if !ok {
		value, ok = lv.labels[api.CanonicalLabel(key)]
	}
	return value, ok
}

// matching returns the offers whose nodes would pass the filter.
func (lv *labelVariant) matching(filter nodeFilter) bitset.Set {
	all := bitset.Full(len(lv.offers))
	for _, c := range filter {
		some := bitset.New(len(lv.offers))
		for _, term := range c.terms {
			some.AddAll(lv.matchingTerm(term))
		}
		all.Intersect(some)
	}
	return all
}

func (lv *labelVariant) matchingTerm(term nodeTerm) bitset.Set {
	set := bitset.Full(len(lv.offers))
	for _, r := range term {
		if value, fixed := lv.fixedLabel(r.Key); !fixed {
			set.Intersect(lv.match(r))
		} else if !r.Allows(value, true) {
			clear(set)
		}
	}
	return set
}

// mayOffer reports whether the catalog has a node that passes the filter, before it has variants.
func (cat *poolCatalog) mayOffer(filter nodeFilter) bool {
	return slices.ContainsFunc(cat.labelSets([]nodeFilter{filter}, func(string) bool { return false }), func(labels map[string]string) bool {
		return (&labelVariant{poolCatalog: cat, labels: labels}).matching(filter).Count() > 0
	})
}

// labelValue is a custom label's value, or its absence.
type labelValue struct {
	value   string
	present bool
}

// labelSets returns the label sets worth telling apart, given what pods ask for. The first is what a
// node gets when no pod cares.
func (cat *poolCatalog) labelSets(filters []nodeFilter, isTopologyKey func(string) bool) []map[string]string {
	keys := slices.Collect(maps.Keys(cat.custom))
	for key := range cat.launchLabels {
		// A launch asks for none that nobody names.
		if cat.custom[key] == nil && (cat.Spec.Labels[key] != "" || isTopologyKey(key) || len(requirementsOn(filters, key)) > 0) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	candidates, combinations := map[string][]labelValue{}, 1
	for _, key := range keys {
		candidates[key] = cat.labelValues(key, requirementsOn(filters, key), isTopologyKey(key))
		combinations = min(combinations*len(candidates[key]), maxVariants+1)
	}
	if combinations > maxVariants {
		return cat.requestedLabelSets(filters, candidates, isTopologyKey)
	}
	all := []map[string]string{cat.Spec.Labels}
	for _, key := range keys {
		all = withEachValue(all, key, candidates[key])
	}
	return all
}

func withEachValue(sets []map[string]string, key string, values []labelValue) []map[string]string {
	var varied []map[string]string
	for _, set := range sets {
		for _, v := range values {
			labels := map[string]string{}
			maps.Copy(labels, set)
			if v.present {
				labels[key] = v.value
			}
			varied = append(varied, labels)
		}
	}
	return varied
}

// requestedLabelSets makes label sets for each term that a pod names, in place of every combination.
func (cat *poolCatalog) requestedLabelSets(filters []nodeFilter, candidates map[string][]labelValue, isTopologyKey func(string) bool) []map[string]string {
	var all []map[string]string
	seen := map[string]bool{}
	for _, term := range requestedTerms(filters) {
		sets := []map[string]string{cat.Spec.Labels}
		for _, key := range slices.Sorted(maps.Keys(candidates)) {
			values := slices.DeleteFunc(slices.Clone(candidates[key]), func(v labelValue) bool {
				return slices.ContainsFunc(term, func(r v1.Requirement) bool { return r.Key == key && !r.Allows(v.value, v.present) })
			})
			if !isTopologyKey(key) {
				values = values[:min(1, len(values))]
			}
			sets = withEachValue(sets, key, values)
		}
		for _, labels := range sets {
			if id := fmt.Sprint(labels); !seen[id] {
				seen[id], all = true, append(all, labels)
			}
		}
	}
	return all
}

// requestedTerms returns each term of each filter, joined with that filter's single-term clauses.
func requestedTerms(filters []nodeFilter) []nodeTerm {
	terms := []nodeTerm{nil}
	for _, filter := range filters {
		var certain nodeTerm
		for _, c := range filter {
			if len(c.terms) == 1 {
				certain = append(certain, c.terms[0]...)
			}
		}
		for _, c := range filter {
			for _, term := range c.terms {
				terms = append(terms, slices.Concat(certain, term))
			}
		}
	}
	return terms
}

func requirementsOn(filters []nodeFilter, key string) []v1.Requirement {
	found := map[string]v1.Requirement{}
	for _, filter := range filters {
		for _, c := range filter {
			for _, r := range slices.Concat(c.terms...) {
				if r.Key == key {
					found[describe(r)] = r
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b v1.Requirement) int { return cmp.Compare(describe(a), describe(b)) })
}

// labelValues lists the values worth trying for a custom label. Of values that meet the same pod requirements it keeps
// one, except that each listed value of a topology key is kept as a domain.
func (cat *poolCatalog) labelValues(key string, asked []v1.Requirement, topologyKey bool) []labelValue {
	own := cat.custom[key]
	values := []labelValue{{}}
	for _, r := range own {
		values = append(values, namedValues(r)...)
	}
	listed := len(values)
	values = append(values, labelValue{anyValue, true})
	for _, r := range asked {
		values = append(values, namedValues(r)...)
	}
	if value, fixed := cat.Spec.FixedLabel(key); fixed {
		values = []labelValue{{value, true}}
	}
	if cat.launchLabels[key] != nil {
		values = cat.launchValues(key, asked)
		listed = len(values)
	}
	var kept []labelValue
	seen := map[string]bool{}
	for i, v := range values {
		if slices.ContainsFunc(own, func(r v1.Requirement) bool { return !r.Allows(v.value, v.present) }) {
			continue
		}
		var answers []byte
		for _, r := range asked {
			answers = strconv.AppendBool(answers, r.Allows(v.value, v.present))
		}
		if seen[string(answers)] && (!topologyKey || i >= listed || slices.Contains(kept, v)) {
			continue
		}
		seen[string(answers)], kept = true, append(kept, v)
	}
	return kept
}

// namedValues returns the values that a requirement lists, or the nearest one within its bound.
func namedValues(r v1.Requirement) []labelValue {
	var values []labelValue
	for _, value := range r.Values {
		if bound, err := strconv.ParseInt(value, 10, 64); err == nil && r.Operator == v1.Gt {
			value = strconv.FormatInt(bound+1, 10)
		} else if err == nil && r.Operator == v1.Lt {
			value = strconv.FormatInt(max(0, bound-1), 10)
		}
		values = append(values, labelValue{value, true})
	}
	return values
}
