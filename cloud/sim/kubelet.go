package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// kubelet is what one machine's kubelet remembers. Only the worker that holds its ID touches it.
type kubelet struct {
	*kubelets
	Instance
	name string
	// registered is when it joined. Like a real one, it does not register again if its Node is deleted.
	registered            time.Time
	renewsLease           bool
	hasCSINode, hasSlices bool
	// superseded is the version of the Node that the last write replaced.
	superseded string
	// interruption is the last value of AnnotationInterrupt that it dealt with.
	interruption string
	// removed holds the taints that its agents have dealt with.
	removed   map[string]bool
	podStates map[types.UID]*podState
}

// reached reports whether a time has come. If not, it has the kubelet woken then.
func (k *kubelet) reached(when time.Time) bool {
	wait := when.Sub(k.Clock.Now())
	if wait > 0 {
		k.syncs.AddAfter(k.ID, wait)
	}
	return wait <= 0
}

func (k *kubelet) sync(ctx context.Context) error {
	if !k.reached(k.LaunchedAt.Add(cmp.Or(k.Quirks.BootTime, k.BootTime))) {
		return nil
	}
	node := k.cachedNode(k.name)
	if node == nil {
		return k.register(ctx)
	}
	if k.registered.IsZero() {
		k.registered = node.CreationTimestamp.Time
	}
	if !k.renewsLease {
		k.renewsLease = true
		k.heartbeats.Add(k.ID)
	}
	k.interruptIfAsked(node)
	pods := k.podsByAge()
	return errors.Join(k.syncNode(ctx, node, pods), k.syncPods(ctx, node, pods), k.registerDrivers(ctx, node), k.publishDevices(ctx, node, pods))
}

func (k *kubelet) register(ctx context.Context) error {
	if !k.registered.IsZero() {
		return nil
	}
	now := k.Clock.Now()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.name, Labels: k.nodeLabels()},
		Spec:       corev1.NodeSpec{ProviderID: k.ProviderID, Taints: slices.Concat(k.Request.Taints, k.Quirks.Taints)},
	}
	k.report(&node.Status, k.ready(now), k.hasDevices(nil), now)
	_, err := k.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	k.registered = now
	return nil
}

func (k *kubelet) ready(registered time.Time) bool {
	return !k.Quirks.NeverReady && k.reached(registered.Add(cmp.Or(k.Quirks.ReadyTime, k.ReadyTime)))
}

func (k *kubelet) hasDevices(pods []*corev1.Pod) bool {
	runsPlugin := func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		return owner != nil && owner.Kind == "DaemonSet" && owner.Name == k.Quirks.DevicePlugin && pod.Status.Phase == corev1.PodRunning
	}
	return !k.Quirks.NoDevices && (k.Quirks.DevicePlugin == "" || slices.ContainsFunc(pods, runsPlugin))
}

// syncNode makes at most one write. The watch then brings the kubelet back for the next.
func (k *kubelet) syncNode(ctx context.Context, cached *corev1.Node, pods []*corev1.Pod) error {
	if cached.ResourceVersion == k.superseded {
		return nil
	}
	// What a plugin has set up stays when its pod is drained.
	ready := nodeReady(cached) || k.ready(k.registered)
	devices := slices.ContainsFunc(slices.Collect(maps.Keys(cached.Status.Allocatable)), isDevice) || k.hasDevices(pods)
	node := *cached
	node.Status = *cached.Status.DeepCopy()
	k.report(&node.Status, ready, devices, k.Clock.Now())
	if !equality.Semantic.DeepEqual(node.Status, cached.Status) {
		_, err := k.Client.CoreV1().Nodes().UpdateStatus(ctx, &node, metav1.UpdateOptions{})
		return k.wrote(cached, err)
	}

	due := k.dueTaints()
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return due[t.Key] })
	if len(node.Spec.Taints) < len(cached.Spec.Taints) {
		_, err := k.Client.CoreV1().Nodes().Update(ctx, &node, metav1.UpdateOptions{})
		if err := k.wrote(cached, err); err != nil {
			return err
		}
	}
	maps.Copy(k.removed, due)
	return nil
}

func (k *kubelet) wrote(cached *corev1.Node, err error) error {
	if err = ignoreGone(err); err == nil {
		k.superseded = cached.ResourceVersion
	}
	return err
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (k *kubelet) dueTaints() map[string]bool {
	due := map[string]bool{}
	for _, agent := range k.Quirks.Agents {
		if !k.removed[agent.TaintKey] && k.reached(k.registered.Add(agent.After)) {
			due[agent.TaintKey] = true
		}
	}
	return due
}

// registerDrivers stands in for the CSI drivers, which start only on a node that is Ready.
func (k *kubelet) registerDrivers(ctx context.Context, node *corev1.Node) error {
	if k.hasCSINode || !nodeReady(node) {
		return nil
	}
	csiNode := &storagev1.CSINode{ObjectMeta: ownedBy(node)}
	for _, driver := range slices.Sorted(maps.Keys(k.Type.VolumeLimits)) {
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{
			Name: driver, NodeID: k.ID, TopologyKeys: []string{corev1.LabelTopologyZone},
			Allocatable: &storagev1.VolumeNodeResources{Count: new(k.Type.VolumeLimits[driver])},
		})
	}
	_, err := k.Client.StorageV1().CSINodes().Create(ctx, csiNode, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	k.hasCSINode = true
	return nil
}

func ownedBy(node *corev1.Node) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: node.Name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}
}

// renewLease renews a machine's Lease, and comes again for as long as the machine lives.
func (k *kubelets) renewLease(ctx context.Context, id string) error {
	instance, known := k.fleet.Instance(id)
	if !known || !instance.Live(k.Clock.Now()) {
		return nil
	}
	k.heartbeats.AddAfter(id, k.Heartbeat)
	node := k.cachedNode(instance.NodeName())
	if node == nil || instance.Partitioned {
		return nil
	}
	now := metav1.NewMicroTime(k.Clock.Now())
	leases := k.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
	_, err := leases.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: ownedBy(node), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &node.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: &now,
		}}, metav1.CreateOptions{})
	}
	return err
}
