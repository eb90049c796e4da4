// Package userdata writes what a machine needs in order to join, merged with the user's own user data.
package userdata

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/sizing"
)

// maxSize is EC2's limit, before base64.
const maxSize = 16 << 10

// Cluster is what a kubelet must know of its cluster.
type Cluster struct {
	Name     string
	Endpoint string
	// CABundle is base64.
	CABundle    string
	ServiceCIDR string
}

// IPv6 reports whether pods and services have IPv6 addresses.
func (c Cluster) IPv6() bool { return strings.Contains(c.ServiceCIDR, ":") }

// dnsAddress is the tenth of the service range, where EKS puts the cluster's DNS. AL2023 works it out
// for itself, and the other images guess it from the machine's own network.
func (c Cluster) dnsAddress() string {
	services, _ := netip.ParsePrefix(c.ServiceCIDR) // Validate has checked it.
	address := services.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address.String()
}

// Node is everything that goes into user data.
type Node struct {
	Family  string
	Cluster Cluster
	// Labels that a kubelet may not set are left out.
	Labels map[string]string
	Taints []corev1.Taint
	// Kubelet's PodsPerCore must already be folded into MaxPods.
	Kubelet awsv1.Kubelet
	RAID0   bool
	// UserData is the node class's own.
	UserData string
}

// Render returns the user data, not yet in base64. The same node always gives the same bytes.
func Render(node Node) ([]byte, error) {
	if err := node.validate(); err != nil {
		return nil, err
	}
	node.Labels = maps.Clone(node.Labels)
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return !kubeletMaySet(key) })
	windows := sizing.Class{Family: node.Family}.Windows()
	node.Kubelet.EvictionHard = withUsualThresholds(node.Kubelet.EvictionHard, windows)

	var data []byte
	var err error
	switch family := node.Family; {
	case windows:
		data, err = renderWindows(node)
	case family == sizing.AL2023:
		data, err = renderAL2023(node)
	case family == sizing.AL2:
		data, err = renderAL2(node)
	case family == sizing.Bottlerocket:
		data, err = renderBottlerocket(node)
	case family == sizing.Custom:
		data = []byte(node.UserData)
	default:
		return nil, fmt.Errorf("amiFamily: %s is not supported", node.Family)
	}
	if err != nil {
		return nil, fmt.Errorf("userData: %w", err)
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("userData: comes to %d bytes with what a node needs in order to join, and EC2 takes at most 16 KB (%d)", len(data), maxSize)
	}
	return data, nil
}

// withUsualThresholds completes a user's thresholds, because a kubelet that is given one drops the others.
func withUsualThresholds(own map[string]string, windows bool) map[string]string {
	if len(own) == 0 {
		return nil
	}
	all := map[string]string{"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"}
	if windows {
		all = map[string]string{"memory.available": sizing.WindowsMemoryThreshold, "nodefs.available": "10%"}
	}
	maps.Copy(all, own)
	return all
}

var kubeletLabels = []string{
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	"beta.kubernetes.io/os", "beta.kubernetes.io/arch", corev1.LabelInstanceType,
	corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
}

// kubeletMaySet reports whether a kubelet starts when it is given the label.
func kubeletMaySet(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return !prefixed || !under("kubernetes.io") && !under("k8s.io") ||
		under("kubelet.kubernetes.io") || under("node.kubernetes.io") || slices.Contains(kubeletLabels, key)
}

// pairs renders a map as a kubelet's flags take it.
func pairs(values map[string]string, separator string) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, key+separator+values[key])
	}
	return strings.Join(list, ",")
}
