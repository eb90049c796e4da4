package api

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
)

const defaultBudgetNodes = "10%"

// FromNodePool converts and validates a NodePool, filling in the CRD's defaults. What is wrong with
// it goes into Problem. The result shares nothing with the pool.
func FromNodePool(pool *v1.NodePool) *Pool {
	pool = pool.DeepCopy()
	var check checker
	template := pool.Spec.Template
	p := newPool(KindNodePool, &pool.ObjectMeta, &check)
	p.Weight = check.weight(pool.Spec.Weight)
	p.Limits = check.limits("spec.limits", pool.Spec.Limits)
	p.Replicas = pool.Spec.Replicas
	if ptr.Deref(p.Replicas, 0) < 0 {
		check.fail("spec.replicas", "must not be negative")
	}
	p.Annotations = check.annotations("spec.template.metadata.annotations", template.Metadata.Annotations)
	maps.Copy(p.Labels, check.labels("spec.template.metadata.labels", template.Metadata.Labels))
	check.nodeRules("spec.template.spec", p, template.Spec)
	p.ClassRef = template.Spec.NodeClassRef
	if p.ClassRef.Group == "" || p.ClassRef.Kind == "" || p.ClassRef.Name == "" {
		check.fail("spec.template.spec.nodeClassRef", "needs a group, a kind and a name")
	}
	p.ClassRef = check.classRef("spec.template.spec.nodeClassRef", p.ClassRef)
	p.ExpireAfter = check.duration("spec.template.spec.expireAfter", cmp.Or(template.Spec.ExpireAfter, "720h"))
	p.TerminationGrace = check.duration("spec.template.spec.terminationGracePeriod", cmp.Or(template.Spec.TerminationGracePeriod, Never))
	p.setDisruption(ptr.Deref(pool.Spec.Disruption, v1.Disruption{}), &check)
	check.nodePool(pool.Spec)
	p.Problem = check.problem()
	return p
}

func (p *Pool) setDisruption(disruption v1.Disruption, check *checker) {
	p.ConsolidateAfter = check.duration("spec.disruption.consolidateAfter", cmp.Or(disruption.ConsolidateAfter, "0s"))
	p.EmptyAfter = p.ConsolidateAfter
	p.Policy = cmp.Or(disruption.ConsolidationPolicy, v1.WhenEmptyOrUnderutilized)
	if !slices.Contains([]v1.ConsolidationPolicy{v1.WhenEmpty, v1.WhenEmptyOrUnderutilized, v1.Balanced}, p.Policy) {
		check.fail("spec.disruption.consolidationPolicy", "%q is not WhenEmpty, WhenEmptyOrUnderutilized or Balanced", p.Policy)
	}
	p.Budgets = disruption.Budgets
	if p.Budgets == nil {
		p.Budgets = []v1.Budget{{}}
	}
	for i := range p.Budgets {
		p.Budgets[i].Nodes = cmp.Or(p.Budgets[i].Nodes, defaultBudgetNodes)
	}
	check.budgets("spec.disruption.budgets", p.Budgets)
}

// FromProvisioner converts and validates a v1alpha5 Provisioner, as FromNodePool does a NodePool.
// An inline provider becomes its Class.
func FromProvisioner(old *v1alpha5.Provisioner) *Pool {
	old = old.DeepCopy()
	var check checker
	spec := old.Spec
	p := newPool(KindProvisioner, &old.ObjectMeta, &check)
	p.Weight = check.weight(spec.Weight)
	p.Limits = check.limits("spec.limits.resources", ptr.Deref(spec.Limits, v1alpha5.Limits{}).Resources)
	p.Annotations = check.annotations("spec.annotations", spec.Annotations)
	maps.Copy(p.Labels, check.labels("spec.labels", spec.Labels))
	check.nodeRules("spec", p, v1.NodeSpec{
		Requirements: legacyRequirements(spec.Requirements), Taints: spec.Taints, StartupTaints: spec.StartupTaints,
	})
	p.requireByDefault(v1.Requirement{Key: LabelCapacityType, Operator: v1.In, Values: []string{OnDemand}})
	p.requireByDefault(v1.Requirement{Key: corev1.LabelArchStable, Operator: v1.NotIn, Values: []string{"arm64"}})
	p.Kubelet = legacyKubelet(spec.KubeletConfiguration, &check)
	p.ExpireAfter = check.seconds("spec.ttlSecondsUntilExpired", spec.TTLSecondsUntilExpired)
	p.EmptyAfter = check.seconds("spec.ttlSecondsAfterEmpty", spec.TTLSecondsAfterEmpty)
	p.Policy = v1.WhenEmpty
	if spec.Consolidation != nil && spec.Consolidation.Enabled {
		if p.EmptyAfter != nil {
			check.fail("spec.ttlSecondsAfterEmpty", "cannot be set with consolidation.enabled")
		}
		p.Policy, p.EmptyAfter, p.ConsolidateAfter = v1.WhenEmptyOrUnderutilized, new(time.Duration), new(time.Duration)
	}
	// The kind has no budgets. Its empty nodes go together, and the others a few at a time.
	p.Budgets = []v1.Budget{{Nodes: defaultBudgetNodes, Reasons: []v1.DisruptionReason{v1.Underutilized, v1.Drifted}}}
	p.setLegacyClass(spec, &check)
	p.Problem = check.problem()
	return p
}

