// Package checker judges placements by kube-scheduler's filters. It is slow and plain on purpose,
// works on API objects, and shares no code with the planner.
package checker

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Cluster is the objects that decide whether a pod may go on a node.
type Cluster struct {
	Nodes []*corev1.Node
	// Pods count only if they are bound to one of Nodes and have not finished.
	Pods       []*corev1.Pod
	Namespaces []*corev1.Namespace
	Claims     []*corev1.PersistentVolumeClaim
	Volumes    []*corev1.PersistentVolume
	CSINodes   []*storagev1.CSINode
	// IgnoredTaints are the keys of taints that keep no pod away.
	IgnoredTaints []string
}

// Check returns why the pod may not be bound to the node, or nil if it may.
func (c *Cluster) Check(pod *corev1.Pod, nodeName string) error {
	node := c.Node(nodeName)
	if node == nil {
		return fmt.Errorf("the node %s does not exist", nodeName)
	}
	for _, filter := range []func(*corev1.Pod, *corev1.Node) error{
		c.Admits, c.checkRoom, c.checkPorts, c.checkVolumes, c.checkSpread, c.checkAffinity, c.checkAntiAffinity,
	} {
		if err := filter(pod, node); err != nil {
			return fmt.Errorf("%s/%s on %s: %w", pod.Namespace, pod.Name, nodeName, err)
		}
	}
	return nil
}

// Bind checks a placement and, if it is valid, adds a copy of the pod to the node.
func (c *Cluster) Bind(pod *corev1.Pod, nodeName string) error {
	if err := c.Check(pod, nodeName); err != nil {
		return err
	}
	bound := *pod
	bound.Spec.NodeName = nodeName
	c.Pods = append(slices.Clip(c.Pods), &bound)
	return nil
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *corev1.Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// Admits checks only the pod's node selector, node affinity and tolerations, as is done for a DaemonSet.
func (c *Cluster) Admits(pod *corev1.Pod, node *corev1.Node) error {
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	switch {
	case node.Spec.Unschedulable && !tolerates(pod, cordon):
		return errors.New("the node is cordoned")
	case !selects(pod, node):
		return errors.New("the node selector or affinity does not match")
	case !c.toleratesAll(pod, node):
		return errors.New("a taint is not tolerated")
	}
	return nil
}

func selects(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches
}

func (c *Cluster) toleratesAll(pod *corev1.Pod, node *corev1.Node) bool {
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(c.IgnoredTaints, taint.Key) && !tolerates(pod, taint) {
			return false
		}
	}
	return true
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	for _, t := range pod.Spec.Tolerations {
		effect := t.Effect == "" || t.Effect == taint.Effect
		key := t.Key == "" || t.Key == taint.Key
		value := t.Operator == corev1.TolerationOpExists || t.Value == taint.Value
		if effect && key && value {
			return true
		}
	}
	return false
}

func (c *Cluster) podsOn(node *corev1.Node) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range c.Pods {
		if pod.Spec.NodeName == node.Name && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			pods = append(pods, pod)
		}
	}
	return pods
}

func requests(pod *corev1.Pod) corev1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	list[corev1.ResourcePods] = resource.MustParse("1")
	return list
}

func (c *Cluster) checkRoom(pod *corev1.Pod, node *corev1.Node) error {
	var held []corev1.ResourceList
	for _, other := range c.podsOn(node) {
		held = append(held, requests(other))
	}
	for name, wanted := range requests(pod) {
		total := wanted.DeepCopy()
		for _, other := range held {
			total.Add(other[name])
		}
		if room := node.Status.Allocatable[name]; !wanted.IsZero() && total.Cmp(room) > 0 {
			return fmt.Errorf("out of %s: %s of %s", name, &total, &room)
		}
	}
	return nil
}

func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	containers := slices.Clone(pod.Spec.Containers)
	for _, container := range pod.Spec.InitContainers {
		if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			containers = append(containers, container)
		}
	}
	var ports []corev1.ContainerPort
	for _, container := range containers {
		for _, port := range container.Ports {
			if port.Protocol == "" {
				port.Protocol = corev1.ProtocolTCP
			}
			if port.HostIP == "0.0.0.0" {
				port.HostIP = ""
			}
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func (c *Cluster) checkPorts(pod *corev1.Pod, node *corev1.Node) error {
	for _, wanted := range hostPorts(pod) {
		for _, other := range c.podsOn(node) {
			for _, taken := range hostPorts(other) {
				address := wanted.HostIP == taken.HostIP || wanted.HostIP == "" || taken.HostIP == ""
				if address && wanted.HostPort == taken.HostPort && wanted.Protocol == taken.Protocol {
					return fmt.Errorf("%s holds the host port %d", other.Name, taken.HostPort)
				}
			}
		}
	}
	return nil
}
