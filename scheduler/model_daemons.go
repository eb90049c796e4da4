package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// daemon is a DaemonSet with the sizes of its real pods. Those differ from the template's after LimitRanges,
// injected sidecars, a RuntimeClass's overhead or a vertical autoscaler, and may differ from node to node.
type daemon struct {
	*DaemonSet
	inPool   map[api.Ref]daemonSizes
	anywhere daemonSizes
	devices  []deviceUse
}

// daemonSizes says what a DaemonSet's pod takes on machines of rising size. Each step is larger than the
// one before, and the last holds for all larger machines too.
type daemonSizes []daemonSize

type daemonSize struct {
	// milliCPU is the capacity of the largest machine for which it holds.
	milliCPU int64
	requests resourceVector
}

func (s daemonSizes) index(milliCPU int64) int {
	i, _ := slices.BinarySearchFunc(s, milliCPU, func(size daemonSize, c int64) int { return cmp.Compare(size.milliCPU, c) })
	return min(i, len(s)-1)
}

func (d *daemon) sizesIn(pool api.Ref) daemonSizes {
	if sizes, ok := d.inPool[pool]; ok {
		return sizes
	}
	return d.anywhere
}

// requestsOn returns what the pod would take on a pool's machine with so much CPU.
func (d *daemon) requestsOn(pool api.Ref, milliCPU int64) *resourceVector {
	sizes := d.sizesIn(pool)
	if len(sizes) == 0 {
		return &d.pod.Shape.requests
	}
	return &sizes[sizes.index(milliCPU)].requests
}

// daemonPod is a DaemonSet's bound pod. Those with equal samples tell the same about the DaemonSet's size.
type daemonPod struct {
	*Pod
	sample unique.Handle[daemonSample]
}

// daemonSample is what matters of a DaemonSet's pod and of its node.
type daemonSample struct {
	meta      *podMeta
	shape     *Shape
	resources *corev1.PodSpec
	pool      api.Ref
	milliCPU  int64
	// running is set for a running node of a pool.
	running bool
}

func (n *Node) daemonPod(pod *Pod) daemonPod {
	return daemonPod{pod, unique.Make(daemonSample{pod.meta, pod.Shape, pod.resources, n.owner, n.capacity.common[cpu], n.owned && n.State == Running})}
}

// findDaemons sizes the DaemonSets by the nodes' pods. If others is set, it adds the per-node pods of other controllers.
func findDaemons(sets []*DaemonSet, nodes []*Node, others bool) []*daemon {
	pods := map[types.NamespacedName][]daemonPod{}
	counts := map[unique.Handle[daemonSample]]int{}
	for _, node := range nodes {
		for _, pod := range node.daemons {
			if counts[pod.sample]++; counts[pod.sample] == 1 {
				owner := types.NamespacedName{Namespace: pod.Namespace, Name: pod.OwnerReferences[0].Name}
				pods[owner] = append(pods[owner], pod)
			}
		}
	}
	var daemons []*daemon
	for _, set := range sets {
		if set.DeletionTimestamp == nil {
			daemons = append(daemons, newDaemon(set, pods[set.key()]))
		}
		delete(pods, set.key())
	}
	for owner, rest := range pods {
		if !others || rest[0].ownerKind() == "DaemonSet" && rest[0].OwnerReferences[0].APIVersion == appsv1.SchemeGroupVersion.String() {
			continue
		}
		if set := impliedDaemonSet(owner, rest, counts, nodes); set != nil {
			daemons = append(daemons, newDaemon(set, rest))
		}
	}
	slices.SortFunc(daemons, func(a, b *daemon) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return daemons
}

// impliedDaemonSet stands for a controller whose template Joiner cannot read. Its pods are expected on the new
// nodes of each pool in which most running nodes have one. It is nil if there is no such pool.
func impliedDaemonSet(owner types.NamespacedName, pods []daemonPod, counts map[unique.Handle[daemonSample]]int, nodes []*Node) *DaemonSet {
	running, with, pools := map[api.Ref]int{}, map[api.Ref]int{}, clause{source: "pools"}
	for _, node := range nodes {
		if node.State == Running {
			running[node.owner]++
		}
	}
	for _, p := range pods {
		sample := p.sample.Value()
		if pool := sample.pool; sample.running && with[pool] <= running[pool]/2 {
			if with[pool] += counts[p.sample]; with[pool] > running[pool]/2 {
				pools.terms = append(pools.terms, nodeTerm{{Key: pool.Label(), Operator: v1.In, Values: []string{pool.Name}}})
			}
		}
	}
	if len(pools.terms) == 0 {
		return nil
	}
	smallest := slices.MinFunc(pods, func(a, b daemonPod) int { return LargestFirst(b.Pod, a.Pod) })
	pod, shape := *smallest.Pod, *smallest.Shape
	pod.Shape, shape.nodes = &shape, append(slices.Clip(shape.nodes), pools)
	return &DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}, pod: &pod}
}

