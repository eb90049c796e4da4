package controller_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// keepingPool never removes a node for being empty.
func keepingPool(instanceTypes ...string) *v1.NodePool {
	pool := rig.Pool("default", instanceTypes...)
	pool.Spec.Disruption.ConsolidateAfter = api.Never
	return pool
}

func consolidatingPool(instanceTypes ...string) *v1.NodePool {
	pool := rig.Pool("default", instanceTypes...)
	pool.Spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	return pool
}

func consuming(request string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{autoscalingv1.AnnotationConsume: request}
	}
}

func awaitRequest(r *rig.Rig, name, condition string, within time.Duration) {
	r.T.Helper()
	r.Await(name+" is "+condition, within, func() bool { return r.RequestIs(name, condition) })
}

func TestARequestsRoomIsKeptUntilItsPodsCome(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(consolidatingPool("m5.xlarge"), rig.PodTemplate("worker", "3"), rig.Request("first", "worker", 3))
		awaitRequest(r, "first", autoscalingv1.Accepted, 5*time.Second)
		assert.False(t, r.RequestIs("first", autoscalingv1.Provisioned), "its nodes are still starting")
		awaitRequest(r, "first", autoscalingv1.Provisioned, upSoon)
		assert.Len(t, r.Nodes(), 3)

		check := rig.Request("check", "worker", 1)
		check.Spec.ProvisioningClassName = autoscalingv1.ClassCheck
		r.Restart()
		r.Add(check, rig.Request("second", "worker", 2))
		r.Pass(6 * time.Minute)
		assert.Equal(t, 5, r.Launches(), "booked room is not another request's, and is not consolidated")
		assert.Len(t, r.Nodes(), 5)
		assert.Equal(t, "CapacityIsNotFound", r.RequestCondition("check", autoscalingv1.Provisioned).Reason)
		r.Remove(check)

		r.Add(rig.Deployment("job", 3, "3", consuming("first")))
		awaitRequest(r, "first", autoscalingv1.BookingExpired, 30*time.Second)
		assert.Equal(t, "Consumed", r.RequestCondition("first", autoscalingv1.BookingExpired).Reason)
		awaitRequest(r, "second", autoscalingv1.BookingExpired, 6*time.Minute)
		r.Pass(time.Minute)
		assert.Len(t, r.Nodes(), 3)
		assert.Equal(t, 5, r.Launches())
		writes := r.Writes()
		r.Pass(10 * time.Minute)
		assert.Equal(t, writes, r.Writes())
	})
}

func TestCheckingCapacityBuysNothingAndBooksWhatItFinds(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(keepingPool("m5.xlarge"), rig.PodTemplate("worker", "1"), rig.Deployment("web", 1, "1500m"))
		r.AwaitRunning("web", 1, upSoon)
		for _, name := range []string{"a", "b"} {
			request := rig.Request(name, "worker", 2)
			request.Spec.ProvisioningClassName, request.Spec.Parameters = autoscalingv1.ClassCheck, map[string]string{"noRetry": "true"}
			r.Add(request)
			r.Pass(2 * time.Second)
		}
		assert.True(t, r.RequestIs("a", autoscalingv1.Provisioned))
		assert.Contains(t, r.RequestCondition("b", autoscalingv1.Failed).Message, "room for 0 of its 2 pods")
		assert.Equal(t, 1, r.Launches())

		r.Scale("web", 2)
		awaitRequest(r, "a", autoscalingv1.CapacityRevoked, 30*time.Second)
	})
}

func TestABookingKeepsItsMachinesUntilItsEndIsStored(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(keepingPool("m5.xlarge"), rig.PodTemplate("worker", "3"), rig.Request("job", "worker", 2))
		awaitRequest(r, "job", autoscalingv1.Provisioned, 5*time.Minute)
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Writes() && strings.HasPrefix(request.Resource, "provisioningrequests") {
				return sandbox.Fault{Err: assert.AnError}
			}
			return sandbox.Fault{}
		})
		r.Pass(12 * time.Minute)
		assert.Len(t, r.Cloud.Instances(), 2)

		r.Client.Intercept(func(sandbox.Request) sandbox.Fault { return sandbox.Fault{} })
		awaitRequest(r, "job", autoscalingv1.BookingExpired, 5*time.Minute)
		r.Pass(time.Minute)
		assert.Empty(t, r.Cloud.Instances())
	})
}

