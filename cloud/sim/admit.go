package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// load is what pods hold of a node.
type load struct {
	requests corev1.ResourceList
	ports    []corev1.ContainerPort
}

func loadOf(pod *corev1.Pod) load {
	l := load{requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})}
	l.requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range append(sidecars, pod.Spec.Containers...) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				port.HostIP, port.Protocol = cmp.Or(port.HostIP, anyAddress), cmp.Or(port.Protocol, corev1.ProtocolTCP)
				l.ports = append(l.ports, port)
			}
		}
	}
	return l
}

const anyAddress = "0.0.0.0"

func (l *load) add(more load) {
	for name, quantity := range more.requests {
		sum := l.requests[name]
		sum.Add(quantity)
		l.requests[name] = sum
	}
	l.ports = append(l.ports, more.ports...)
}

// rejection is why a kubelet fails a pod, in the words of the pod's status.
type rejection struct{ reason, message string }

// checkAdmission applies a kubelet's admission rules to a new pod. It gives nil if all hold.
func checkAdmission(pod *corev1.Pod, wanted load, node *corev1.Node, held load) *rejection {
	for _, name := range slices.Sorted(maps.Keys(wanted.requests)) {
		request, used := wanted.requests[name], held.requests[name]
		room, offered := node.Status.Allocatable[name]
		total := request.DeepCopy()
		total.Add(used)
		if request.Sign() > 0 && (offered || !isDevice(name)) && total.Cmp(room) > 0 {
			return &rejection{"OutOf" + string(name), fmt.Sprintf("it requests %s of %s, and %s of %s are in use", &request, name, &used, &room)}
		}
	}
	if ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !ok {
		return &rejection{"NodeAffinity", "the node does not meet its selector or affinity"}
	}
	if pod.Spec.OS != nil && string(pod.Spec.OS.Name) != node.Labels[corev1.LabelOSStable] {
		return &rejection{"PodOSNotSupported", "the node has another operating system"}
	}
	for _, a := range wanted.ports {
		for _, b := range held.ports {
			if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || a.HostIP == anyAddress || b.HostIP == anyAddress) {
				return &rejection{"NodePorts", fmt.Sprintf("host port %d is in use", a.HostPort)}
			}
		}
	}
	evicts := func(taint *corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, evicts, true); found {
		return &rejection{"TaintToleration", "it does not tolerate " + taint.ToString()}
	}
	return nil
}
