package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// obstacle narrows a market's offers by one constraint after another, and names the one that leaves none.
func (e *engine) obstacle(m *market, k *kind) (Code, string) {
	if reason := m.closed(); reason != "" {
		return NoPool, "it " + reason
	}
	if taint, blocked := k.shape.tolerations.blocker(m.Spec.Taints, false); blocked {
		return Untolerated, fmt.Sprintf("the pod does not tolerate the taint %s; add a toleration", taint.ToString())
	}
	if len(m.offers) == 0 && m.Paused != "" {
		return Paused, "it launches nothing for now: " + m.Paused
	}
	if len(m.offers) == 0 || len(m.templates) == 0 {
		return NoMatch, m.unsatisfiable()
	}
	left := m.reachable(k.reach)
	if len(left) == 0 {
		return NoMatch, m.mismatch(k.reach.filter)
	}
	if first := left[0]; !narrow(&left, bySite(func(s *site) bool { return e.daemonConflict(s, k) == "" })) {
		return DaemonConflict, e.daemonConflict(first.site, k)
	}
	if !narrow(&left, func(o opening) bool { return o.holdsOne(o.offer, k) }) {
		return TooLarge, cmp.Or(tooLargeAsReported(left, k), tooLarge(left, k))
	}
	if first := left[0]; !narrow(&left, bySite(func(s *site) bool { return e.brokenRule(s, k) == "" })) {
		return Topology, e.brokenRule(first.site, k)
	}
	return e.launchObstacle(m, left)
}

// reachable lists the offers that a reach allows, site by site. The result is good until the next call.
func (m *market) reachable(r *reach) []opening {
	m.scratch = m.scratch[:0]
	for _, t := range m.templates {
		for _, s := range t.sites {
			if !r.offers[t.index].Overlaps(s.members) {
				continue
			}
			for _, o := range s.stock {
				if r.allows(t, o) {
					m.scratch = append(m.scratch, opening{s, o})
				}
			}
		}
	}
	return m.scratch
}

// launchObstacle says why none of the offers that would take a pod can be bought.
func (e *engine) launchObstacle(m *market, left []opening) (Code, string) {
	strict := len(m.minValues) > 0 && !e.options.BestEffortMinValues
	if problem := m.tooFewChoices(left); strict && problem != "" {
		return TooFewChoices, problem
	}
	if m.Paused != "" {
		return Paused, "it launches nothing for now: " + m.Paused
	}
	if !narrow(&left, func(o opening) bool { return e.inStock(o.offer) }) {
		return OutOfStock, stockOut(left)
	}
	cheapest := slices.MinFunc(left, func(a, b opening) int { return a.offer.index - b.offer.index }).offer
	most, v := charge{}.with(cheapest), newVariety(m)
	v.add(cheapest)
	for i := 0; strict && i < len(left) && !v.met(); i++ {
		if v.add(left[i].offer) {
			most = most.with(left[i].offer)
		}
	}
	if limit, over := e.overruns(m, &charge{}, &most); over {
		return LimitReached, limit.String()
	}
	if strict {
		return TooFewChoices, cmp.Or(m.tooFewChoices(left), "its topology rules leave fewer choices than minValues asks for; lower it")
	}
	return Topology, "its topology rules could not be met together with those of the other pending pods"
}

// narrow keeps the openings that pass, unless none does.
func narrow(left *[]opening, passes func(opening) bool) bool {
	if !slices.ContainsFunc(*left, passes) {
		return false
	}
	*left = slices.DeleteFunc(*left, func(o opening) bool { return !passes(o) })
	return true
}

// bySite asks once for each run of openings in one site.
func bySite(passes func(*site) bool) func(opening) bool {
	var last *site
	var passed bool
	return func(o opening) bool {
		if o.site != last {
			last, passed = o.site, passes(o.site)
		}
		return passed
	}
}

