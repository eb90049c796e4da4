package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cloud"
)

// poolWith returns a pool with some requirements, written as YAML flow maps.
func poolWith(requirements string) string {
	return "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {template: {spec: {requirements: [" + requirements + "]}}}}\n---\n"
}

const onDemand = "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}"

func among(types string) string {
	return "{key: node.kubernetes.io/instance-type, operator: In, values: [" + types + "]}"
}

// replicasOf returns a Deployment. The spec holds further fields of its pods.
func replicasOf(name string, replicas int, requests, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: app, resources: {limits: {%[3]s}}}], %s}}}}
---
`, name, replicas, requests, spec)
}

func overlayOf(name, spec string) string {
	return "{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: " + name + "}, spec: {" + spec + "}}\n---\n"
}

// planOf plans an input that has its own pools.
func planOf(t *testing.T, input string, args ...string) (plan report.Document, status int) {
	t.Helper()
	out, _, err := runPlan(t, input, append(args, "-f", "-", "-o", "json")...)
	require.NoError(t, json.Unmarshal([]byte(out), &plan), "the command gave: %v", err)
	return plan, cli.ExitCode(err)
}

// bought counts a plan's nodes by type and capacity type.
func bought(plan report.Document) map[string]int {
	counts := map[string]int{}
	for _, node := range plan.Nodes {
		counts[node.InstanceType+" "+node.CapacityType]++
	}
	return counts
}

func catalogWith(t *testing.T, fields string) string {
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`
zones: [a, b]
instanceTypes:
- {name: m.small, capacity: {cpu: 2, memory: 8Gi}, allocatable: {cpu: 2}, onDemandPrice: 0.1, spotPrices: {a: 0.04, b: 0.04}}
- {name: m.large, capacity: {cpu: 4, memory: 16Gi}, allocatable: {cpu: 4}, onDemandPrice: 0.2, spotPrices: {a: 0.09, b: 0.09}}
- {name: c.small, capacity: {cpu: 2, memory: 4Gi}, allocatable: {cpu: 2}, onDemandPrice: 0.08}
`+fields), 0o600))
	return "--catalog=" + path
}

func TestBurstableTypesAreBoughtOnlyWhereTheirCreditsLeaveThemCheaper(t *testing.T) {
	pool := poolWith(onDemand + "," + among("t3a.small, t3a.large, c6a.xlarge, c6a.4xlarge"))
	busy, _ := planOf(t, pool+replicasOf("web", 90, "cpu: 500m, memory: 512Mi", ""))
	for _, node := range busy.Nodes {
		assert.Regexp(t, "^c6a", node.InstanceType)
	}
	idle, _ := planOf(t, pool+replicasOf("web", 2, "cpu: 50m, memory: 256Mi", "")+replicasOf("one", 1, "cpu: 100m", ""))
	assert.Equal(t, cloud.Price{Machine: 0.0188, Disks: 0.002192}, idle.PriceParts)

	forced, _ := planOf(t, poolWith(onDemand+","+among("t3a.small"))+replicasOf("web", 1, "cpu: 1400m", ""))
	assert.Equal(t, cloud.Price{Machine: 0.0188, Disks: 0.002192, Credits: 0.05}, forced.Nodes[0].PriceParts)
	assert.InDelta(t, 0.070992, forced.PricePerHour, 1e-9)
}

func TestLargeDisksMakeFewerNodesCheaper(t *testing.T) {
	class := `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: r, amiSelectorTerms: [{alias: al2023@latest}],
  subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}],
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 730Gi, volumeType: gp3}}]}}
---
`
	input := poolWith(onDemand) + class + replicasOf("web", 1, "cpu: 2", "") + replicasOf("db", 1, "cpu: 2", "")
	free, _ := planOf(t, input, catalogWith(t, ""))
	assert.Equal(t, cloud.Price{Machine: 0.16}, free.PriceParts)
	priced, _ := planOf(t, input, catalogWith(t, "diskPricePerGiBMonth: 0.1"))
	assert.Equal(t, cloud.Price{Machine: 0.2, Disks: 0.1}, priced.PriceParts)
}

func TestOverlaysChangePricesAndResources(t *testing.T) {
	const small = "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m.small]}], "
	for name, test := range map[string]struct {
		overlays, requests string
		want               cloud.Price
	}{
		"a discount":            {overlayOf("a", small+"priceAdjustment: -50%"), "cpu: 2", cloud.Price{Machine: 0.2, Overlay: -0.1}},
		"a licence":             {overlayOf("a", "requirements: [], priceAdjustment: '+0.5'"), "cpu: 2", cloud.Price{Machine: 0.2, Overlay: 0.5}},
		"never below 0":         {overlayOf("a", small+"priceAdjustment: '-7'"), "cpu: 2", cloud.Price{Machine: 0.2, Overlay: -0.2}},
		"the heavier wins":      {overlayOf("a", small+"weight: 2, price: '0.01'") + overlayOf("b", small+"priceAdjustment: +900%"), "cpu: 2", cloud.Price{Machine: 0.2, Overlay: -0.18}},
		"the later name wins":   {overlayOf("a", small+"price: '0.01'") + overlayOf("b", small+"price: '0.02'"), "cpu: 2", cloud.Price{Machine: 0.2, Overlay: -0.16}},
		"another pool's":        {overlayOf("a", "requirements: [{key: karpenter.sh/nodepool, operator: In, values: [other]}], price: '9'"), "cpu: 2", cloud.Price{Machine: 0.16}},
		"resources are merged":  {overlayOf("a", small+"capacity: {a.io/x: 2}") + overlayOf("b", small+"capacity: {a.io/y: 2}"), "a.io/x: 1, a.io/y: 1", cloud.Price{Machine: 0.1}},
		"huge pages use memory": {overlayOf("a", small+"capacity: {hugepages-2Mi: 4Gi}"), "hugepages-2Mi: 1Gi, memory: 2Gi", cloud.Price{Machine: 0.2}},
	} {
		plan, status := planOf(t, poolWith(onDemand)+test.overlays+replicasOf("one", 1, test.requests, "")+replicasOf("two", 1, test.requests, ""), catalogWith(t, ""))
		assert.Zero(t, status, name)
		assert.Equal(t, test.want, plan.PriceParts, name)
	}
}

func TestAConflictingOverlayIsDroppedWholeAndABadOneIsRefused(t *testing.T) {
	input := poolWith(onDemand) + overlayOf("a", "requirements: [], price: '1', capacity: {a.io/x: 1}") + overlayOf("b", "requirements: [], price: '2'") + replicasOf("web", 1, "a.io/x: 1", "")
	plan, status := planOf(t, input, catalogWith(t, ""))
	assert.Equal(t, 3, status)
	assert.Regexp(t, "NodeOverlay/a: it is not applied, as the NodeOverlay b", plan.InputWarnings)
	for spec, want := range map[string]string{
		"price: '1', priceAdjustment: '+1'": "together with price", "priceAdjustment: '10%'": "signed amount", "priceAdjustment: -101%": "more than 100%",
		"capacity: {cpu: 9}": "spec.capacity.cpu", "weight: 0": "spec.weight", "price: '1e9'": "spec.price",
		"requirements: [{key: karpenter.k8s.aws/instance-famly, operator: Exists}]": "check its spelling",
	} {
		_, _, err := runPlan(t, poolWith(onDemand)+overlayOf("a", spec), "-f", "-")
		assert.ErrorContains(t, err, want, spec)
	}
}

func TestCommitmentsAreUsedFirstAndThenTheListPriceApplies(t *testing.T) {
	input := poolWith("{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}") + replicasOf("web", 5, "cpu: 2", "")
	for fields, want := range map[string]struct {
		bought map[string]int
		price  float64
	}{
		"": {map[string]int{"m.small spot": 5}, 0.2},
		"reservedInstances: [{instanceType: m.small, count: 2, zone: b}]": {map[string]int{"m.small on-demand": 2, "m.small spot": 3}, 0.12},
		"savingsPlans: [{commitmentPerHour: 0.12, discountPercent: 50}]":  {map[string]int{"c.small on-demand": 3, "m.small spot": 2}, 0.08},
		"savingsPlans: [{commitmentPerHour: 9, rates: {c.small: 0.05}}]":  {map[string]int{"c.small on-demand": 5}, 0},
	} {
		plan, _ := planOf(t, input, catalogWith(t, fields))
		assert.Equal(t, want.bought, bought(plan), fields)
		assert.InDelta(t, want.price, plan.PricePerHour, 1e-9, fields)
	}
	// Regional Reserved Instances cover any size of their family.
	plan, _ := planOf(t, poolWith(onDemand)+replicasOf("web", 2, "cpu: 4", ""), catalogWith(t, "reservedInstances: [{instanceType: m.small, count: 3}]"))
	assert.Equal(t, cloud.Price{Machine: 0.4, Prepaid: -0.3}, plan.PriceParts)

	for fields, want := range map[string]string{
		"savingsPlans: [{commitmentPerHour: 1}]":                          "savingsPlans[0]: needs either",
		"savingsPlans: [{commitmentPerHour: 1, rates: {x.small: 1}}]":     `"x.small" is not an instance type`,
		"reservedInstances: [{instanceType: m.small, count: 1, zone: z}]": "reservedInstances[0].zone",
	} {
		_, _, err := runPlan(t, input, "-f", "-", catalogWith(t, fields))
		assert.ErrorContains(t, err, want)
	}
}

func TestTenancyAndPartitionsFollowPoolsAndPods(t *testing.T) {
	const tenancy, partition = "karpenter.k8s.aws/instance-tenancy", "karpenter.k8s.aws/placement-group-partition"
	labels := func(key, input string) (values []string) {
		plan, status := planOf(t, input)
		require.Zero(t, status, plan.Unschedulable)
		for _, node := range plan.Nodes {
			values = append(values, node.Labels[key])
		}
		return values
	}
	assert.Equal(t, []string{""}, labels(tenancy, poolWith(onDemand)+replicasOf("web", 1, "cpu: 1", "")))
	assert.Equal(t, []string{"dedicated"}, labels(tenancy, poolWith(onDemand)+replicasOf("web", 1, "cpu: 1", "nodeSelector: {"+tenancy+": dedicated}")))
	assert.Equal(t, []string{"dedicated"}, labels(tenancy, poolWith("{key: "+tenancy+", operator: NotIn, values: [default]}")+replicasOf("web", 1, "cpu: 1", "")))

	class := `{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: default}, spec: {role: r, amiSelectorTerms: [{alias: al2023@latest}],
  subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}], placementGroupSelector: {name: racks}}}