func TestAStockOutPartWayIsMadeUpForElsewhereOrGivenBack(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "m5a.xlarge"}, Limit: 2}, sim.Shortage{Failure: cloud.Failure{InstanceType: "m5.xlarge"}, Limit: 1})
		r.Add(keepingPool("m5a.xlarge", "m5.xlarge"), rig.PodTemplate("worker", "3"), rig.Request("large", "worker", 4), rig.Deployment("early", 4, "3", consuming("large")))
		r.Pass(time.Minute)
		assert.Empty(t, r.Cloud.Instances())
		assert.Contains(t, r.Events("GivenBack"), "ProvisioningRequest/default/large")
		assert.Contains(t, r.RequestCondition("large", autoscalingv1.Provisioned).Message, "out of stock")
		assert.Contains(t, r.Events("AwaitsRequest"), "its ProvisioningRequest large is not provisioned")

		awaitRequest(r, "large", autoscalingv1.Failed, 30*time.Minute)
		r.Pass(time.Minute)
		r.Add(rig.Request("small", "worker", 3))
		r.Scale("early", 0)
		awaitRequest(r, "small", autoscalingv1.Provisioned, 5*time.Minute)
		assert.Len(t, r.Cloud.Instances(), 3)
	})
}

func TestAGangTriesTypesTogetherThatRanOutAtDifferentTimes(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "m5a.xlarge"}})
		r.Add(keepingPool("m5a.xlarge", "m5.xlarge"), rig.Deployment("first", 1, "3", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.NodeSelector = map[string]string{corev1.LabelInstanceTypeStable: "m5a.xlarge"}
		}))
		r.Pass(time.Minute)
		r.Scale("first", 0)
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "m5a.xlarge"}, Limit: 2}, sim.Shortage{Failure: cloud.Failure{InstanceType: "m5.xlarge"}, Limit: 1})
		r.Add(rig.PodTemplate("worker", "3"), rig.Request("job", "worker", 3))
		awaitRequest(r, "job", autoscalingv1.Provisioned, 10*time.Minute)
	})
}

func TestMalformedRequestsSayWhyAndDelayNobody(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		huge, unknown, foreign := rig.Request("huge", "worker", 1<<30), rig.Request("unknown", "worker", 1), rig.Request("foreign", "worker", 1)
		unknown.Spec.Parameters, foreign.Spec.ProvisioningClassName = map[string]string{"speed": "high"}, "queued-provisioning.gke.io"
		r.Add(rig.Pool("default", "m5.xlarge"), rig.PodTemplate("worker", "3"), huge, unknown, foreign, rig.Request("lost", "missing", 1), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		assert.Equal(t, 1, r.Launches())
		assert.Contains(t, r.RequestCondition("huge", autoscalingv1.Failed).Message, "the limit is 20000")
		assert.Contains(t, r.RequestCondition("unknown", autoscalingv1.Failed).Message, "spec.parameters.speed: is not supported")
		assert.Contains(t, r.Events("PodTemplateNotFound"), "the PodTemplate missing does not exist")
		assert.Zero(t, r.RequestCondition("foreign", autoscalingv1.Accepted))
	})
}

func podGroup(name string, minCount int32) *schedulingv1beta1.PodGroup {
	return &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}, Spec: schedulingv1beta1.PodGroupSpec{
		SchedulingPolicy:      schedulingv1beta1.PodGroupSchedulingPolicy{Gang: &schedulingv1beta1.GangSchedulingPolicy{MinCount: minCount}},
		SchedulingConstraints: &schedulingv1beta1.PodGroupSchedulingConstraints{Topology: []schedulingv1beta1.TopologyConstraint{{Key: corev1.LabelTopologyZone}}},
	}}
}

func inGroup(name string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &name}
	}
}