// mismatch names the first clause that leaves no offer, and what there is instead.
func (m *market) mismatch(filter nodeFilter) string {
	offered := func(f nodeFilter) bool {
		return slices.ContainsFunc(m.templates, func(t *template) bool { return t.matching(f).Count() > 0 })
	}
	i := 0
	for i < len(filter)-1 && offered(filter[:i+1]) {
		i++
	}
	c := filter[i]
	switch {
	case len(c.terms) == 0:
		return fmt.Sprintf("the pod's %s has no valid term, so it matches no node; correct it", c.source)
	case offered(nodeFilter{c}):
		return fmt.Sprintf("no allowed machine meets the pod's %s (%s) together with %s; drop one", c.source, c, filter[:i])
	}
	need := fmt.Sprintf("the pod's %s needs %s", c.source, c)
	for _, r := range c.terms[0] {
		if offered(nodeFilter{{terms: []nodeTerm{{r}}}}) {
			continue
		}
		values := m.valuesOf(r.Key)
		switch {
		case r.Key == nameField || r.Key == corev1.LabelHostname:
			return need + ", which no new node can be"
		case len(values) == 0:
			return fmt.Sprintf("%s, and its nodes have no label %s; correct the key or add the label", need, r.Key)
		default:
			return fmt.Sprintf("%s, and it offers only %s; change the pod or the requirements", need, showList(values))
		}
	}
	return need + ", which no allowed machine meets; change the pod or the requirements"
}

