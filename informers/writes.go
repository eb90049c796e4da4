package informers

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// AddDraft makes a claim count from the moment that it is decided on. The reply to its creation, or
// the watch, replaces the draft.
func (c *Cluster) AddDraft(claim *v1.NodeClaim) {
	c.locked(func() {
		if c.claims.named(claim.Name) == nil {
			c.claims.put(claim)
		}
	})
}

// IsDraft reports whether a claim has yet to be created.
func IsDraft(claim *v1.NodeClaim) bool { return isDraft(claim) }

// ObserveNode takes a Node from a reply, and returns it trimmed.
func (c *Cluster) ObserveNode(node *corev1.Node) *corev1.Node {
	node = trimNode(node)
	c.locked(func() { c.nodes.replied(node) })
	return node
}

// ObservePod takes a pod from a reply, and returns it parsed.
func (c *Cluster) ObservePod(pod *corev1.Pod) *scheduler.Pod {
	parsed := c.parser.Pod(pod)
	c.locked(func() { c.pods.replied(parsed) })
	return parsed
}

// ObserveClaim takes a claim from a reply, and returns it decoded.
func (c *Cluster) ObserveClaim(raw *unstructured.Unstructured) *v1.NodeClaim {
	claim := readClaim(raw)
	c.locked(func() { c.claims.replied(claim) })
	return claim
}

// ObserveSettings takes a pool, a node class, a NodeOverlay, a request or a buffer from a reply.
func (c *Cluster) ObserveSettings(raw *unstructured.Unstructured) {
	if pools, ok := c.pools[raw.GetKind()]; ok {
		pool := c.admitPool(raw)
		c.locked(func() { pools.replied(pool) })
	} else if classes, ok := c.classes[raw.GetKind()]; ok {
		class := readClass(raw)
		c.locked(func() { classes.replied(class) })
	}
	switch raw.GetKind() {
	case api.KindNodeOverlay:
		nodeOverlay := readNodeOverlay(raw)
		c.locked(func() { c.nodeOverlays.replied(nodeOverlay) })
	case api.KindProvisioningRequest:
		request := readRequest(raw)
		c.locked(func() { c.requests.replied(request) })
	case api.KindCapacityBuffer:
		buffer := readBuffer(raw)
		c.locked(func() { c.buffers.replied(buffer) })
	}
}

// ForgetNode removes a Node that a reply showed to be gone.
func (c *Cluster) ForgetNode(node *corev1.Node) { c.locked(func() { c.nodes.forget(node) }) }

// ForgetClaim removes a claim that a reply showed to be gone, or a draft that was refused.
func (c *Cluster) ForgetClaim(claim *v1.NodeClaim) { c.locked(func() { c.claims.forget(claim) }) }

// ForgetPod removes a pod that a reply showed to be gone.
func (c *Cluster) ForgetPod(pod *scheduler.Pod) { c.locked(func() { c.pods.forget(pod) }) }

// AssumeBound shows a pod on a node until the watch shows it on any.
func (c *Cluster) AssumeBound(pod *scheduler.Pod, node string) {
	c.locked(func() {
		c.pods.assume(pod, func(current *scheduler.Pod) (*scheduler.Pod, bool) {
			bound := *current
			bound.NodeName = node
			return &bound, current.NodeName == ""
		})
	})
}

// WithdrawBound undoes AssumeBound.
func (c *Cluster) WithdrawBound(pod *scheduler.Pod) {
	c.locked(func() {
		current, known := c.pods.current(pod)
		if _, assumed := c.pods.assumed[pod.UID]; known && assumed {
			delete(c.pods.assumed, pod.UID)
			unbound := *current
			unbound.NodeName = ""
			c.pods.put(&unbound)
		}
	})
}

// AssumePodDeleted shows a pod as terminating until the watch does.
func (c *Cluster) AssumePodDeleted(pod *scheduler.Pod) {
	until := metav1.NewTime(c.clock.Now().Add(pod.GracePeriod))
	c.locked(func() {
		c.pods.assume(pod, func(current *scheduler.Pod) (*scheduler.Pod, bool) {
			deleted := *current
			deleted.NodeName, deleted.DeletionTimestamp = pod.NodeName, &until
			return &deleted, current.DeletionTimestamp == nil
		})
	})
}
