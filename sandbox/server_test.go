package sandbox_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/sandbox"
)

func bubble(t *testing.T, story func(*testing.T, *sandbox.Cluster)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := sandbox.New(sandbox.Options{WithoutKinds: []string{api.KindProvisioner}})
		go cluster.Run(t.Context())
		story(t, cluster)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func podOn(name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "c"}}}}
}

func watchPods(ctx context.Context, client kubernetes.Interface, selector fields.Selector) cache.Store {
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", "", selector), &corev1.Pod{}, 0)
	go informer.RunWithContext(ctx)
	return informer.GetStore()
}

func TestInformersFollowASelection(t *testing.T) {
	for _, mediaType := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
			config := cluster.Client("test").Config()
			config.ContentType = mediaType
			client := kubernetes.NewForConfigOrDie(config)
			require.NoError(t, cluster.Create(podOn("a", ""), podOn("b", "n")))
			pending := watchPods(t.Context(), client, fields.OneTermEqualSelector("spec.nodeName", ""))
			pass(time.Hour)
			require.Equal(t, []string{"default/a"}, pending.ListKeys())

			binding := &corev1.Binding{ObjectMeta: named("a"), Target: corev1.ObjectReference{Name: "n"}}
			require.NoError(t, client.CoreV1().Pods("default").Bind(t.Context(), binding, metav1.CreateOptions{}))
			require.NoError(t, cluster.Create(podOn("c", "")))
			pass(0)
			require.Equal(t, []string{"default/c"}, pending.ListKeys())
			list, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=n"})
			require.NoError(t, err)
			require.Len(t, list.Items, 1)
		})
	}
}

func TestWatchesLagAndRecover(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		client := cluster.Client("test")
		pods := watchPods(t.Context(), client.Clientset(), fields.Everything())
		pass(5 * time.Second)
		client.LagWatches("pods", 10*time.Second)
		require.NoError(t, cluster.Create(podOn("a", "")))
		pass(5 * time.Second)
		client.DropWatches()
		pass(4 * time.Second)
		require.Empty(t, pods.ListKeys())
		pass(time.Second)
		require.Len(t, pods.ListKeys(), 1)

		require.NoError(t, cluster.Create(podOn("b", "")))
		pass(2 * time.Second)
		cluster.Compact()
		client.DropWatches()
		pass(5 * time.Second)
		require.Len(t, pods.ListKeys(), 2, "an expired watch lists again")

		client.Cut()
		require.NoError(t, cluster.Delete(podOn("a", "")))
		pass(time.Minute)
		require.Len(t, pods.ListKeys(), 2)
		client.Restore()
		pass(2 * time.Minute)
		require.Equal(t, []string{"default/b"}, pods.ListKeys())
	})
}

func TestFaultsDecideWhatIsStored(t *testing.T) {
	for name, c := range map[string]struct {
		fault  sandbox.Fault
		stored bool
	}{
		"refused": {sandbox.Fault{Err: apierrors.NewTooManyRequests("busy", 0)}, false},
		"broken":  {sandbox.Fault{Err: errors.New("no route")}, false},
		"slow":    {sandbox.Fault{Delay: time.Hour}, false},
		"late":    {sandbox.Fault{ReplyDelay: time.Hour}, true},
		"lost":    {sandbox.Fault{LoseReply: true}, true},
	} {
		bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
			var authors []string
			cluster.Observe(func(change sandbox.Change) { authors = append(authors, change.Author) })
			client := cluster.Client(name)
			client.Intercept(func(sandbox.Request) sandbox.Fault { return c.fault })
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := client.Clientset().CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a")}, metav1.CreateOptions{})
			require.Error(t, err, name)
			require.Equal(t, name == "refused", apierrors.IsTooManyRequests(err), name)
			require.Equal(t, c.stored, sandbox.Get[*corev1.ConfigMap](cluster, "default", "a") != nil, name)
			require.Equal(t, c.stored, len(authors) == 1 && authors[0] == name, name)
			require.Equal(t, map[sandbox.Call]int{{Verb: "create", Resource: "configmaps"}: 1}, client.Counts())
		})
	}
}

func TestCustomResourcesAreServedUnlessLeftOut(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		client := cluster.Client("test")
		_, err := client.Clientset().Discovery().ServerVersion()
		require.NoError(t, err)
		untyped := dynamic.NewForConfigOrDie(client.Config())
		_, err = untyped.Resource(api.Resources[api.KindProvisioner]).List(t.Context(), metav1.ListOptions{})
		require.True(t, apierrors.IsNotFound(err), err)

		informer := dynamicinformer.NewFilteredDynamicInformer(untyped, api.Resources[api.KindNodeClaim], "", 0, nil, nil).Informer()
		go informer.RunWithContext(t.Context())
		require.NoError(t, cluster.Apply(claim))
		pass(time.Second)
		require.Equal(t, "c", informer.GetStore().List()[0].(*unstructured.Unstructured).GetName())
		list, err := untyped.Resource(api.Resources[api.KindNodeClaim]).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.Len(t, list.Items, 1)
	})
}
