package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

const (
	// confirmingNodes is how many of a type's newest nodes must agree that it is smaller than listed.
	confirmingNodes = 2
	// unconfirmedFor is how long one node's word counts. That gets its pods a larger node, and soon lets
	// a second one confirm or refute it.
	unconfirmedFor = 5 * time.Minute
	// confirmedFor is how long a confirmed size counts without a new node. A type that is refused for its
	// size gets no nodes, so it could not be cleared otherwise.
	confirmedFor = 24 * time.Hour
)

var learnedResources = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage,
}

// learnedAllocatable corrects the catalog's allocatable by what the newest nodes of each type report.
type learnedAllocatable struct {
	learned api.Learned
	// corrected caches apply's result for each pool.
	corrected map[string]correctedTypes
}

type correctedTypes struct {
	of    *Resolved
	types []cloud.InstanceType
	// until is when the first correction lapses, or zero.
	until time.Time
}

func newLearnedAllocatable() learnedAllocatable {
	return learnedAllocatable{learned: api.Learned{}, corrected: map[string]correctedTypes{}}
}

// learn runs on each snapshot's own nodes, so that no plan sees a node that is too small for its pod
// without knowing better than to buy another like it. It reports whether there is something to store.
func (l *learnedAllocatable) learn(nodes []*scheduler.Node, pools map[api.Ref]*poolState) (changed bool) {
	reporters := l.reporters()
	for _, node := range nodes {
		// A node counts from when it is new, and may correct itself for as long as it counts.
		if node.Node == nil || node.Claim == nil || node.Claim.Annotations[api.AnnotationSlots] == "" && !reporters[node.Claim.Name] {
			continue
		}
		ref, _ := lifecycle.Owner(node.NodeInput)
		p := pools[ref]
		if p == nil || p.resolved == nil || node.Claim.Annotations[api.AnnotationTemplateHash] != p.resolved.Template.Hash.String() {
			continue
		}
		instanceType := p.resolved.Template.Types[node.Claim.Labels[corev1.LabelInstanceTypeStable]]
		if instanceType != nil && !node.Node.Status.Allocatable.Memory().IsZero() {
			changed = l.note(p.resolved, instanceType.Name, reportOf(node, instanceType)) || changed
		}
	}
	return changed
}

// reporters returns the claims whose reports are kept.
func (l *learnedAllocatable) reporters() map[string]bool {
	claims := map[string]bool{}
	for _, pool := range l.learned {
		for _, reports := range pool.Reports {
			for _, report := range reports {
				claims[report.Claim] = true
			}
		}
	}
	return claims
}

func reportOf(node *scheduler.Node, listed *cloud.InstanceType) api.NodeReport {
	report := api.NodeReport{Claim: node.Claim.Name, Registered: node.Node.CreationTimestamp.UTC(), Allocatable: corev1.ResourceList{}}
	for _, name := range learnedResources {
		if real := node.Node.Status.Allocatable[name]; real.Sign() > 0 && real.Cmp(listed.Allocatable[name]) < 0 {
			report.Allocatable[name] = real
		}
	}
	return report
}

func fallsShort(reports []api.NodeReport) bool {
	return slices.ContainsFunc(reports, func(report api.NodeReport) bool { return len(report.Allocatable) > 0 })
}

func (l *learnedAllocatable) reports(pool *Resolved) map[string][]api.NodeReport {
	if learned := l.learned[pool.Spec.String()]; learned.TemplateHash == pool.Template.Hash.String() {
		return learned.Reports
	}
	return nil
}

// note keeps a report if it is among the type's newest, and says whether there is something to store.
func (l *learnedAllocatable) note(pool *Resolved, instanceType string, report api.NodeReport) bool {
	before := l.reports(pool)[instanceType]
	after := slices.DeleteFunc(slices.Clone(before), func(old api.NodeReport) bool { return old.Claim == report.Claim })
	after = append(after, report)
	slices.SortFunc(after, func(a, b api.NodeReport) int {
		return cmp.Or(b.Registered.Compare(a.Registered), cmp.Compare(b.Claim, a.Claim))
	})
	after = after[:min(len(after), confirmingNodes)]
	if slices.EqualFunc(before, after, func(a, b api.NodeReport) bool {
		return a.Claim == b.Claim && equality.Semantic.DeepEqual(a.Allocatable, b.Allocatable)
	}) {
		return false
	}
	if l.reports(pool) == nil {
		l.learned[pool.Spec.String()] = api.LearnedPool{TemplateHash: pool.Template.Hash.String(), Reports: map[string][]api.NodeReport{}}
	}
	l.reports(pool)[instanceType] = after
	delete(l.corrected, pool.Spec.String())
	return fallsShort(before) || fallsShort(after)
}

