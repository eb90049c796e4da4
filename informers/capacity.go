package informers

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/scheduler"
)

// Request is a ProvisioningRequest. Problem says why its spec could not be read, if so.
type Request struct {
	autoscalingv1.ProvisioningRequest
	Problem string
}

// Buffer is the same for a CapacityBuffer.
type Buffer struct {
	autoscalingv1beta1.CapacityBuffer
	Problem string
}

// PodTemplate is the pod that a PodTemplate would give.
type PodTemplate struct{ scheduler.Pod }

// ParseTemplate parses a PodTemplate.
func (c *Cluster) ParseTemplate(t *corev1.PodTemplate) *PodTemplate {
	return &PodTemplate{*c.parser.Template(&t.ObjectMeta, &t.Template)}
}

func readRequest(raw *unstructured.Unstructured) *Request {
	r := &Request{}
	r.ObjectMeta, r.Status = readPart[metav1.ObjectMeta](raw, "metadata"), readPart[autoscalingv1.ProvisioningRequestStatus](raw, "status")
	r.Spec, r.Problem = readSpec[autoscalingv1.ProvisioningRequestSpec](raw)
	return withoutHistory(r)
}

func readBuffer(raw *unstructured.Unstructured) *Buffer {
	b := &Buffer{}
	b.ObjectMeta, b.Status = readPart[metav1.ObjectMeta](raw, "metadata"), readPart[autoscalingv1beta1.CapacityBufferStatus](raw, "status")
	b.Spec, b.Problem = readSpec[autoscalingv1beta1.CapacityBufferSpec](raw)
	return withoutHistory(b)
}

func readPodGroup(raw *unstructured.Unstructured) *scheduler.Gang {
	return GangOf(&schedulingv1beta1.PodGroup{ObjectMeta: readPart[metav1.ObjectMeta](raw, "metadata"), Spec: readPart[schedulingv1beta1.PodGroupSpec](raw, "spec")})
}

// GangOf reduces a PodGroup. One without a gang policy has a MinCount of 0.
func GangOf(group *schedulingv1beta1.PodGroup) *scheduler.Gang {
	gang := &scheduler.Gang{Kind: api.KindPodGroup, ObjectMeta: withoutHistory(group).ObjectMeta}
	if policy := group.Spec.SchedulingPolicy.Gang; policy != nil {
		gang.MinCount = int(policy.MinCount)
	}
	if constraints := group.Spec.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		gang.TopologyKey = constraints.Topology[0].Key
	}
	return gang
}

// PodGroupVersions are those of Kubernetes 1.37 and 1.36, which agree in the fields that Joiner reads.
var PodGroupVersions = []schema.GroupVersion{schedulingv1beta1.SchemeGroupVersion, {Group: schedulingv1beta1.GroupName, Version: "v1alpha2"}}

// podGroupClient reads the first version that the API server has.
type podGroupClient struct{ dynamic dynamic.Interface }

func (p podGroupClient) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return firstServed(p, func(from dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return from.List(ctx, options)
	})
}

func (p podGroupClient) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return firstServed(p, func(from dynamic.ResourceInterface) (watch.Interface, error) { return from.Watch(ctx, options) })
}

func firstServed[R any](p podGroupClient, ask func(dynamic.ResourceInterface) (R, error)) (result R, err error) {
	for _, version := range PodGroupVersions {
		if result, err = ask(p.dynamic.Resource(version.WithResource("podgroups"))); !apierrors.IsNotFound(err) {
			break
		}
	}
	return result, err
}

// wantsCapacity returns an overlay of objects that bear on which virtual pods there are.
func wantsCapacity[T object](c *Cluster) *overlay[T] {
	return newOverlay(func(_, _ T) {
		c.revision++
		c.listener.CapacityWanted()
	})
}

func (c *Cluster) podGroupChanged(before, after *scheduler.Gang) {
	if before == nil || after == nil || before.MinCount != after.MinCount || before.TopologyKey != after.TopologyKey {
		c.withoutNodes.PodGroups = nil
		c.revision++
		c.listener.CapacityWanted()
	}
}

// gangs returns the PodGroups that constrain their pods.
func (c *Cluster) gangs() map[types.NamespacedName]*scheduler.Gang {
	gangs := maps.Clone(c.podGroups.items)
	maps.DeleteFunc(gangs, func(_ types.NamespacedName, g *scheduler.Gang) bool { return g.MinCount == 0 && g.TopologyKey == "" })
	return gangs
}

func oldestFirst[T object](t *overlay[T]) []T {
	return slices.SortedFunc(maps.Values(t.items), func(a, b T) int {
		return cmp.Or(compareAge(a, b), cmp.Compare(a.GetNamespace(), b.GetNamespace()))
	})
}

// Requests returns the ProvisioningRequests, oldest first.
func (c *Cluster) Requests() []*Request {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return oldestFirst(c.requests)
}

// Buffers returns the CapacityBuffers, oldest first, or none if they are switched off.
func (c *Cluster) Buffers() []*Buffer {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.planner.NoBuffers {
		return nil
	}
	return oldestFirst(c.buffers)
}

// PodTemplate returns the pod that a PodTemplate would give, or nil.
func (c *Cluster) PodTemplate(namespace, name string) *scheduler.Pod {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if template := c.podTemplates.items[types.NamespacedName{Namespace: namespace, Name: name}]; template != nil {
		return &template.Pod
	}
	return nil
}

// Workload returns a Deployment or a StatefulSet with its current template, or nil.
func (c *Cluster) Workload(namespace, kind, name string) *scheduler.Workload {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if kind == "StatefulSet" {
		return c.statefulSets.items[types.NamespacedName{Namespace: namespace, Name: name}]
	}
	return c.deployments.items[types.NamespacedName{Namespace: namespace, Name: name}]
}
