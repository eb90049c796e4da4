package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler/internal/intern"
)

// Shape is what a pod asks of a node, compiled. Equal pods share one, and it never changes.
type Shape struct {
	digest intern.Digest
	// requests include 1 of the resource "pods".
	requests resourceVector
	// nodes is the node selector and required node affinity. system is what spec.os and the pod's features require.
	nodes, system nodeFilter
	tolerations   tolerations
	ports         []hostPort
	spreads       []*spread
	affinity      []*podTerm
	antiAffinity  []*podTerm
	// exclusions are those of all anti-affinity terms, required or preferred.
	exclusions []exclusion
	// preferences come in the order in which they are given up.
	preferences []preference
	ephemeral   []ephemeralVolume
	// placementID is the same for shapes with equal nodes, system, tolerations and ports.
	placementID string

	resourceClaims []corev1.PodResourceClaim
	// delegated is set if only the pod's own scheduler may bind it.
	delegated bool
	// problem says what is wrong with the pod's rules.
	problem string
}

// spread is one topology spread constraint.
type spread struct {
	*podTerm
	maxSkew, minDomains        int32
	honorAffinity, honorTaints bool
}

// preference is a rule that may be given up. Exactly one field beside the weight is set.
type preference struct {
	weight       int32
	nodes        *clause
	affinity     *podTerm
	antiAffinity *podTerm
	spread       *spread
}

// spreadWeight ranks ScheduleAnyway above the weights that users can write.
const spreadWeight = 101

type hostPort struct {
	IP       string          `json:"ip"`
	Protocol corev1.Protocol `json:"protocol"`
	Port     int32           `json:"port"`
}

const anyIP = "0.0.0.0"

// portConflict returns a port of wanted that conflicts with one of taken.
func portConflict(wanted, taken []hostPort) (hostPort, bool) {
	for _, a := range wanted {
		for _, b := range taken {
			if a.Port == b.Port && a.Protocol == b.Protocol && (a.IP == b.IP || a.IP == anyIP || b.IP == anyIP) {
				return a, true
			}
		}
	}
	return hostPort{}, false
}

type tolerations []corev1.Toleration

func (ts tolerations) tolerate(taint corev1.Taint) bool {
	// An API server accepts Gt and Lt only where they are turned on.
	const comparisons = true
	return slices.ContainsFunc(ts, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, comparisons) })
}

// blocker returns a taint that keeps the pod away. PreferNoSchedule does so only if soft is set.
func (ts tolerations) blocker(taints []corev1.Taint, soft bool) (corev1.Taint, bool) {
	for _, taint := range taints {
		if (soft || taint.Effect != corev1.TaintEffectPreferNoSchedule) && !ts.tolerate(taint) {
			return taint, true
		}
	}
	return corev1.Taint{}, false
}

func (ts tolerations) pass(taints []corev1.Taint, soft bool) bool {
	_, blocked := ts.blocker(taints, soft)
	return !blocked
}

func newShape(f *schedulingFields, requests resourceVector, id intern.Digest) *Shape {
	s := &Shape{
		digest: id, requests: requests, tolerations: f.Tolerations, ports: f.Ports, ephemeral: f.Ephemeral,
		nodes:          requiredNodes(f.NodeSelector, f.NodeAffinity),
		resourceClaims: f.Claims, delegated: f.ResourceClaims || f.Gang || f.Scheduler != "",
	}
	switch f.OS {
	case corev1.Linux:
		s.system = nodeFilter{requireLabel("spec.os", corev1.LabelOSStable, v1.NotIn, string(corev1.Windows))}
	case corev1.Windows:
		s.system = nodeFilter{requireLabel("spec.os", corev1.LabelOSStable, v1.NotIn, string(corev1.Linux))}
	}
	s.system = append(s.system, requireFeatures(f.Features)...)
	if len(s.nodes)+len(s.system)+len(s.tolerations)+len(s.ports) > 0 {
		s.placementID = fmt.Sprint(s.nodes.String(), s.system.String(), []corev1.Toleration(s.tolerations), s.ports)
	}
	if f.NodeAffinity != nil {
		for _, p := range f.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			if c := compileTerms("preferred node affinity", p.Preference); len(c.terms) > 0 {
				s.preferences = append(s.preferences, preference{weight: p.Weight, nodes: &c})
			}
		}
	}
	s.compilePodTerms(f)
	s.compileSpreads(f)
	slices.SortStableFunc(s.preferences, func(a, b preference) int { return cmp.Compare(a.weight, b.weight) })
	return s
}

func (s *Shape) compilePodTerms(f *schedulingFields) {
	for _, t := range f.PodTerms {
		term, err := newPodTerm(t.Term, f.Namespace)
		if err == nil && t.Anti {
			term.exclusions = exclusionsOf(t.Term, f.Namespace)
			s.exclusions = append(s.exclusions, term.exclusions...)
		}
		switch {
		case err != nil:
			s.problem = "its pod affinity has a bad " + err.Error()
		case t.Preferred && t.Anti:
			s.preferences = append(s.preferences, preference{weight: t.Weight, antiAffinity: term})
		case t.Preferred:
			s.preferences = append(s.preferences, preference{weight: t.Weight, affinity: term})
		case t.Anti:
			s.antiAffinity = append(s.antiAffinity, term)
		default:
			s.affinity = append(s.affinity, term)
		}
	}
}

func (s *Shape) compileSpreads(f *schedulingFields) {
	for _, c := range f.Spreads {
		term, err := newPodTerm(corev1.PodAffinityTerm{LabelSelector: c.LabelSelector, TopologyKey: c.TopologyKey}, f.Namespace)
		if err != nil {
			s.problem = "its topology spread has a bad " + err.Error()
			continue
		}
		if c.MaxSkew < 1 {
			s.problem = "its topology spread needs a maxSkew of at least 1"
			continue
		}
		compiled := &spread{
			podTerm: term, maxSkew: c.MaxSkew, minDomains: ptr.Deref(c.MinDomains, 1),
			honorAffinity: ptr.Deref(c.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore,
			honorTaints:   ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			s.preferences = append(s.preferences, preference{weight: spreadWeight, spread: compiled})
		} else {
			s.spreads = append(s.spreads, compiled)
		}
	}
}
