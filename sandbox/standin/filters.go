package standin

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// podInfo is a pod's spec, parsed.
type podInfo struct {
	generation int64
	requests   map[corev1.ResourceName]int64
	// nonZeroRequests are the requests that are scored, with a default for each that a container lacks.
	nonZeroRequests cpuAndMemory
	// resources are the keys of requests, in order.
	resources              []corev1.ResourceName
	ports                  []corev1.ContainerPort
	nodes                  nodeaffinity.RequiredNodeAffinity
	affinity, antiAffinity []term
}

var defaultRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("200Mi")}

func amountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func (s *Set) podInfoOf(pod *corev1.Pod) *podInfo {
	if n, ok := s.podInfo[pod.UID]; ok && n.generation == pod.Generation {
		return n
	}
	n := &podInfo{generation: pod.Generation, nodes: nodeaffinity.GetRequiredNodeAffinity(pod), requests: map[corev1.ResourceName]int64{corev1.ResourcePods: 1}}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if quantity.Sign() > 0 {
			n.requests[name] = amountOf(name, quantity)
		}
	}
	nonZero := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{NonMissingContainerRequests: defaultRequests})
	for i, name := range scoredResources {
		n.nonZeroRequests[i] = amountOf(name, nonZero[name])
	}
	n.resources = slices.Sorted(maps.Keys(n.requests))
	for _, container := range pod.Spec.InitContainers {
		if container.RestartPolicy != nil {
			n.ports = append(n.ports, container.Ports...)
		}
	}
	for _, container := range pod.Spec.Containers {
		n.ports = append(n.ports, container.Ports...)
	}
	n.ports = slices.DeleteFunc(n.ports, func(port corev1.ContainerPort) bool { return port.HostPort <= 0 })
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		n.affinity = termsOf(pod, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		n.antiAffinity = termsOf(pod, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	s.podInfo[pod.UID] = n
	return n
}

// trial tries one pod on the nodes of a cycle.
type trial struct {
	*cycle
	*podInfo
	pod *corev1.Pod
	// topology is counted once a node has passed the cheap rules.
	topology *topology
}

func (c *cycle) newTrial(pod *corev1.Pod) *trial {
	return &trial{cycle: c, podInfo: c.podInfoOf(pod), pod: pod}
}

var cordon = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}

// misfit names a rule that keeps the pod off a node, or returns "".
func (t *trial) misfit(h *host) string {
	switch {
	case h.Spec.Unschedulable && hasUntoleratedTaint(cordon, t.pod.Spec.Tolerations):
		return "the node is cordoned"
	case hasUntoleratedTaint(h.Spec.Taints, t.pod.Spec.Tolerations):
		return "a taint is not tolerated"
	case !t.selects(h):
		return "the node selector or affinity does not match"
	case portsClash(t.ports, h.ports):
		return "a host port is in use"
	}
	for _, name := range t.resources {
		if h.used[name]+t.requests[name] > amountOf(name, h.Status.Allocatable[name]) {
			return "Insufficient " + string(name)
		}
	}
	if reason := t.volumeMisfit(h); reason != "" {
		return reason
	}
	if t.topology == nil {
		t.topology = t.countTopology()
	}
	return t.topology.misfit(h)
}

func (t *trial) selects(h *host) bool {
	matches, _ := t.nodes.Match(h.Node) // A malformed term matches nothing.
	return matches
}

func portsClash(wanted, held []corev1.ContainerPort) bool {
	const everywhere = "0.0.0.0"
	for _, a := range wanted {
		for _, b := range held {
			ipA, ipB := cmp.Or(a.HostIP, everywhere), cmp.Or(b.HostIP, everywhere)
			if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (ipA == ipB || ipA == everywhere || ipB == everywhere) {
				return true
			}
		}
	}
	return false
}
