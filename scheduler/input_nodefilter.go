package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// nameField stands for a node's name among label keys. No label can be called this.
const nameField = "(" + metav1.ObjectNameField + ")"

// labeledNode is a node, real or planned, as selectors see it.
type labeledNode interface {
	label(key string) (value string, present bool)
}

// nodeFilter matches a node if all of its clauses do.
type nodeFilter []clause

// clause matches a node if one of its terms does. Without terms it matches none.
type clause struct {
	// source names the origin for messages, such as "node affinity".
	source string
	terms  []nodeTerm
}

// nodeTerm matches a node if all of its requirements do.
type nodeTerm []v1.Requirement

func (f nodeFilter) matches(node labeledNode) bool {
	for _, c := range f {
		if !c.matches(node) {
			return false
		}
	}
	return true
}

func (c clause) matches(node labeledNode) bool {
	return slices.ContainsFunc(c.terms, func(t nodeTerm) bool { return t.matches(node) })
}

func (t nodeTerm) matches(node labeledNode) bool {
	for _, r := range t {
		if !r.Allows(node.label(r.Key)) {
			return false
		}
	}
	return true
}

// contradicts reports whether it is plain from two filters alone that no node passes both.
func (f nodeFilter) contradicts(other nodeFilter) bool {
	return slices.ContainsFunc(f, func(c clause) bool { return slices.ContainsFunc(other, c.contradicts) })
}

func (c clause) contradicts(other clause) bool {
	for _, a := range c.terms {
		for _, b := range other.terms {
			if !a.rulesOut(b) && !b.rulesOut(a) {
				return false
			}
		}
	}
	return true
}

// rulesOut reports whether the term allows none of the values that the other lists for some label.
func (t nodeTerm) rulesOut(other nodeTerm) bool {
	for _, r := range t {
		for _, listed := range other {
			if listed.Operator == v1.In && api.CanonicalLabel(listed.Key) == api.CanonicalLabel(r.Key) &&
				!slices.ContainsFunc(listed.Values, func(value string) bool { return r.Allows(value, true) }) {
				return true
			}
		}
	}
	return false
}

// String is the same only for filters that match the same nodes.
func (f nodeFilter) String() string {
	var text strings.Builder
	for _, c := range f {
		text.WriteString("(" + c.String() + ")")
	}
	return text.String()
}

func (c clause) String() string {
	terms := make([]string, len(c.terms))
	for i, term := range c.terms {
		parts := make([]string, len(term))
		for j, r := range term {
			parts[j] = describe(r)
		}
		terms[i] = strings.Join(parts, " and ")
	}
	return strings.Join(terms, " or ")
}

func describe(r v1.Requirement) string {
	switch {
	case r.Operator == v1.In && len(r.Values) == 1:
		return r.Key + "=" + r.Values[0]
	case len(r.Values) == 0:
		return r.Key + " " + string(r.Operator)
	default:
		return fmt.Sprintf("%s %s [%s]", r.Key, r.Operator, strings.Join(r.Values, ", "))
	}
}

func requireLabel(source, key string, operator v1.Operator, values ...string) clause {
	return clause{source, []nodeTerm{{{Key: key, Operator: operator, Values: values}}}}
}

// requiredNodes compiles a pod's node selector and required node affinity.
func requiredNodes(selector map[string]string, affinity *corev1.NodeAffinity) nodeFilter {
	var filter nodeFilter
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		filter = append(filter, requireLabel("node selector", key, v1.In, selector[key]))
	}
	if affinity != nil && affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		filter = append(filter, compileTerms("node affinity", terms...))
	}
	return filter
}

// compileTerms leaves out empty and malformed terms, which match nothing.
func compileTerms(source string, terms ...corev1.NodeSelectorTerm) clause {
	compiled := clause{source: source}
	for _, term := range terms {
		_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
		if err != nil || len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue
		}
		var all nodeTerm
		for _, e := range term.MatchExpressions {
			all = append(all, v1.Requirement{Key: e.Key, Operator: v1.Operator(e.Operator), Values: e.Values})
		}
		for _, e := range term.MatchFields {
			all = append(all, v1.Requirement{Key: "(" + e.Key + ")", Operator: v1.Operator(e.Operator), Values: e.Values})
		}
		compiled.terms = append(compiled.terms, all)
	}
	return compiled
}