// agreed returns the most that the reports give of each resource in which all of them fall short.
func agreed(reports []api.NodeReport) corev1.ResourceList {
	size := maps.Clone(reports[0].Allocatable)
	for _, report := range reports[1:] {
		for name, least := range size {
			if other, short := report.Allocatable[name]; !short {
				delete(size, name)
			} else if other.Cmp(least) > 0 {
				size[name] = other
			}
		}
	}
	return size
}

// apply returns the pool's types with what was learned laid over them.
func (l *learnedAllocatable) apply(pool *Resolved, now time.Time) []cloud.InstanceType {
	cached := l.corrected[pool.Spec.String()]
	if cached.of != pool || !cached.until.IsZero() && !now.Before(cached.until) {
		cached = correct(pool, l.reports(pool), now)
		l.corrected[pool.Spec.String()] = cached
	}
	return cached.types
}

func correct(pool *Resolved, reports map[string][]api.NodeReport, now time.Time) correctedTypes {
	result := correctedTypes{of: pool, types: pool.Types}
	var findings []cloud.SizeReport
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		finding := cloud.SizeReport{InstanceType: name, Allocatable: agreed(reports[name]), Confirmed: len(reports[name]) >= confirmingNodes}
		finding.Until = reports[name][0].Registered.Add(unconfirmedFor)
		if finding.Confirmed {
			finding.Until = reports[name][0].Registered.Add(confirmedFor)
		}
		if len(finding.Allocatable) > 0 && now.Before(finding.Until) && pool.Template.Types[name] != nil {
			findings, result.until = append(findings, finding), lifecycle.Sooner(result.until, finding.Until)
		}
	}
	if len(findings) == 0 {
		return result
	}
	result.types = slices.Clone(pool.Types)
	for i := range result.types {
		t := &result.types[i]
		if j := slices.IndexFunc(findings, func(f cloud.SizeReport) bool { return f.InstanceType == t.Name }); j >= 0 {
			lower(t, findings[j].Allocatable, findings[j])
		} else if own := reports[t.Name]; len(own) == 0 || len(agreed(own)) > 0 {
			inherit(t, pool, findings)
		}
	}
	return result
}

func lower(t *cloud.InstanceType, size corev1.ResourceList, cause cloud.SizeReport) {
	t.Correction = &cloud.Correction{Listed: t.Allocatable, Cause: cause}
	t.Allocatable = maps.Clone(t.Allocatable)
	for name, real := range size {
		if real.Cmp(t.Allocatable[name]) < 0 {
			t.Allocatable[name] = real
		}
	}
}

// inherit gives a type that has not been seen lately the memory shortfall of those of about its size.
// Otherwise a pod that just misses one type would waste a launch on each of its siblings. A node that
// lacks half its memory is broken, and teaches nothing about others.
func inherit(t *cloud.InstanceType, pool *Resolved, findings []cloud.SizeReport) {
	listed, share := t.Allocatable.Memory().AsApproximateFloat64(), 1.0
	var cause cloud.SizeReport
	for _, finding := range findings {
		promised := pool.Template.Types[finding.InstanceType].Allocatable.Memory().AsApproximateFloat64()
		real := finding.Allocatable.Memory().AsApproximateFloat64() / promised
		if real > 0.5 && real < share && listed > promised/1.25 && listed < promised*1.25 {
			share, cause = real, finding
		}
	}
	if share < 1 {
		lower(t, corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(int64(listed*share), resource.BinarySI)}, cause)
	}
}

// restore takes a stored record in. The nodes that are still new will report again.
func (l *learnedAllocatable) restore(stored api.Learned, now time.Time) {
	for name, pool := range stored {
		reports := map[string][]api.NodeReport{}
		for instanceType, size := range pool.Types {
			reports[instanceType] = []api.NodeReport{{Registered: now.UTC().Truncate(time.Second), Allocatable: size}}
		}
		maps.Copy(reports, pool.Reports)
		maps.DeleteFunc(reports, func(_ string, reports []api.NodeReport) bool { return len(reports) == 0 })
		l.learned[name] = api.LearnedPool{TemplateHash: pool.TemplateHash, Reports: reports}
	}
	clear(l.corrected)
}

// record leaves out the types whose nodes are as listed, so that most clusters store nothing.
func (l *learnedAllocatable) record() api.Learned {
	record := api.Learned{}
	for name, pool := range l.learned {
		pool.Reports = maps.Clone(pool.Reports)
		maps.DeleteFunc(pool.Reports, func(_ string, reports []api.NodeReport) bool { return !fallsShort(reports) })
		if len(pool.Reports) > 0 {
			record[name] = pool
		}
	}
	return record
}

func (l *learnedAllocatable) keepOnly(pools map[string]bool) {
	maps.DeleteFunc(l.learned, func(pool string, _ api.LearnedPool) bool { return !pools[pool] })
	maps.DeleteFunc(l.corrected, func(pool string, _ correctedTypes) bool { return !pools[pool] })
}
