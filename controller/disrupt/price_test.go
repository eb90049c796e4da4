package disrupt_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/catalog/catalogtest"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func machinesBy(r *rig.Rig, key func(sim.Instance) string) map[string]int {
	counts := map[string]int{}
	for _, machine := range r.Cloud.Instances() {
		counts[key(machine)]++
	}
	return counts
}

func capacityType(machine sim.Instance) string { return machine.CapacityType }

func TestPrepaidMachinesStayAndSpotMovesIntoAnIdleCommitment(t *testing.T) {
	prepaid := *catalogtest.Common()
	prepaid.Commitments.ReservedInstances = []catalog.ReservedInstances{{InstanceType: small, Count: 2}}
	rig.Run(t, rig.Setup{Cloud: sim.Options{Catalog: &prepaid}}, func(r *rig.Rig) {
		pool := consolidating(small)
		pool.Spec.Template.Spec.Requirements[0] = rig.In(api.LabelCapacityType, api.OnDemand, api.Spot)
		r.Add(pool, rig.Deployment("first", 2, "1"))
		r.AwaitRunning("first", 2, upSoon)
		r.Add(rig.Deployment("second", 3, "1"))
		r.AwaitRunning("second", 3, upSoon)
		r.Pass(2 * time.Hour)
		assert.Equal(t, map[string]int{api.OnDemand: 2, api.Spot: 3}, machinesBy(r, capacityType))
		assert.Empty(t, r.Evicted())

		r.Scale("first", 0)
		r.Pass(2 * time.Hour)
		assert.Equal(t, map[string]int{api.OnDemand: 2, api.Spot: 1}, machinesBy(r, capacityType))
		assert.Len(t, r.Evicted(), 2)
		assert.Empty(t, r.Events("ConsolidationLoop"))
	})
}

func TestAnOverlayBearsOnLaunchesAndConsolidationAndDriftsNothing(t *testing.T) {
	const slice = "example.com/slice"
	overlay := func(name, instanceType string, spec v1alpha1.NodeOverlaySpec) *v1alpha1.NodeOverlay {
		spec.Requirements = []v1alpha1.Requirement{{Key: corev1.LabelInstanceTypeStable, Operator: v1.In, Values: []string{instanceType}}}
		return &v1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	}
	instanceType := func(machine sim.Instance) string { return machine.InstanceType }
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(consolidating(small, "m5.large"), rig.Deployment("web", 2, "100m", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Resources.Requests[slice] = resource.MustParse("1")
		}))
		r.Pass(time.Minute)
		assert.Zero(t, r.Launches())
		slices := v1alpha1.NodeOverlaySpec{Capacity: corev1.ResourceList{slice: resource.MustParse("1")}}
		r.Add(overlay("small-slices", small, slices))
		r.AwaitRunning("web", 2, upSoon)
		r.Add(overlay("large-slices", "m5.large", slices))
		r.Pass(time.Hour)
		assert.Equal(t, map[string]int{small: 2}, machinesBy(r, instanceType))
		assert.Empty(t, r.Evicted())

		r.Add(overlay("discount-b", "m5.large", v1alpha1.NodeOverlaySpec{PriceAdjustment: "-80%"}), overlay("discount-a", "m5.large", v1alpha1.NodeOverlaySpec{Price: "9"}))
		r.Pass(2 * time.Hour)
		assert.Equal(t, map[string]int{"m5.large": 2}, machinesBy(r, instanceType))
		reason := func(name string) string {
			return v1.FindCondition(sandbox.Get[*v1alpha1.NodeOverlay](r.Cluster, "", name).Status.Conditions, "ValidationSucceeded").Reason
		}
		assert.Equal(t, []string{"Conflict", "ValidationSucceeded"}, []string{reason("discount-a"), reason("discount-b")})
	})
}

func TestPodsAreNotMovedOntoABurstableNodeWhoseCreditsWouldCostMore(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := consolidating("c6a.large", "t3a.xlarge")
		r.Add(pool, rig.Deployment("web", 1, "1900m"))
		r.AwaitRunning("web", 1, upSoon)
		r.Add(rig.Deployment("cache", 1, "1600m", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("12Gi")
		}))
		r.AwaitRunning("cache", 1, upSoon)
		r.Pass(2 * time.Hour)
		assert.Empty(t, r.Evicted(), "1.9 CPUs of credits cost 0.095 USD/h, and the c6a.large 0.079")
		assert.Len(t, r.Nodes(), 2)
	})
}