---
`
	spread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: " + partition + ", whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: db}}}]"
	assert.ElementsMatch(t, []string{"1", "2", "3"}, labels(partition, poolWith("{key: "+partition+", operator: Lt, values: ['4']}")+class+replicasOf("db", 3, "cpu: 1", spread)))
	apart := replicasOf("db", 3, "cpu: 7", "")
	assert.ElementsMatch(t, []string{"1", "2", "3"}, labels(partition, poolWith(among("m5.2xlarge")+",{key: "+partition+", operator: Lt, values: ['4']}")+class+apart))
	pinned := replicasOf("one", 1, "cpu: 7", "nodeSelector: {"+partition+": '3'}")
	assert.ElementsMatch(t, []string{"", "", "", "3"}, labels(partition, poolWith(among("m5.2xlarge"))+class+apart+pinned))

	_, _, err := runPlan(t, poolWith("{key: "+tenancy+", operator: In, values: [host]}")+replicasOf("web", 1, "cpu: 1", ""), "-f", "-")
	assert.ErrorContains(t, err, tenancy)
}

func TestCommitmentsNeitherStrandPodsNorRaiseThePrice(t *testing.T) {
	limited := strings.Replace(poolWith(onDemand), "spec: {template", "spec: {limits: {cpu: 4}, template", 1)
	_, status := planOf(t, limited+replicasOf("web", 3, "cpu: 1300m", ""), catalogWith(t, "reservedInstances: [{instanceType: c.small, count: 2}]"))
	assert.Zero(t, status)

	ample := catalogWith(t, "diskPricePerGiBMonth: 1\nsavingsPlans: [{commitmentPerHour: 99, discountPercent: 20}]")
	plan, _ := planOf(t, poolWith(onDemand)+replicasOf("web", 8, "cpu: 2", ""), ample)
	assert.Equal(t, map[string]int{"m.large on-demand": 4}, bought(plan), "their disks are still to be paid")

	discounted := poolWith(onDemand) + overlayOf("half", "requirements: [], priceAdjustment: -50%") + replicasOf("web", 2, "cpu: 4", "")
	plan, _ = planOf(t, discounted, catalogWith(t, "reservedInstances: [{instanceType: m.large, count: 1}]"))
	assert.Equal(t, cloud.Price{Machine: 0.4, Overlay: -0.2, Prepaid: -0.1}, plan.PriceParts)
}

func TestACatalogOfCommitmentsAloneAddsToTheBuiltInOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "commitments.yaml")
	require.NoError(t, os.WriteFile(path, []byte("reservedInstances: [{instanceType: m5.large, count: 1}]"), 0o600))
	plan, _ := planOf(t, poolWith(onDemand)+replicasOf("web", 1, "cpu: 1", ""), "--catalog", path)
	assert.Equal(t, cloud.Price{Machine: 0.096, Disks: 0.002192, Prepaid: -0.096}, plan.PriceParts)
}

func TestAnOverlayKeepsToItsOfferingsAndTenancy(t *testing.T) {
	both := poolWith("{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}")
	inB := overlayOf("a", "requirements: ["+onDemand+", {key: topology.kubernetes.io/zone, operator: In, values: [b]}], capacity: {a.io/x: 1}")
	plan, _ := planOf(t, both+inB+replicasOf("web", 1, "a.io/x: 1", ""), catalogWith(t, ""))
	assert.Equal(t, "on-demand b", plan.Nodes[0].CapacityType+" "+plan.Nodes[0].Zone)

	const dedicated = "{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [dedicated]}"
	surcharge := overlayOf("a", "requirements: ["+dedicated+"], priceAdjustment: '+1'") + replicasOf("web", 1, "cpu: 100m", "")
	plan, _ = planOf(t, poolWith(onDemand+","+dedicated)+surcharge)
	assert.InDelta(t, 1, plan.PriceParts.Overlay, 1e-9)
	assert.Regexp(t, `^t3\.`, plan.Nodes[0].InstanceType, "no other burstable family is sold as dedicated")
	plan, _ = planOf(t, poolWith(onDemand)+surcharge)
	assert.Regexp(t, "match no machine", plan.InputWarnings)
}
