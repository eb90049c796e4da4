package differential

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"joiner.dev/joiner/test/controlplane"
	"joiner.dev/joiner/test/scenario"
)

// patience is how long a verdict may take. A refusal that came from a stale cache ends well before it.
const patience = 30 * time.Second

// cluster is a control plane that holds one case at a time.
type cluster struct {
	t       *testing.T
	client  kubernetes.Interface
	updates chan *corev1.Pod
}

func start(t *testing.T) *cluster {
	plane := controlplane.Start(t, controlplane.Options{
		NoCRDs: true, NoControllerManager: true,
		APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,Priority,StorageObjectInUseProtection"},
	})
	config := rest.CopyConfig(plane.Config)
	config.QPS = -1
	c := &cluster{t, kubernetes.NewForConfigOrDie(config), make(chan *corev1.Pod, 1024)}
	factory := informers.NewSharedInformerFactory(c.client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, pod any) {
		select {
		case c.updates <- pod.(*corev1.Pod):
		case <-t.Context().Done():
		}
	}})
	require.NoError(t, err)
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	for _, namespace := range scenario.Namespaces() {
		_, err := c.client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	return c
}

// ticket is a resource that only one node has. Asking for it sends a pod there, and unlike a selector
// or a taint it leaves the pod's spread domains as they are.
func ticket(node string) corev1.ResourceName {
	return corev1.ResourceName("ticket.example.com/" + node)
}

func (c *cluster) load(s *scenario.Case) {
	ctx, core, create := c.t.Context(), c.client.CoreV1(), metav1.CreateOptions{}
	for _, pv := range s.Volumes {
		_, err := core.PersistentVolumes().Create(ctx, pv, create)
		require.NoError(c.t, err)
	}
	for _, claim := range s.Claims {
		_, err := core.PersistentVolumeClaims(claim.Namespace).Create(ctx, claim, create)
		require.NoError(c.t, err)
	}
	for _, csiNode := range s.CSINodes {
		_, err := c.client.StorageV1().CSINodes().Create(ctx, csiNode, create)
		require.NoError(c.t, err)
	}
	for _, node := range s.Nodes {
		c.createNode(node)
	}
	for _, pod := range s.Pods {
		c.createPod(pod.DeepCopy())
		if pod.DeletionTimestamp != nil {
			require.NoError(c.t, core.Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}))
		}
	}
	c.awaitScheduler(s.Prefix + "last")
}

// awaitScheduler returns once kube-scheduler has seen a further node and pod, and so all that came before.
// The node has no label, and so is in no domain.
func (c *cluster) awaitScheduler(name string) {
	c.createNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: scenario.Resources("pods", "1")}})
	pod := scenario.Pods(name, 1, "0")[0]
	require.Empty(c.t, c.offer(pod, name, true))
}

func (c *cluster) createNode(node *corev1.Node) {
	node = node.DeepCopy()
	node.Status.Allocatable[ticket(node.Name)] = resource.MustParse("1000")
	_, err := c.client.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
	require.NoError(c.t, err)
}

func (c *cluster) createPod(pod *corev1.Pod) *corev1.Pod {
	pod.DeletionTimestamp, pod.Spec.PreemptionPolicy = nil, new(corev1.PreemptNever)
	resources := &pod.Spec.Containers[0].Resources
	resources.Limits = resources.Requests
	created, err := c.client.CoreV1().Pods(pod.Namespace).Create(c.t.Context(), pod, metav1.CreateOptions{})
	require.NoError(c.t, err)
	return created
}

// offer returns why kube-scheduler refuses to put the pod on the node, or nothing if it does so.
// With insist, a refusal counts only if it lasts.
func (c *cluster) offer(pod *corev1.Pod, node string, insist bool) (refusal string) {
	pod = pod.DeepCopy()
	pod.Spec.Containers[0].Resources.Requests[ticket(node)] = resource.MustParse("1")
	uid, deadline := c.createPod(pod).UID, time.After(patience)
	for {
		select {
		case update := <-c.updates:
			if update.UID == uid && update.Spec.NodeName == node {
				return ""
			}
			if update.UID == uid && len(update.Status.Conditions) > 0 {
				if refusal = update.Status.Conditions[0].Message; !insist {
					return refusal
				}
			}
		case <-deadline:
			require.NotEmpty(c.t, refusal, "kube-scheduler gave no verdict on %s", pod.Name)
			return refusal
		}
	}
}

func (c *cluster) clear(s *scenario.Case) {
	ctx, now, all := c.t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}
	require.NoError(c.t, c.client.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(ctx, now, all))
	for _, namespace := range s.Namespaces {
		require.NoError(c.t, c.client.CoreV1().Pods(namespace.Name).DeleteCollection(ctx, now, all))
	}
	require.NoError(c.t, c.client.CoreV1().Nodes().DeleteCollection(ctx, now, all))
}
