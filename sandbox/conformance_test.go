package sandbox_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/controlplane"
)

const claim = `{"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "c", "finalizers": ["karpenter.sh/termination"]},
"spec": {"requirements": [], "nodeClassRef": {"group": "g", "kind": "K", "name": "n"}}, "status": {"nodeName": "n"}}`

// The same requests go to both servers, so the sandbox is held to what a real one answers.
func TestAnswersAreThoseOfARealAPIServer(t *testing.T) {
	servers := map[string]func(*testing.T) *rest.Config{
		"sandbox": func(*testing.T) *rest.Config { return sandbox.New(sandbox.Options{}).Client("test").Config() },
		"real": func(t *testing.T) *rest.Config {
			return controlplane.Start(t, controlplane.Options{NoScheduler: true, NoControllerManager: true}).Config
		},
	}
	for name, start := range servers {
		t.Run(name, func(t *testing.T) {
			config := start(t)
			client := kubernetes.NewForConfigOrDie(config)
			checkClaims(t, dynamic.NewForConfigOrDie(config).Resource(api.Resources[api.KindNodeClaim]))
			checkNodes(t, client)
			checkBindingAndDeletion(t, client)
			checkEviction(t, client)
		})
	}
}

// code returns an error's HTTP status, and 200 for none.
func code(err error) int {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(status.Status().Code)
	} else if err != nil {
		return 0
	}
	return 200
}

func checkClaims(t *testing.T, claims dynamic.ResourceInterface) {
	var object unstructured.Unstructured
	require.NoError(t, object.UnmarshalJSON([]byte(claim)))
	created, err := claims.Create(t.Context(), &object, metav1.CreateOptions{})
	require.NoError(t, err)
	require.Nil(t, created.Object["status"])
	_, err = claims.Create(t.Context(), &object, metav1.CreateOptions{})
	require.Equal(t, 409, code(err))

	last := created
	patch := func(text string, subresources ...string) int {
		patched, err := claims.Patch(t.Context(), "c", types.MergePatchType, []byte(text), metav1.PatchOptions{}, subresources...)
		if err == nil {
			last = patched
		}
		return code(err)
	}
	require.Equal(t, 200, patch(`{"status": {"nodeName": "n"}}`))
	require.Equal(t, created.GetResourceVersion(), last.GetResourceVersion(), "status is written through its subresource only")
	require.Equal(t, 200, patch(`{"status": {"nodeName": "n"}, "metadata": {"labels": {"a": "b"}}}`, "status"))
	require.Equal(t, map[string]any{"nodeName": "n"}, last.Object["status"])
	require.Empty(t, last.GetLabels())
	require.EqualValues(t, 1, last.GetGeneration())
	require.Equal(t, 409, patch(`{"metadata": {"labels": {"a": "b"}, "resourceVersion": "`+created.GetResourceVersion()+`"}}`))
	require.Equal(t, 422, patch(`{"metadata": {"labels": {"a": "b c"}}}`))
	require.Equal(t, 422, patch(`{"spec": {"expireAfter": "1h"}}`))
	require.Equal(t, 200, patch(`{"spec": {"expireAfter": "720h"}}`))

	require.Equal(t, 409, code(claims.Delete(t.Context(), "c", *metav1.NewPreconditionDeleteOptions("other"))))
	require.NoError(t, claims.Delete(t.Context(), "c", *metav1.NewPreconditionDeleteOptions(string(created.GetUID()))))
	require.Equal(t, 422, patch(`{"metadata": {"finalizers": ["a.b/c"]}}`))
	require.Equal(t, 200, patch(`{"metadata": {"finalizers": null}}`))
	require.Equal(t, 404, patch(`{}`))
}