func newDaemon(set *DaemonSet, pods []daemonPod) *daemon {
	if slices.ContainsFunc(pods, set.isCurrent) {
		pods = slices.DeleteFunc(pods, func(p daemonPod) bool { return !set.isCurrent(p) })
	}
	d := &daemon{DaemonSet: set, inPool: map[api.Ref]daemonSizes{}}
	for _, p := range pods {
		sample := p.sample.Value()
		size := daemonSize{sample.milliCPU, set.requestsLike(p)}
		d.anywhere, d.inPool[sample.pool] = append(d.anywhere, size), append(d.inPool[sample.pool], size)
	}
	d.anywhere = sizeSteps(d.anywhere)
	for pool, sizes := range d.inPool {
		d.inPool[pool] = sizeSteps(sizes)
	}
	return d
}

// sizeSteps gives each size of machine the largest requests that were seen on machines up to that size.
func sizeSteps(seen []daemonSize) daemonSizes {
	slices.SortFunc(seen, func(a, b daemonSize) int { return cmp.Compare(a.milliCPU, b.milliCPU) })
	var sizes daemonSizes
	var most resourceVector
	for i, size := range seen {
		most.raise(&size.requests)
		switch last := len(sizes) - 1; {
		case i+1 < len(seen) && seen[i+1].milliCPU == size.milliCPU:
		case last >= 0 && sizes[last].requests.holds(&resourceVector{}, &most):
			sizes[last].milliCPU = size.milliCPU
		default:
			sizes = append(sizes, daemonSize{size.milliCPU, most})
		}
	}
	return sizes
}

func (p daemonPod) generation() string {
	return p.Labels[extensionsv1beta1.DaemonSetTemplateGenerationKey]
}

func (d *DaemonSet) isCurrent(p daemonPod) bool {
	return d.templateGeneration != "" && p.generation() == d.templateGeneration
}

// requestsLike returns what a new pod would take in the place of this one.
func (d *DaemonSet) requestsLike(p daemonPod) resourceVector {
	if d.isCurrent(p) {
		return p.Shape.requests
	}
	spec := *d.pod.resources
	spec.InitContainers = withAdmissionChanges(spec.InitContainers, p.resources.InitContainers)
	spec.Containers = withAdmissionChanges(spec.Containers, p.resources.Containers)
	if spec.Overhead == nil {
		spec.Overhead = p.resources.Overhead
	}
	requests := podRequests(&corev1.Pod{Spec: spec}, false)
	if d.templateGeneration == "" || p.generation() == "" {
		// Without a generation to compare, the pod may be from the current template.
		requests.raise(&p.Shape.requests)
	}
	return requests
}

// withAdmissionChanges gives a template's containers what admission seems to have given an older pod's: the requests that
// the template leaves out, and further containers.
func withAdmissionChanges(template, older []corev1.Container) []corev1.Container {
	containers, added := slices.Clone(template), slices.Clone(older)
	renamed := false
	for i := range containers {
		c := &containers[i]
		j := slices.IndexFunc(added, func(o corev1.Container) bool { return o.Name == c.Name })
		if j < 0 {
			renamed = true
			continue
		}
		requests := corev1.ResourceList{}
		maps.Copy(requests, added[j].Resources.Requests)
		maps.Copy(requests, c.Resources.Requests)
		c.Resources.Requests, added = requests, slices.Delete(added, j, j+1)
	}
	if renamed {
		// What is left may be the template's own containers under their old names.
		return containers
	}
	return append(containers, added...)
}

// AppliedOver returns the DaemonSet as it would be once its manifest is applied over the cluster's.
func (d *DaemonSet) AppliedOver(live *DaemonSet) *DaemonSet {
	applied := *d
	applied.templateGeneration = live.templateGeneration
	if d.pod.resources != live.pod.resources {
		applied.templateGeneration += "-edited"
	}
	return &applied
}
