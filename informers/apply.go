package informers

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// Apply puts an object in the place of any with its name, in a cluster that is not watched. It takes the types
// that the cluster itself keeps, such as a parsed pod, and ignores those that have no bearing on a decision.
func (c *Cluster) Apply(object metav1.Object) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch o := object.(type) {
	case *scheduler.Pod:
		c.pods.put(o)
	case *corev1.Node:
		c.nodes.put(o)
	case *v1.NodeClaim:
		c.claims.put(o)
	case *Pool:
		c.planner.Admit(o.Spec)
		c.pools[o.Spec.Kind].put(o)
	case *Class:
		c.classes[o.Class.Kind].put(o)
	case *NodeOverlay:
		c.nodeOverlays.put(o)
	case *scheduler.DaemonSet:
		if live, ok := c.daemonSets.items[keyOf(o)]; ok {
			o = o.AppliedOver(live)
		}
		c.daemonSets.put(o)
	case *scheduler.Workload:
		if o.Key == scheduler.NewWorkloadKey(o.Namespace, "StatefulSet", o.Name) {
			c.statefulSets.put(o)
		} else {
			c.deployments.put(o)
		}
	case *policyv1.PodDisruptionBudget:
		c.budgets.put(o)
	case *corev1.Namespace:
		c.namespaces.put(o)
	case *corev1.PersistentVolume:
		c.volumes.put(o)
	case *corev1.PersistentVolumeClaim:
		c.volumeClaims.put(o)
	case *storagev1.StorageClass:
		c.storageClasses.put(o)
	case *storagev1.CSIDriver:
		c.csiDrivers.put(o)
	case *storagev1.CSIStorageCapacity:
		c.capacities.put(o)
	case *storagev1.CSINode:
		c.csiNodes.put(o)
	case *storagev1.VolumeAttachment:
		c.attachments.put(o)
	case *resourcev1.DeviceClass:
		c.deviceClasses.put(o)
	case *resourcev1.ResourceClaim:
		c.resourceClaims.put(o)
	case *resourcev1.ResourceClaimTemplate:
		c.claimTemplates.put(o)
	case *resourcev1.ResourceSlice:
		c.resourceSlices.put(o)
	case *PodTemplate:
		c.podTemplates.put(o)
	case *scheduler.Gang:
		c.podGroups.put(o)
	case *Request:
		c.requests.put(o)
	case *Buffer:
		c.buffers.put(o)
	}
}
