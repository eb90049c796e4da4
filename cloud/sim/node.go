package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
)

// nodeLabels are those that the kubelet and the cloud put on a new Node.
func (i *Instance) nodeLabels() map[string]string {
	labels := map[string]string{}
	for key, value := range i.Request.Labels {
		if kubeletMaySet(key) {
			labels[key] = value
		}
	}
	offering, _ := i.Type.Offering(i.Zone, i.CapacityType)
	// A stored machine may be of an offering that the catalog no longer has.
	offering.Zone, offering.CapacityType = i.Zone, i.CapacityType
	maps.Copy(labels, i.Type.NodeLabels(offering))
	maps.Copy(labels, api.LaunchLabels(i.Request.Labels))
	// To the fake EC2 a machine in a reservation is an on-demand one, and only its user data says otherwise.
	if i.Request.Labels[api.LabelCapacityType] == api.Reserved {
		labels[api.LabelCapacityType] = api.Reserved
	}
	for alias, key := range api.LabelAliases {
		if value, ok := labels[key]; ok {
			labels[alias] = value
		}
	}
	labels[corev1.LabelHostname] = i.NodeName()
	labels[LabelPrice] = strconv.FormatFloat(i.Price, 'f', -1, 64)
	return labels
}

func kubeletMaySet(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return !qualified || under("node.kubernetes.io") || under("kubelet.kubernetes.io") || !under("kubernetes.io") && !under("k8s.io")
}

func isDevice(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// report brings a Node's status up to date, and leaves alone what others have added.
func (i *Instance) report(status *corev1.NodeStatus, ready, devices bool, now time.Time) {
	fill := func(to *corev1.ResourceList, from corev1.ResourceList) {
		if *to == nil {
			*to = corev1.ResourceList{}
		}
		for name, quantity := range from {
			if devices && !i.Quirks.NoDevicePlugin || !isDevice(name) {
				(*to)[name] = quantity
			}
		}
	}
	fill(&status.Capacity, i.Type.Capacity)
	fill(&status.Allocatable, i.Type.Allocatable)
	fill(&status.Allocatable, i.Quirks.Allocatable)
	status.NodeInfo.KubeletVersion = "v1.34.0-sim"
	status.NodeInfo.OperatingSystem = i.Type.Labels[corev1.LabelOSStable]
	status.NodeInfo.Architecture = i.Type.Labels[corev1.LabelArchStable]

	set := func(kind corev1.NodeConditionType, value corev1.ConditionStatus, reason string) {
		at := metav1.NewTime(now)
		condition := corev1.NodeCondition{Type: kind, Status: value, Reason: reason, LastHeartbeatTime: at, LastTransitionTime: at}
		if n := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); n < 0 {
			status.Conditions = append(status.Conditions, condition)
		} else if status.Conditions[n].Status != value {
			status.Conditions[n] = condition
		}
	}
	set(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory")
	set(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure")
	set(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID")
	if ready {
		set(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady")
	} else {
		set(corev1.NodeReady, corev1.ConditionFalse, "KubeletNotReady")
	}
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
