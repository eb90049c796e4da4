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

// whyNoNode narrows a catalog's offers by one constraint after another, and names the one that leaves none.
func (e *engine) whyNoNode(catalog *poolCatalog, class *podClass) (Code, string) {
	if reason := catalog.whyClosed(); reason != "" {
		return NoPool, "it " + reason
	}
	if taint, blocked := class.shape.tolerations.blocker(catalog.Spec.Taints, false); blocked {
		return Untolerated, fmt.Sprintf("the pod does not tolerate the taint %s; add a toleration", taint.ToString())
	}
	if len(catalog.offers) == 0 && catalog.Paused != "" {
		return Paused, "it launches nothing for now: " + catalog.Paused
	}
	if len(catalog.offers) == 0 || len(catalog.variants) == 0 {
		return NoMatch, catalog.unsatisfiable()
	}
	left := catalog.allowedPurchases(class.constraint)
	if len(left) == 0 && len(class.devices) > 0 {
		if reason := e.lacksDevices(catalog, class); reason != "" {
			return DeviceUnavailable, reason
		}
	}
	if len(left) == 0 {
		return NoMatch, catalog.mismatch(class.constraint.filter)
	}
	if first := left[0]; !keepIfAny(&left, byGroup(func(group *offerGroup) bool { return e.daemonConflict(group, class) == "" })) {
		return DaemonConflict, e.daemonConflict(first.offerGroup, class)
	}
	if !keepIfAny(&left, func(candidate purchase) bool { return candidate.fitsOnePod(candidate.offer, class) }) {
		return TooLarge, cmp.Or(tooLargeAsReported(left, class), tooLarge(left, class))
	}
	if first := left[0]; !keepIfAny(&left, byGroup(func(group *offerGroup) bool { return e.brokenRule(group, class) == "" })) {
		return Topology, e.brokenRule(first.offerGroup, class)
	}
	return e.whyNotBuyable(catalog, left)
}

// allowedPurchases lists the offers that a node constraint allows, by group. The result is valid until the next call.
func (cat *poolCatalog) allowedPurchases(constraint *nodeConstraint) []purchase {
	cat.scratch = cat.scratch[:0]
	for _, variant := range cat.variants {
		for _, group := range variant.groups {
			if !constraint.allowsSomeOf(group) {
				continue
			}
			for _, o := range group.members {
				if constraint.allowsOffer(variant, o) {
					cat.scratch = append(cat.scratch, purchase{group, o})
				}
			}
		}
	}
	return cat.scratch
}

// whyNotBuyable says why none of the offers that would take a pod can be bought.
func (e *engine) whyNotBuyable(catalog *poolCatalog, left []purchase) (Code, string) {
	strict := len(catalog.minValues) > 0 && !e.options.BestEffortMinValues
	if problem := catalog.tooFewChoices(left); strict && problem != "" {
		return TooFewChoices, problem
	}
	if catalog.Paused != "" {
		return Paused, "it launches nothing for now: " + catalog.Paused
	}
	if !keepIfAny(&left, func(candidate purchase) bool { return e.inStock(candidate.offer) }) {
		return OutOfStock, stockOut(left)
	}
	cheapest := slices.MinFunc(left, func(a, b purchase) int { return a.offer.index - b.offer.index }).offer
	most, tracker := limitUsage{}.with(cheapest), newMinValuesTracker(catalog)
	tracker.add(cheapest)
	for i := 0; strict && i < len(left) && !tracker.met(); i++ {
		if tracker.add(left[i].offer) {
			most = most.with(left[i].offer)
		}
	}
	if limit, over := e.exceedsLimit(catalog, &limitUsage{}, &most); over {
		return LimitReached, limit.String()
	}
	if strict {
		return TooFewChoices, cmp.Or(catalog.tooFewChoices(left), "its topology rules leave fewer choices than minValues asks for; lower it")
	}
	return Topology, "its topology rules could not be met together with those of the other pending pods"
}

