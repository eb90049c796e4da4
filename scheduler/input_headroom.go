package scheduler

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
)

const (
	// headroomNamespace is not a valid name, so no real pod has it.
	headroomNamespace = "joiner.dev"
	maxHeadroomPods   = 2000
)

// HeadroomPods returns virtual pods for the spare room that pools ask for, in pieces of about a CPU.
// They have the lowest priority that buys a node, so that real pods go first at a limit.
func HeadroomPods(snapshot *Snapshot, parser *Parser, options Options) []*Pod {
	var pods []*Pod
	for _, pool := range snapshot.Pools {
		p := pool.Spec
		piece, count := headroomOf(p, snapshot.Nodes)
		if count == 0 || p.Problem != "" || p.Deleting {
			continue
		}
		spec := corev1.PodSpec{
			NodeSelector: map[string]string{p.Label(): p.Name}, Priority: &options.PriorityCutoff,
			Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: piece.list()}}},
		}
		for _, taint := range p.Taints {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
		}
		pod := parser.Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: headroomNamespace}, Spec: spec})
		pod.virtual = true
		pods = append(pods, pod.Replicas("headroom-"+p.Kind+"-"+p.Name, count)...)
	}
	return pods
}

func headroomOf(p *api.Pool, nodes []*Node) (piece resourceVector, count int) {
	if p.Settings.HeadroomPercent > 0 {
		return shareOfRequests(p, nodes)
	}
	total := toVector(p.Settings.Headroom, maxAmount)
	pieces := max(math.Ceil(float64(total.common[cpu])/1000), math.Ceil(float64(total.common[memory])/(8<<30)))
	for i, device := range total.other {
		// A device cannot be divided, so the one with the lowest count sets the number of pieces.
		if i == 0 || float64(device.value) < pieces {
			pieces = float64(device.value)
		}
	}
	if count = int(min(pieces, maxHeadroomPods)); count == 0 {
		return resourceVector{}, 0
	}
	list := corev1.ResourceList{}
	for name, value := range total.all {
		list[name] = toQuantity(name, (value+int64(count)-1)/int64(count))
	}
	return toVector(list, maxAmount), count
}

// shareOfRequests sizes headroom that is a percentage of the pool's requests. It rounds a piece's memory to a power of
// two, so that small changes in load do not change the slot key.
func shareOfRequests(p *api.Pool, nodes []*Node) (piece resourceVector, count int) {
	var requested resourceVector
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if node.owned && node.owner == p.Ref && !pod.IsDaemon() && !pod.Finished() && pod.DeletionTimestamp == nil {
				requested.add(&pod.Shape.requests, 1)
			}
		}
	}
	share := float64(p.Settings.HeadroomPercent) / 100
	cores, bytes := float64(requested.common[cpu])*share/1000, float64(requested.common[memory])*share
	pieces := min(maxHeadroomPods, max(math.Ceil(cores), math.Ceil(bytes/(8<<30))))
	if pieces == 0 {
		return resourceVector{}, 0
	}
	piece.common[cpu] = int64(math.Ceil(cores/pieces)) * 1000
	if bytes > 0 {
		piece.common[memory] = int64(math.Exp2(math.Ceil(math.Log2(bytes / pieces))))
	}
	return piece, int(pieces)
}