func newPool(kind string, meta *metav1.ObjectMeta, check *checker) *Pool {
	ref := Ref{kind, meta.Name}
	check.labelValue("metadata.name", meta.Name)
	return &Pool{
		Ref: ref, UID: meta.UID, Generation: meta.Generation, Deleting: meta.DeletionTimestamp != nil,
		Labels:        map[string]string{ref.Label(): ref.Name},
		Settings:      readSettings(meta.Annotations, check),
		KarpenterHash: KarpenterHash(meta.Annotations, KindNodePool),
	}
}

// requireByDefault stands in for the webhook that used to default a Provisioner's requirements.
func (p *Pool) requireByDefault(requirement v1.Requirement) {
	_, labelled := p.Labels[requirement.Key]
	if !labelled && !slices.ContainsFunc(p.Requirements, func(r v1.Requirement) bool { return r.Key == requirement.Key }) {
		p.Requirements = append(p.Requirements, requirement)
	}
}

func (p *Pool) setLegacyClass(spec v1alpha5.ProvisionerSpec, check *checker) {
	p.ClassRef = v1.NodeClassRef{Group: v1alpha5.GroupVersion.Group, Kind: KindProvisioner, Name: p.Name}
	switch ref := spec.ProviderRef; {
	case ref != nil && spec.Provider != nil:
		check.fail("spec.provider", "cannot be set with providerRef")
	case ref != nil:
		group, _, _ := strings.Cut(cmp.Or(ref.APIVersion, awsv1alpha1.GroupVersion.String()), "/")
		p.ClassRef = check.classRef("spec.providerRef", v1.NodeClassRef{Group: group, Kind: cmp.Or(ref.Kind, KindAWSNodeTemplate), Name: ref.Name})
		if ref.Name == "" {
			check.fail("spec.providerRef.name", "is required")
		}
	case spec.Provider != nil:
		p.Class = &NodeClass{Ref: p.Ref, UID: p.UID, Generation: p.Generation, Spec: inlineClass(spec.Provider.Raw, check)}
	}
}

func legacyRequirements(old []corev1.NodeSelectorRequirement) []v1.Requirement {
	var requirements []v1.Requirement
	for _, r := range old {
		requirements = append(requirements, v1.Requirement{Key: r.Key, Operator: v1.Operator(r.Operator), Values: r.Values})
	}
	return requirements
}

func legacyKubelet(old *v1alpha5.KubeletConfiguration, check *checker) *awsv1.Kubelet {
	if old == nil {
		return nil
	}
	if old.ContainerRuntime != "" && old.ContainerRuntime != "containerd" {
		check.fail("spec.kubeletConfiguration.containerRuntime", "%q is not supported; only containerd is", old.ContainerRuntime)
	}
	kubelet := &awsv1.Kubelet{
		ClusterDNS: old.ClusterDNS, CPUCFSQuota: old.CPUCFSQuota, MaxPods: old.MaxPods, PodsPerCore: old.PodsPerCore,
		EvictionHard: old.EvictionHard, EvictionSoft: old.EvictionSoft,
		EvictionMaxPodGracePeriod: old.EvictionMaxPodGracePeriod, EvictionSoftGracePeriod: old.EvictionSoftGracePeriod,
		ImageGCHighThresholdPercent: old.ImageGCHighThresholdPercent, ImageGCLowThresholdPercent: old.ImageGCLowThresholdPercent,
		KubeReserved: quantityTexts(old.KubeReserved), SystemReserved: quantityTexts(old.SystemReserved),
	}
	check.kubelet("spec.kubeletConfiguration", kubelet)
	return kubelet
}

func quantityTexts(resources corev1.ResourceList) map[string]string {
	if resources == nil {
		return nil
	}
	texts := make(map[string]string, len(resources))
	for name, quantity := range resources {
		texts[string(name)] = quantity.String()
	}
	return texts
}

func (c *checker) seconds(field string, seconds *int64) *time.Duration {
	if seconds == nil {
		return nil
	}
	if *seconds < 0 {
		c.fail(field, "must not be negative")
		return nil
	}
	if *seconds > int64(math.MaxInt64/time.Second) {
		return nil // Centuries: a way to write "never".
	}
	return new(time.Duration(*seconds) * time.Second)
}