func checkNodes(t *testing.T, client kubernetes.Interface) {
	nodes := client.CoreV1().Nodes()
	node, err := nodes.Create(t.Context(), &corev1.Node{
		ObjectMeta: named("n"), Spec: corev1.NodeSpec{ProviderID: "a"},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "A", Status: "True"}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	require.Equal(t, []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}, node.Spec.Taints)
	node, err = nodes.PatchStatus(t.Context(), "n", []byte(`{"status": {"conditions": [{"type": "B", "status": "True"}]}}`))
	require.NoError(t, err)
	require.Len(t, node.Status.Conditions, 2)
	for _, patch := range []string{
		`{"spec": {"providerID": "b"}}`,
		`{"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}, {"key": "a", "effect": "NoSchedule"}]}}`,
	} {
		_, err = nodes.Patch(t.Context(), "n", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		require.Equal(t, 422, code(err), patch)
	}
}

func checkBindingAndDeletion(t *testing.T, client kubernetes.Interface) {
	pods := client.CoreV1().Pods("default")
	pod, err := pods.Create(t.Context(), podOn("p", ""), metav1.CreateOptions{})
	require.NoError(t, err)
	require.Len(t, pod.Spec.Tolerations, 2)
	bind := func(name string, uid types.UID) int {
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}, Target: corev1.ObjectReference{Name: "absent"}}
		return code(pods.Bind(t.Context(), binding, metav1.CreateOptions{}))
	}
	require.Equal(t, []int{404, 409, 200, 409}, []int{bind("q", ""), bind("p", "other"), bind("p", pod.UID), bind("p", pod.UID)})

	for _, step := range [][2]int64{{20, 20}, {60, 20}, {15, 15}} {
		require.NoError(t, pods.Delete(t.Context(), "p", *metav1.NewDeleteOptions(step[0])))
		pod, err = pods.Get(t.Context(), "p", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, step[1], *pod.DeletionGracePeriodSeconds)
	}
	require.NoError(t, pods.Delete(t.Context(), "p", *metav1.NewDeleteOptions(0)))
	_, err = pods.Get(t.Context(), "p", metav1.GetOptions{})
	require.Equal(t, 404, code(err))
}

func checkEviction(t *testing.T, client kubernetes.Interface) {
	pods, budgets := client.CoreV1().Pods("default"), client.PolicyV1().PodDisruptionBudgets("default")
	for name, ready := range map[string]corev1.ConditionStatus{"a": "True", "b": "True", "unready": "False"} {
		pod, err := pods.Create(t.Context(), podOn(name, "n"), metav1.CreateOptions{})
		require.NoError(t, err)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}
		_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	evictIf := func(name string, conditions *metav1.Preconditions) int {
		return code(client.CoreV1().RESTClient().Post().Namespace("default").Resource("pods").Name(name).SubResource("eviction").
			Body(&policyv1.Eviction{ObjectMeta: named(name), DeleteOptions: &metav1.DeleteOptions{Preconditions: conditions}}).
			MaxRetries(0).Do(t.Context()).Error())
	}
	evict := func(name string) int { return evictIf(name, nil) }
	guard := func(name string) *policyv1.PodDisruptionBudget {
		budget, err := budgets.Create(t.Context(), &policyv1.PodDisruptionBudget{
			ObjectMeta: named(name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		return budget
	}
	budget := guard("first")
	require.Equal(t, 429, evict("a"), "the budget has no status yet")
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: 3, CurrentHealthy: 2, DesiredHealthy: 1, ExpectedPods: 3}
	_, err := budgets.UpdateStatus(t.Context(), budget, metav1.UpdateOptions{})
	require.NoError(t, err)
	require.Equal(t, 409, evictIf("b", &metav1.Preconditions{ResourceVersion: new("1")}))
	require.Equal(t, 409, evictIf("b", metav1.NewUIDPreconditions("other")))
	budget, err = budgets.Get(t.Context(), "first", metav1.GetOptions{})
	require.NoError(t, err)
	require.EqualValues(t, 1, budget.Status.DisruptionsAllowed, "a failed precondition spends the budget")
	require.Contains(t, budget.Status.DisruptedPods, "b")
	require.Equal(t, []int{200, 200, 429, 200, 404}, []int{evict("a"), evict("a"), evict("b"), evict("unready"), evict("absent")})
	guard("second")
	require.Equal(t, 500, evict("b"))
}
