package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// BenchmarkThousandPodsWithClaims plans 20 workloads, each with a claim of its own kind, against the built-in catalog.
func BenchmarkThousandPodsWithClaims(b *testing.B) {
	selector := func(expression string) []resourcev1.DeviceSelector {
		return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
	}
	pool := api.FromNodePool(&v1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
	pool.Problem = ""
	snapshot := &scheduler.Snapshot{Pools: []scheduler.Pool{{Spec: pool, InstanceTypes: catalog.Builtin().InstanceTypes(nil)}}, Devices: &scheduler.Devices{
		Classes:   map[string]*resourcev1.DeviceClass{"gpu": {Spec: resourcev1.DeviceClassSpec{Selectors: selector("device.driver == 'gpu.nvidia.com'")}}},
		Templates: map[types.NamespacedName]*resourcev1.ResourceClaimTemplate{},
	}}
	parser := scheduler.NewParser()
	for i := range 20 {
		name, template := fmt.Sprint("model", i), &resourcev1.ResourceClaimTemplate{}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpus", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: "gpu", Count: 1 << (i % 4),
			Selectors: selector(fmt.Sprintf("device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('%dGi'))", 3*i)),
		}}}
		snapshot.Devices.Templates[types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: name}] = template
		for _, pod := range scenario.Pods(name, 50, fmt.Sprint(1+i%3)) {
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: &name}}
			snapshot.Pending = append(snapshot.Pending, parser.Pod(pod))
		}
	}
	for b.Loop() {
		plan := scheduler.Solve(snapshot, scheduler.DefaultOptions())
		require.Empty(b, plan.Unschedulable)
		b.ReportMetric(float64(len(plan.Nodes)), "nodes")
	}
}