// keepIfAny keeps the purchases that pass, unless none does.
func keepIfAny(left *[]purchase, passes func(purchase) bool) bool {
	if !slices.ContainsFunc(*left, passes) {
		return false
	}
	*left = slices.DeleteFunc(*left, func(candidate purchase) bool { return !passes(candidate) })
	return true
}

// byGroup adapts a test of groups to purchases, and calls it once for consecutive purchases of one group.
func byGroup(passes func(*offerGroup) bool) func(purchase) bool {
	var last *offerGroup
	var passed bool
	return func(candidate purchase) bool {
		if candidate.offerGroup != last {
			last, passed = candidate.offerGroup, passes(candidate.offerGroup)
		}
		return passed
	}
}

// mismatch names the first clause that leaves no offer, and what there is instead.
func (cat *poolCatalog) mismatch(filter nodeFilter) string {
	offered := func(f nodeFilter) bool {
		return slices.ContainsFunc(cat.variants, func(variant *labelVariant) bool { return variant.matching(f).Count() > 0 })
	}
	i := 0
	for i < len(filter)-1 && offered(filter[:i+1]) {
		i++
	}
	if offered(filter) {
		return "no allowed type can be launched with that tenancy; allow others"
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
		values := cat.valuesOf(r.Key)
		switch {
		case r.Key == nameField && c.source == claimSource:
			return "the pod's resource claim is allocated on the node " + showList(r.Values) + ", and stays there while any pod uses it"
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

func (cat *poolCatalog) valuesOf(key string) []string {
	values := slices.Clone(cat.column(api.CanonicalLabel(key)).values)
	if cat.custom[key] != nil || cat.launchLabels[key] != nil {
		for _, v := range cat.labelValues(key, nil, true) {
			if v.present {
				values = append(values, v.value)
			}
		}
	} else if value, ok := cat.Spec.FixedLabel(key); ok {
		values = append(values, value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func (e *engine) daemonConflict(group *offerGroup, class *podClass) string {
	for _, d := range group.daemons {
		if port, taken := portConflict(class.shape.ports, d.pod.Shape.ports); taken {
			return fmt.Sprintf("the DaemonSet %s holds host port %d/%s on every node; use another port", d.key(), port.Port, port.Protocol)
		}
		countedBy := e.topology.countedBy(d.pod.meta, d.pod.Shape)
		for _, rule := range class.antiAffinity {
			if rule.brokenBy(countedBy) && rule.domain(&group.location) != noDomain {
				return fmt.Sprintf("anti-affinity keeps the pod from the DaemonSet %s, which runs on every node; narrow its selector", d.key())
			}
		}
	}
	return ""
}

// tooLargeAsReported names the nodes' report that rules out a type whose listed size would hold the
// pod. It returns "" if there is no such type.
func tooLargeAsReported(left []purchase, class *podClass) string {
	for _, candidate := range left {
		t := candidate.offer.instanceType
		if t.Correction == nil || t.allocatable.holds(&candidate.overhead, &class.shape.requests) {
			continue
		}
		if listed := toVector(t.Correction.Listed, maxRoom); !listed.holds(&candidate.overhead, &class.shape.requests) {
			continue
		}
		report, nodes := t.Correction.Cause, "one node"
		if report.Confirmed {
			nodes = "two nodes"
		}
		var figures []string
		for _, name := range slices.Sorted(maps.Keys(report.Allocatable)) {
			figures = append(figures, showAmount(name, toValue(name, report.Allocatable[name], maxRoom))+" "+resourceName(name))
		}
		return fmt.Sprintf("%s would hold the pod as listed, but %s of %s reported %s; allow larger types, or wait for the next try at %s",
			t.Name, nodes, report.InstanceType, strings.Join(figures, " and "), api.EncodeTime(report.Until))
	}
	return ""
}

func tooLarge(left []purchase, class *podClass) string {
	var needs []string
	for name, need := range class.shape.requests.all {
		room := func(candidate purchase) int64 {
			return max(0, candidate.offer.instanceType.allocatable.get(name)-candidate.overhead.get(name))
		}
		best := slices.MaxFunc(left, func(a, b purchase) int { return cmp.Compare(room(a), room(b)) })
		wanted := showAmount(name, need) + " " + resourceName(name)
		switch {
		case best.offer.instanceType.allocatable.get(name) == 0:
			return fmt.Sprintf("needs %s; no allowed type has any, so allow one that does", wanted)
		case room(best) < need && name == corev1.ResourceEphemeralStorage:
			return fmt.Sprintf("needs %s; no allowed type has more than %s free; ask for less, or enlarge the node class's disk with blockDeviceMappings or instanceStorePolicy",
				wanted, showAmount(name, room(best)))
		case room(best) < need:
			return fmt.Sprintf("needs %s; the largest allowed type, %s, has %s free; ask for less or allow larger types",
				wanted, best.offer.instanceType.Name, showAmount(name, room(best)))
		case name != corev1.ResourcePods:
			needs = append(needs, wanted)
		}
	}
	for _, candidate := range left {
		if t := candidate.offer.instanceType; t.allocatable.holds(&candidate.overhead, &class.shape.requests) {
			driver := class.tooManyVolumes(t)
			if i := slices.IndexFunc(candidate.daemons, func(d *daemon) bool { return len(d.devices) > 0 }); driver == "" && i >= 0 && len(class.devices) > 0 {
				return fmt.Sprintf("no allowed type has devices for the pod beside those that the DaemonSet %s claims; give that adminAccess, or allow larger types", candidate.daemons[i].key())
			}
			if driver == "" {
				return "no allowed type has room for the pod and its DaemonSets; allow larger types"
			}
			return fmt.Sprintf("needs %d volumes of %s; %s attaches %d, and no allowed type enough", class.volumesOf(driver), driver, t.Name, t.VolumeLimits[driver])
		}
	}
	return fmt.Sprintf("needs %s; no allowed type has all of that at once, so ask for less or allow more types", strings.Join(needs, " and "))
}

// brokenRule says which topology rule keeps the class from a new node in the group, if any.
func (e *engine) brokenRule(group *offerGroup, class *podClass) string {
	defer e.undo(e.checkpoint())
	l := &e.addPlanned(group).location
	if rule := class.brokenAntiAffinity(l); rule != nil {
		return rule.explain()
	}
	if rule := cmp.Or(class.brokenSpread(l, false), class.brokenSpread(l, true)); rule != nil {
		return rule.explain(l)
	}
	switch c := class.unmetAffinity(l); {
	case c == nil:
		return ""
	case c.domain(l) == noDomain:
		return fmt.Sprintf("the pod's affinity needs the label %s, which its nodes lack; add the label", c.key.name)
	case strings.HasPrefix(c.claim, "ResourceClaim/"):
		return "the pod shares a resource claim with pods on a node that cannot take it too; allow larger types, or give each pod its own claim"
	case strings.HasPrefix(c.claim, api.KindPodGroup+"/"):
		return fmt.Sprintf("its pods must share one %s, where no more nodes can be added for them", c.key.name)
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
	if s.eligible == nil {
		return broken
	}
	if len(s.eligible.nodeCounts) < int(s.minDomains) {
		return fmt.Sprintf("%s, because minDomains is %d and there are %d; lower it or offer more", broken, s.minDomains, len(s.eligible.nodeCounts))
	}
	var behind []string
	for domain := range s.eligible.nodeCounts {
		if s.counts[domain] == s.minimum(s.minDomains) {
			behind = append(behind, s.key.values[domain].Value())
		}
	}
	slices.Sort(behind)
	return fmt.Sprintf("%s until %s gets a pod, where it can add no node for this one; offer that domain or raise maxSkew", broken, showList(behind))
}

func stockOut(left []purchase) string {
	o := left[0].offer
	what := fmt.Sprintf("%s (%s) in %s", o.instanceType.Name, o.CapacityType, o.Zone)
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
