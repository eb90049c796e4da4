package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
)

func decoded[T any](t *testing.T, layers ...string) *T {
	t.Helper()
	object := new(T)
	for _, layer := range layers {
		require.NoError(t, yaml.UnmarshalStrict([]byte(layer), object))
	}
	return object
}

func nodePool(t *testing.T, overlay string) *api.Pool {
	t.Helper()
	const base = `{metadata: {name: a}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}}}}}`
	return api.FromNodePool(decoded[v1.NodePool](t, base, overlay))
}

func oldProvisioner(t *testing.T, spec string) *api.Pool {
	t.Helper()
	return api.FromProvisioner(decoded[v1alpha5.Provisioner](t, `{metadata: {name: a}, spec: `+spec+`}`))
}

func TestANodePoolGetsTheDefaultsOfItsCRD(t *testing.T) {
	p := nodePool(t, `{}`)
	assert.Empty(t, p.Problem)
	assert.Equal(t, map[string]string{api.LabelNodePool: "a"}, p.Labels)
	assert.Equal(t, 720*time.Hour, *p.ExpireAfter)
	assert.Zero(t, *p.EmptyAfter)
	assert.Equal(t, v1.WhenEmptyOrUnderutilized, p.Policy)
	assert.Equal(t, []v1.Budget{{Nodes: "10%"}}, p.Budgets)
}

func TestAProvisionerKeepsItsNodesUnlessToldOtherwise(t *testing.T) {
	p := oldProvisioner(t, `{}`)
	assert.Empty(t, p.Problem)
	assert.Nil(t, p.EmptyAfter)
	assert.Nil(t, p.ExpireAfter)
	assert.Contains(t, p.Requirements, v1.Requirement{Key: api.LabelCapacityType, Operator: v1.In, Values: []string{api.OnDemand}})
}

func TestAnInlineProviderBecomesTheNodeClass(t *testing.T) {
	p := oldProvisioner(t, `{provider: {amiFamily: Bottlerocket, subnetSelector: {aws-ids: "subnet-1, subnet-2"}}}`)
	require.Empty(t, p.Problem)
	assert.Equal(t, v1.NodeClassRef{Group: "karpenter.sh", Kind: api.KindProvisioner, Name: "a"}, p.ClassRef)
	assert.Equal(t, "bottlerocket@latest", p.Class.Spec.AMISelectorTerms[0].Alias)
	assert.Equal(t, "subnet-2", p.Class.Spec.SubnetSelectorTerms[1].ID)
}

func TestOlderLabelNamesInRequirementsAreRenamed(t *testing.T) {
	p := nodePool(t, `{spec: {template: {spec: {requirements: [{key: failure-domain.beta.kubernetes.io/zone, operator: Exists}]}}}}`)
	assert.Equal(t, corev1.LabelTopologyZone, p.Requirements[0].Key)
}

func TestAProblemNamesItsField(t *testing.T) {
	for overlay, field := range map[string]string{
		`{spec: {limits: {cpus: "10"}}}`:                                                            "spec.limits.cpus",
		`{metadata: {annotations: {joiner.dev/headroom: "cpu=1e-999999999"}}}`:                      "metadata.annotations.joiner.dev/headroom",
		`{spec: {weight: 0}}`:                                                                       "spec.weight",
		`{spec: {limits: {cpu: "-1"}}}`:                                                             "spec.limits.cpu",
		`{spec: {template: {spec: {expireAfter: 3d}}}}`:                                             "spec.template.spec.expireAfter",
		`{spec: {template: {spec: {taints: [{key: a, effect: Maybe}]}}}}`:                           "spec.template.spec.taints[0].effect",
		`{spec: {template: {spec: {requirements: [{key: a, operator: Gt, values: [x]}]}}}}`:         "spec.template.spec.requirements[0].values",
		`{spec: {template: {metadata: {labels: {kubernetes.io/hostname: a}}}}}`:                     "spec.template.metadata.labels",
		`{spec: {disruption: {budgets: [{nodes: "1", schedule: "never", duration: 1h}]}}}`:          "spec.disruption.budgets[0]",
		`{metadata: {annotations: {joiner.dev/headrom: 10%}}}`:                                      "metadata.annotations.joiner.dev/headrom",
		`{metadata: {annotations: {joiner.dev/disruption-windows: "0 9 * * * for 1h in Nowhere"}}}`: "metadata.annotations.joiner.dev/disruption-windows",
	} {
		assert.Contains(t, nodePool(t, overlay).Problem, field+":", overlay)
	}
	for spec, field := range map[string]string{
		`{ttlSecondsAfterEmpty: 1, consolidation: {enabled: true}}`:                 "spec.ttlSecondsAfterEmpty",
		`{kubeletConfiguration: {evictionHard: {memory.available: "1e999999999"}}}`: "is not a quantity",
		`{kubeletConfiguration: {kubeReserved: {memroy: 1Gi}}}`:                     "kubeReserved.memroy: is not one of cpu, memory",
		`{providerRef: {kind: AwsNodeTemplate, name: a}}`:                           "spec.providerRef:",
		`{provider: {launchTemplate: own}}`:                                         "spec.provider.launchTemplate",
		`{provider: {subnetSelecter: {a: b}}}`:                                      "subnetSelecter",
	} {
		assert.Contains(t, oldProvisioner(t, spec).Problem, field, spec)
	}
}

func TestALimitMayNameAnyResourceOfANode(t *testing.T) {
	const limits = `{cpu: 1, memory: 1Gi, pods: 1, nodes: 1, ephemeral-storage: 1Gi, hugepages-2Mi: 1Gi, nvidia.com/gpu: 1}`
	assert.Empty(t, nodePool(t, `{spec: {limits: `+limits+`}}`).Problem)
}

func TestOnlyWhatIsFixedIntoANodeChangesTheTemplateHash(t *testing.T) {
	base := nodePool(t, `{}`).TemplateHash()
	for overlay, changes := range map[string]bool{
		`{spec: {weight: 5, limits: {cpu: "1"}, disruption: {consolidateAfter: 1h}}}`: false,
		`{spec: {template: {spec: {requirements: [{key: a, operator: Exists}]}}}}`:    false,
		`{spec: {template: {spec: {expireAfter: 43200m}}}}`:                           false,
		`{spec: {template: {metadata: {labels: {a: b}}}}}`:                            true,
		`{spec: {template: {spec: {taints: [{key: a, effect: NoSchedule}]}}}}`:        true,
	} {
		assert.Equal(t, changes, base.Differs(nodePool(t, overlay).TemplateHash()), overlay)
	}
}