func (m *market) valuesOf(key string) []string {
	values := slices.Clone(m.column(api.CanonicalLabel(key)).values)
	if m.custom[key] != nil {
		for _, v := range m.candidates(key, nil, true) {
			if v.present {
				values = append(values, v.value)
			}
		}
	} else if value, ok := m.Spec.FixedLabel(key); ok {
		values = append(values, value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func (e *engine) daemonConflict(s *site, k *kind) string {
	for _, d := range s.daemons {
		if port, taken := clash(k.shape.ports, d.pod.Shape.ports); taken {
			return fmt.Sprintf("the DaemonSet %s holds host port %d/%s on every node; use another port", d.key(), port.Port, port.Protocol)
		}
		marks := e.topology.marks(d.pod.identity, d.pod.Shape)
		for _, rule := range k.avoids {
			if rule.brokenBy(marks) && rule.domain(&s.location) != noDomain {
				return fmt.Sprintf("anti-affinity keeps the pod from the DaemonSet %s, which runs on every node; narrow its selector", d.key())
			}
		}
	}
	return ""
}

// tooLargeAsReported names the nodes' report that rules out a type whose listed size would hold the
// pod. It returns "" if there is no such type.
func tooLargeAsReported(left []opening, k *kind) string {
	for _, o := range left {
		m := o.offer.machine
		if m.Correction == nil || m.allocatable.holds(&o.overhead, &k.shape.requests) {
			continue
		}
		if listed := toAmounts(m.Correction.Listed, maxRoom); !listed.holds(&o.overhead, &k.shape.requests) {
			continue
		}
		report, nodes := m.Correction.Cause, "one node"
		if report.Confirmed {
			nodes = "two nodes"
		}
		var figures []string
		for _, name := range slices.Sorted(maps.Keys(report.Allocatable)) {
			figures = append(figures, showAmount(name, toValue(name, report.Allocatable[name], maxRoom))+" "+resourceName(name))
		}
		return fmt.Sprintf("%s would hold the pod as listed, but %s of %s reported %s; allow larger types, or wait for the next try at %s",
			m.Name, nodes, report.InstanceType, strings.Join(figures, " and "), api.EncodeTime(report.Until))
	}
	return ""
}

func tooLarge(left []opening, k *kind) string {
	var needs []string
	for name, need := range k.shape.requests.all {
		room := func(o opening) int64 { return max(0, o.offer.machine.allocatable.get(name)-o.overhead.get(name)) }
		best := slices.MaxFunc(left, func(a, b opening) int { return cmp.Compare(room(a), room(b)) })
		wanted := showAmount(name, need) + " " + resourceName(name)
		switch {
		case best.offer.machine.allocatable.get(name) == 0:
			return fmt.Sprintf("needs %s; no allowed type has any, so allow one that does", wanted)
		case room(best) < need:
			return fmt.Sprintf("needs %s; the largest allowed type, %s, has %s free; ask for less or allow larger types",
				wanted, best.offer.machine.Name, showAmount(name, room(best)))
		case name != corev1.ResourcePods:
			needs = append(needs, wanted)
		}
	}
	for _, o := range left {
		if m := o.offer.machine; m.allocatable.holds(&o.overhead, &k.shape.requests) {
			driver := k.tooManyVolumes(m)
			if driver == "" {
				return "no allowed type has room for the pod and its DaemonSets; allow larger types"
			}
			return fmt.Sprintf("needs %d volumes of %s; %s attaches %d, and no allowed type enough", k.volumesOf(driver), driver, m.Name, m.VolumeLimits[driver])
		}
	}
	return fmt.Sprintf("needs %s; no allowed type has all of that at once, so ask for less or allow more types", strings.Join(needs, " and "))
}

// brokenRule says which topology rule keeps the kind from a new node in the site, if any.
func (e *engine) brokenRule(s *site, k *kind) string {
	defer e.undo(e.checkpoint())
	l := &e.open(s).location
	if rule := k.repeller(l); rule != nil {
		return rule.explain()
	}
	if rule := cmp.Or(k.skewed(l, false), k.skewed(l, true)); rule != nil {
		return rule.explain(l)
	}
	switch c := k.lonely(l); {
	case c == nil:
		return ""
	case c.domain(l) == noDomain:
		return fmt.Sprintf("the pod's affinity needs the label %s, which its nodes lack; add the label", c.key.name)
	case len(c.terms) == 0 && c.perNode:
		return "the pod shares a ReadWriteOnce volume with pods on a node that cannot take it too; make room there, or use ReadWriteMany"
	case len(c.counts) == 0:
		return fmt.Sprintf("the pod's affinity needs %s, and none is running or planned", c.selects())
	default:
		return fmt.Sprintf("the pod's affinity needs the same %s as %s, where no node can be added for it", c.key.name, c.selects())
	}
}

func (c *counter) selects() string {
	if len(c.terms) == 0 {
		return "the pods that share its volume claim"
	}
	return "pods with " + cmp.Or(c.terms[0].selector.String(), "any labels")
}

func (s *spreadRule) explain(l *location) string {
	if s.domain(l) == noDomain {
		missing := s.key
		for _, key := range s.scope.keys {
			if l.domains[key.index] == noDomain {
				missing = key
			}
		}
		return fmt.Sprintf("the pod spreads over the label %s, which its nodes lack; add the label", missing.name)
	}
	broken := fmt.Sprintf("the pod's spread over %s would pass maxSkew %d", s.key.name, s.maxSkew)
	if s.set == nil {
		return broken
	}
	if len(s.set.support) < int(s.minDomains) {
		return fmt.Sprintf("%s, because minDomains is %d and there are %d; lower it or offer more", broken, s.minDomains, len(s.set.support))
	}
	var behind []string
	for domain := range s.set.support {
		if s.counts[domain] == s.minimum(s.minDomains) {
			behind = append(behind, s.key.values[domain].Value())
		}
	}
	slices.Sort(behind)
	return fmt.Sprintf("%s until %s gets a pod, where it can add no node for this one; offer that domain or raise maxSkew", broken, showList(behind))
}

func stockOut(left []opening) string {
	o := left[0].offer
	what := fmt.Sprintf("%s (%s) in %s", o.machine.Name, o.CapacityType, o.Zone)
	if len(left) > 1 {
		what = fmt.Sprintf("all %d offerings that would do, such as %s", len(left), what)
	}
	switch {
	case o.outage == nil:
		return "the reservation is used up for " + what + "; allow other capacity types"
	case o.outage.Kind == cloud.Quota:
		return "a cloud quota is reached for " + what + "; raise the quota or allow other capacity types"
	default:
		return "the cloud is out of stock for " + what + "; wait, or allow more types or zones"
	}
}
