package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// attachesOnce reports whether a claim's volume may serve several pods, but on one node only. kube-scheduler
// does not check that, and a pod that it puts on a second node never starts.
func (s *storageIndex) attachesOnce(claim *corev1.PersistentVolumeClaim) bool {
	modes, driver := claim.Spec.AccessModes, ""
	if pv := s.Volumes[claim.Spec.VolumeName]; pv != nil {
		if pv.Spec.NFS != nil || pv.Spec.HostPath != nil {
			return false
		}
		if len(pv.Spec.AccessModes) > 0 {
			modes = pv.Spec.AccessModes
		}
		if pv.Spec.CSI != nil {
			driver = pv.Spec.CSI.Driver
		}
	} else if class := s.class(claim); class != nil {
		driver = class.Provisioner
	}
	if d := s.CSIDrivers[driver]; d != nil && !ptr.Deref(d.Spec.AttachRequired, true) {
		return false
	}
	return slices.Contains(modes, corev1.ReadWriteOnce) && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// sharedVolumes counts, by node, the pods of each single-node volume that a pod to be placed shares with another.
type sharedVolumes struct {
	counters map[types.NamespacedName]*counter
	// mounts has the bound pods that hold those volumes.
	mounts map[*Node][]mount
}

type mount struct {
	pod   *Pod
	claim types.NamespacedName
}

func (e *engine) findSharedVolumes() {
	e.shared = sharedVolumes{map[types.NamespacedName]*counter{}, map[*Node][]mount{}}
	firstUser := map[types.NamespacedName]string{}
	use := func(claim types.NamespacedName, pod *Pod) {
		if first, used := firstUser[claim]; !used {
			firstUser[claim] = pod.Name
		} else if first != pod.Name {
			e.shared.counters[claim] = e.topology.claimCounter(claim.String(), corev1.LabelHostname)
		}
	}
	for _, p := range e.pending {
		for _, claim := range p.singleNodeClaims() {
			use(claim, p.Pod)
		}
	}
	wanted := func(claim types.NamespacedName) bool { _, used := firstUser[claim]; return used }
	for _, node := range e.snapshot.Nodes {
		// The pods of a node that is being removed, and those that are terminating, are about to release their volumes.
		if node.State == Leaving || !slices.ContainsFunc(node.claims, wanted) {
			continue
		}
		for _, pod := range node.Pods {
			for _, claim := range pod.claimKeys() {
				if wanted(claim) && !pod.Finished() && pod.DeletionTimestamp == nil {
					use(claim, pod)
					e.shared.mounts[node] = append(e.shared.mounts[node], mount{pod, claim})
				}
			}
		}
	}
}

func (p *pendingPod) singleNodeClaims() []types.NamespacedName {
	if p.volumes == nil {
		return nil
	}
	return p.volumes.singleNode
}

// of returns the counters of the volumes that a pod to be placed shares.
func (s sharedVolumes) of(p *pendingPod) (counters []*counter) {
	for _, claim := range p.singleNodeClaims() {
		if c := s.counters[claim]; c != nil {
			counters = append(counters, c)
		}
	}
	return counters
}

// heldOn returns a counter for each shared volume that a node's pod holds, or any of its pods if that is nil.
func (s sharedVolumes) heldOn(node *Node, pod *Pod) (counters []*counter) {
	for _, m := range s.mounts[node] {
		if c := s.counters[m.claim]; c != nil && (pod == nil || m.pod == pod) {
			counters = append(counters, c)
		}
	}
	return counters
}

// maySeparate reports whether kube-scheduler could put a moved pod's successor elsewhere than planned, and so away
// from another moved pod with which it shares a volume. Only a pod affinity or a lack of room would stop it.
func (t *Trial) maySeparate(p *pendingPod, moved []*pendingPod) bool {
	free := func(q *pendingPod) bool {
		return !slices.ContainsFunc(q.Shape.affinity, func(term *podTerm) bool { return term.topologyKey == corev1.LabelHostname })
	}
	shared := t.e.shared.of(p)
	if len(shared) == 0 || !free(p) ||
		!slices.ContainsFunc(moved, func(q *pendingPod) bool { return q != p && free(q) && slices.ContainsFunc(shared, q.class.isCountedBy) }) {
		return false
	}
	return slices.ContainsFunc(t.open, func(h *host) bool {
		return h != p.host && !h.closed && h.satisfies(p.class.hard.constraint) && h.allocatable().holds(&h.node.used, &p.Shape.requests)
	})
}
