package nodeclass

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/userdata"
	"joiner.dev/joiner/cloud/catalog"
)

// EFAOnly is the type of an interface that carries no IP traffic.
const EFAOnly = "efa-only"

// Sizing is what, beside the class, decides how much of a machine pods get.
type Sizing struct {
	// Kubelet may be nil.
	Kubelet        *awsv1.Kubelet
	MemoryOverhead float64
	ReservedENIs   int64
	IPv6           bool
}

// Fit is an instance type as a class runs it.
type Fit struct {
	// Type has no offerings yet.
	Type  cloud.InstanceType
	Image string
	// Kubelet holds the settings that make a node come out as Type says.
	Kubelet awsv1.Kubelet
}

// Fit reports false for a type that the class cannot run.
func (r *Resolved) Fit(info *instancetype.Info, sizing Sizing) (Fit, bool) {
	spec := &r.Class.Spec
	fit := Fit{Image: r.image(info), Kubelet: ptr.Deref(sizing.Kubelet, awsv1.Kubelet{})}
	pods := podLimit(spec, info, sizing)
	if fit.Image == "" || pods <= 0 || !r.admits(info, sizing.IPv6) {
		return Fit{}, false
	}
	fit.Kubelet.MaxPods, fit.Kubelet.PodsPerCore = new(int32(pods)), nil

	capacity := info.Capacity(sizing.MemoryOverhead)
	capacity[corev1.ResourceEphemeralStorage] = ephemeralStorage(spec, info)
	// Bottlerocket reserves memory by the pod limit that it is given, and Amazon Linux by the type's own.
	if spec.AMIFamily == userdata.Bottlerocket {
		capacity[corev1.ResourcePods] = *resource.NewQuantity(pods, resource.DecimalSI)
	}
	if len(spec.NetworkInterfaces) > 0 {
		delete(capacity, instancetype.ResourceEFA)
		if adapters := countInterfaces(spec, isEFAOnly); adapters > 0 {
			capacity[instancetype.ResourceEFA] = *resource.NewQuantity(adapters, resource.DecimalSI)
		}
	}
	// AL2 takes reservations as a flag, which replaces all of the image's.
	if spec.AMIFamily == userdata.AL2 && len(fit.Kubelet.KubeReserved) > 0 {
		reserved := catalog.KubeReserved(capacity)
		maps.Copy(reserved, fit.Kubelet.KubeReserved)
		fit.Kubelet.KubeReserved = reserved
	}
	volumes := info.Attachments() - bootVolumes(spec) - int64(max(0, len(spec.NetworkInterfaces)-1))
	fit.Type = cloud.InstanceType{
		Name: info.Name, Labels: info.Labels, Capacity: capacity,
		VolumeLimits: map[string]int32{"ebs.csi.aws.com": int32(max(0, volumes))},
	}
	catalog.Size(&fit.Type, &fit.Kubelet)
	return fit, true
}

func podLimit(spec *awsv1.EC2NodeClassSpec, info *instancetype.Info, sizing Sizing) int64 {
	taken := countInterfaces(spec, func(i awsv1.NetworkInterface) bool { return isEFAOnly(i) && i.NetworkCardIndex == 0 })
	pods := info.Pods(sizing.ReservedENIs + taken)
	kubelet := ptr.Deref(sizing.Kubelet, awsv1.Kubelet{})
	if limit := ptr.Deref(kubelet.MaxPods, 0); limit > 0 {
		pods = int64(limit)
	}
	if perCore := ptr.Deref(kubelet.PodsPerCore, 0); perCore > 0 {
		pods = min(pods, int64(perCore)*info.CPUs)
	}
	return pods
}

func (r *Resolved) admits(info *instancetype.Info, ipv6 bool) bool {
	spec := &r.Class.Spec
	needsNitro := ipv6 || spec.ConnectionTracking != nil || ptr.Deref(spec.IPPrefixCount, 0) > 0
	switch {
	case spec.AMIFamily == userdata.AL2023 && info.Family == "a1",
		needsNitro && info.Xen,
		ipv6 && !info.IPv6,
		r.Placement != nil && !slices.Contains(info.PlacementStrategies, r.Placement.Strategy),
		countInterfaces(spec, isEFAOnly) > info.EFACards:
		return false
	}
	return !slices.ContainsFunc(spec.NetworkInterfaces, func(i awsv1.NetworkInterface) bool {
		return int(i.NetworkCardIndex) >= len(info.Cards) || int64(i.DeviceIndex) >= info.Cards[i.NetworkCardIndex]
	})
}

func isEFAOnly(i awsv1.NetworkInterface) bool { return i.InterfaceType == EFAOnly }

func countInterfaces(spec *awsv1.EC2NodeClassSpec, matches func(awsv1.NetworkInterface) bool) (count int64) {
	for _, i := range spec.NetworkInterfaces {
		if matches(i) {
			count++
		}
	}
	return count
}