func TestAPodGroupMovesToAZoneThatHasAllOfItsMachines(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{Zone: "us-east-1a"}, Limit: 2})
		r.Add(keepingPool("m5.xlarge"), podGroup("train", 3), rig.Deployment("train", 2, "3", inGroup("train")))
		r.Pass(time.Minute)
		assert.Zero(t, r.Launches())
		assert.Contains(t, r.Events("IncompleteGang"), "only 2 of its 3 pods exist")

		r.Scale("train", 3)
		r.AwaitRunning("train", 3, 2*upSoon)
		assert.Contains(t, r.Events("GivenBack"), "PodGroup/default/train")
		require.Len(t, r.Cloud.Instances(), 3)
		for _, machine := range r.Cloud.Instances() {
			assert.Equal(t, r.Cloud.Instances()[0].Zone, machine.Zone)
		}
	})
}

func TestNoPartOfAGangIsEvictedToSaveMoney(t *testing.T) {
	for _, gang := range []bool{true, false} {
		t.Run(fmt.Sprint(gang), func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				if gang {
					r.Add(podGroup("train", 2))
				}
				r.Add(consolidatingPool("m5.8xlarge"), rig.Deployment("train", 2, "500m", inGroup("train")))
				r.AwaitRunning("train", 2, upSoon)
				r.EditPool("default", func(pool *v1.NodePool) { pool.Spec = consolidatingPool("m5.large", "m5.8xlarge").Spec })
				r.Pass(time.Hour)
				assert.Equal(t, gang, len(r.Evicted()) == 0)
			})
		})
	}
}

func TestABufferKeepsRoomAheadOfItsWorkload(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		buffer := &autoscalingv1beta1.CapacityBuffer{ObjectMeta: metav1.ObjectMeta{Name: "spare", Namespace: "default"}, Spec: autoscalingv1beta1.CapacityBufferSpec{
			ScalableRef: &autoscalingv1beta1.ScalableRef{APIGroup: "apps", Kind: "Deployment", Name: "web"}, Replicas: new(int32(1)), Percentage: new(int32(50)),
		}}
		settle := func(nodes int, replicas int32) {
			r.Pass(10 * time.Minute)
			status := sandbox.Get[*autoscalingv1beta1.CapacityBuffer](r.Cluster, "default", "spare").Status
			assert.Equal(t, &replicas, status.Replicas)
			assert.Equal(t, "FitsExistingCapacity", v1.FindCondition(status.Conditions, autoscalingv1beta1.Provisioning).Reason)
			assert.Len(t, r.Nodes(), nodes)
		}
		r.Add(consolidatingPool("m5.xlarge"), buffer, rig.Deployment("web", 0, "3"))
		settle(1, 1)
		r.Scale("web", 3)
		r.AwaitRunning("web", 1, 5*time.Second)
		settle(5, 2)
		r.Remove(buffer)
		r.Pass(10 * time.Minute)
		assert.Len(t, r.Nodes(), 3)
	})
}

func TestSpareRoomIsNeverLackingDuringAConsolidation(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(consolidatingPool("m5.8xlarge"), rig.PodTemplate("worker", "1500m"), rig.Deployment("web", 1, "200m"), &autoscalingv1beta1.CapacityBuffer{
			ObjectMeta: metav1.ObjectMeta{Name: "spare", Namespace: "default"},
			Spec:       autoscalingv1beta1.CapacityBufferSpec{PodTemplateRef: &autoscalingv1.Reference{Name: "worker"}, Replicas: new(int32(1))},
		})
		r.AwaitRunning("web", 1, upSoon)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec = consolidatingPool("m5.large", "m5.8xlarge").Spec })
		r.Await("the large node has gone", time.Hour, func() bool { return r.Price() < 1 })
		r.Pass(5 * time.Minute)
		assert.Equal(t, 2, r.Launches(), "the move's replacement holds the buffer too")
	})
}

func TestARequestWhoseNodesDoNotHoldItIsNotBoughtForEver(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks {
			return sim.Quirks{Taints: []corev1.Taint{{Key: "unknown", Effect: corev1.TaintEffectNoSchedule}}}
		})
		r.Add(keepingPool("m5.xlarge"), rig.PodTemplate("worker", "3"), rig.Request("job", "worker", 1))
		r.Pass(8 * time.Minute)
		assert.LessOrEqual(t, r.Launches(), 4)
		assert.Contains(t, r.RequestCondition("job", autoscalingv1.Provisioned).Message, "times in a row")
		assert.Empty(t, r.Cloud.Instances())
	})
}
