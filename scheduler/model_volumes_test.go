package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func addClass(c *scenario.Case, pool string, zones ...string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: pool, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	if len(zones) > 0 {
		class.AllowedTopologies = []corev1.TopologySelectorTerm{{
			MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: "topology.ebs.csi.aws.com/zone", Values: zones}},
		}}
	}
	c.Classes = append(c.Classes, class)
	return class
}

func addUnboundClaim(c *scenario.Case, name string) scenario.Option {
	c.Claims = append(c.Claims, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}})
	return scenario.Mounts(name)
}

func scratch(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}},
	}}}
}

func TestAttachLimitsHoldBeforeACSINodeExists(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("db", 100, "10m", scratch))
	addClass(c, scenario.Driver)
	for i := range c.Pools[0].InstanceTypes {
		c.Pools[0].InstanceTypes[i].VolumeLimits = map[string]int32{scenario.Driver: 27}
	}
	c.AddNode("fresh", scenario.MachineOf(c.Pools[0], "small", "a"))
	c.CSINodes = nil
	plan := c.Solve()
	require.Len(t, plan.Order, 100)
	assert.Len(t, plan.Existing[0].Pods, 27)
	require.Len(t, plan.Nodes, 3)
	for _, node := range plan.Nodes {
		assert.LessOrEqual(t, len(node.Pods), 27)
	}
}

func TestAnUnboundClaimFollowsItsStorageClass(t *testing.T) {
	c := scenario.New(sizes("main"))
	class := addClass(c, scenario.Driver, "b")
	c.Add(scenario.Pods("db", 1, "1", addUnboundClaim(c, "data")))
	assert.Equal(t, []string{"b"}, zonesOf(c.Solve()))
	class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	assert.Equal(t, scheduler.VolumeUnavailable, c.Solve().Unschedulable[0].Code)
}

func TestPodsThatShareAnUnboundClaimShareAZone(t *testing.T) {
	c := scenario.New(sizes("main"))
	addClass(c, scenario.Driver)
	mounts := addUnboundClaim(c, "shared")
	c.Add(scenario.Pods("free", 2, "8", mounts), scenario.Pods("pinned", 1, "8", mounts, scenario.Selects(zone, "c")))
	assert.Equal(t, []string{"c", "c", "c"}, zonesOf(c.Solve()))
}

func TestAFreeVolumeServesOneClaim(t *testing.T) {
	c := scenario.New(sizes("main"))
	addClass(c, "kubernetes.io/no-provisioner")
	addFreeVolumes(c, "b")
	plan := c.Add(scenario.Pods("one", 1, "1", addUnboundClaim(c, "one")), scenario.Pods("two", 1, "1", addUnboundClaim(c, "two"))).Solve()
	assert.Equal(t, []string{"b"}, zonesOf(plan))
	assert.Contains(t, plan.Unschedulable[0].Reason(), "matches no free volume")
}

func TestAReadWriteOncePodClaimServesOnePod(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.AddVolume("default", "data", "a").Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	pods := scenario.Pods("db", 2, "1", scenario.Mounts("data"))
	assert.Equal(t, []string{"db-0"}, namesOf(solved(t, c.Add(pods)).Order))

	c.Pending = pods[:1]
	fill(c, "old", "a", pods[1])
	assert.Contains(t, c.Solve().Unschedulable[0].Reason(), "in use by db-1")
}

// addFreeVolumes adds an unclaimed volume in each zone, named so that they are tried in that order.
func addFreeVolumes(c *scenario.Case, zones ...string) {
	for i, name := range zones {
		c.AddVolume("default", fmt.Sprint("disk", i), name)
		c.Claims, c.Volumes[i].Spec.StorageClassName, c.Volumes[i].Status.Phase = nil, "standard", corev1.VolumeAvailable
	}
}

func TestAFreeVolumeIsChosenWhereItsPodCanRun(t *testing.T) {
	c := scenario.New(sizes("main"))
	addClass(c, scenario.Driver)
	addFreeVolumes(c, "a", "b", "a")
	c.Add(scenario.Pods("pinned", 1, "8", addUnboundClaim(c, "new"), scenario.Selects(zone, "c")),
		scenario.Pods("twodisks", 1, "8", addUnboundClaim(c, "one"), addUnboundClaim(c, "two")))
	assert.Equal(t, []string{"a", "c"}, zonesOf(c.Solve()))
}

func TestAReservedVolumeGoesToItsClaim(t *testing.T) {
	c := scenario.New(sizes("main"))
	addClass(c, scenario.Driver)
	addFreeVolumes(c, "a", "b")
	c.Volumes[1].Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: "data"}
	assert.Equal(t, []string{"b"}, zonesOf(c.Add(scenario.Pods("db", 1, "1", addUnboundClaim(c, "data"))).Solve()))
}
