package informers

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

func emptyCluster() *Cluster { return New(clock.RealClock{}, scheduler.DefaultOptions()) }

func versioned(name, version string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: version}
}

func nodeAt(name, version string) *corev1.Node {
	return &corev1.Node{ObjectMeta: versioned(name, version)}
}

func TestALateWatchDoesNotUndoAWrite(t *testing.T) {
	c := emptyCluster()
	c.nodes.watched(nodeAt("a", "8"))
	c.ObserveNode(nodeAt("a", "10"))
	c.nodes.watched(nodeAt("a", "9"))
	assert.Equal(t, "10", c.NodeNamed("a").Node.ResourceVersion)

	c.ForgetNode(nodeAt("a", "10"))
	c.nodes.watched(nodeAt("a", "11"))
	assert.Nil(t, c.NodeNamed("a"))
	c.nodes.deleted(nodeAt("a", "12"))
	assert.Empty(t, c.nodes.gone)
}

func TestALateReplyDoesNotBringAnObjectBack(t *testing.T) {
	c := emptyCluster()
	c.nodes.watched(nodeAt("a", "1"))
	c.nodes.deleted(nodeAt("a", "3"))
	c.ObserveNode(nodeAt("a", "2"))
	assert.Empty(t, c.Nodes())
}

func TestABindIsAssumedUntilTheWatchShowsANode(t *testing.T) {
	c := emptyCluster()
	pod := func(version, node string) *scheduler.Pod {
		return c.parser.Pod(&corev1.Pod{ObjectMeta: versioned("pod", version), Spec: corev1.PodSpec{NodeName: node}})
	}
	c.nodes.watched(nodeAt("ours", "1"))
	c.pods.watched(pod("2", ""))
	require.Len(t, c.Snapshot().Pending, 1)

	c.AssumeBound(pod("2", ""), "ours")
	c.pods.watched(pod("3", ""))
	assert.Empty(t, c.Snapshot().Pending)
	assert.Len(t, c.NodeNamed("ours").Pods, 1)

	c.pods.watched(pod("4", "other"))
	c.WithdrawBound(pod("4", ""))
	assert.Empty(t, c.NodeNamed("ours").Pods)
	assert.Empty(t, c.Snapshot().Pending)
}

func TestAClaimIsMatchedToItsNodeByProviderIDAndNotByName(t *testing.T) {
	c := emptyCluster()
	claim := &v1.NodeClaim{ObjectMeta: versioned("same", "1"), Status: v1.NodeClaimStatus{ProviderID: "sim:///a/1", NodeName: "same"}}
	namesake, own := nodeAt("same", "2"), nodeAt("own", "3")
	namesake.Spec.ProviderID, own.Spec.ProviderID = "sim:///a/2", "sim:///a/1"
	c.nodes.watched(namesake)
	c.nodes.watched(own)
	require.Len(t, c.Nodes(), 2)
	c.claims.watched(claim)
	assert.Len(t, c.Nodes(), 2)
	assert.Equal(t, own, c.Node(Key{Claim: "same"}).Node)
	assert.Nil(t, c.NodeNamed("same").Claim)
}

func TestASnapshotRebuildsOnlyTheNodesThatChanged(t *testing.T) {
	c := emptyCluster()
	c.nodes.watched(nodeAt("still", "1"))
	c.nodes.watched(nodeAt("busy", "2"))
	still, busy := c.NodeNamed("still"), c.NodeNamed("busy")
	c.pods.watched(c.parser.Pod(&corev1.Pod{ObjectMeta: versioned("pod", "3"), Spec: corev1.PodSpec{NodeName: "busy"}}))
	assert.Same(t, still, c.NodeNamed("still"))
	assert.Len(t, c.NodeNamed("busy").Pods, 1)
	assert.Empty(t, busy.Pods, "an earlier snapshot stays as it was")
}

func TestAFieldFromAnotherCRDMakesItsObjectInvalidByName(t *testing.T) {
	raw := &unstructured.Unstructured{}
	require.NoError(t, raw.UnmarshalJSON([]byte(`{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "a"},
		"spec": {"weight": 3, "disruption": {"futureField": true}}}`)))
	pool := readPool(raw).Spec
	assert.Equal(t, "spec.disruption.futureField: is not supported", pool.Problem)
	assert.Equal(t, int32(3), pool.Weight)
}

func TestPendingPodsOfOneWorkloadComeAndGoInAnyOrder(t *testing.T) {
	c := emptyCluster()
	pods := c.parser.Pod(&corev1.Pod{}).Replicas("web", 4)
	for _, pod := range pods {
		c.Apply(pod)
	}
	for _, gone := range []int{1, 2, 0, 0} {
		c.ForgetPod(pods[gone])
		pods = slices.Delete(pods, gone, gone+1)
		assert.ElementsMatch(t, pods, c.Snapshot().Pending)
	}
}
