package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/test/rig"
)

// readiness follows each app's Ready pods, and the fewest that it has had since it was last reset.
type readiness struct {
	mutex         sync.Mutex
	ready, fewest map[string]int
}

func (w *world) watchReadiness() *readiness {
	r := &readiness{ready: map[string]int{}, fewest: map[string]int{}}
	add := func(before, after *corev1.Pod, app string) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.ready[app] += rig.Serving(after) - rig.Serving(before)
		r.fewest[app] = min(r.fewest[app], r.ready[app])
	}
	factory := informers.NewSharedInformerFactory(w.Client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { add(nil, pod.(*corev1.Pod), pod.(*corev1.Pod).Labels["app"]) },
		UpdateFunc: func(old, pod any) { add(old.(*corev1.Pod), pod.(*corev1.Pod), pod.(*corev1.Pod).Labels["app"]) },
		DeleteFunc: func(pod any) { add(pod.(*corev1.Pod), nil, pod.(*corev1.Pod).Labels["app"]) },
	})
	require.NoError(w.t, err)
	factory.Start(w.t.Context().Done())
	return r
}

// resetAt reports whether so many pods are Ready, and if so starts the count of the fewest there.
func (r *readiness) resetAt(total int) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for app, ready := range r.ready {
		total, r.fewest[app] = total-ready, ready
	}
	return total == 0
}

func (r *readiness) fewestOf(app string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.fewest[app]
}

func slow(manifest string, seconds int) string {
	return strings.Replace(manifest, "image: pause,", fmt.Sprintf("image: pause, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: %d},", seconds), 1)
}

func (w *world) drift(pool string) (old []string) {
	for _, node := range w.nodes() {
		if node.Labels[api.LabelNodePool] == pool {
			old = append(old, node.Spec.ProviderID)
		}
	}
	w.Kubectl("patch", "nodepool", pool, "--type", "merge", "-p", `{"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}`)
	return old
}

func (w *world) awaitGone(machines []string, within time.Duration) {
	w.t.Helper()
	w.await("the old machines have gone", within, func() bool {
		return !slices.ContainsFunc(w.machines(), func(id string) bool { return slices.Contains(machines, id) })
	})
}

// With FULL set, 20 nodes are replaced under the default budget, and the log gives the time beside the best possible.
func TestADriftLeavesNoWorkloadWithoutAReadyPod(t *testing.T) {
	w := onAWS(t)
	w.start()
	seconds, sizes := sized(3, 30), sized([]int{1, 2, 3, 4}, []int{1, 2, 3, 4, 1, 3, 4})
	pool := nodePool("default", sized("c6a.xlarge", "c6a.large"), "", "")
	w.Apply(sized(pool, strings.Replace(pool, "100%", "10%", 1)))
	least, total := map[string]int{"db": 1}, 2
	w.Apply(strings.Replace(slow(deployment("db", 2, ""), seconds), "kind: Deployment", "kind: StatefulSet", 1))
	for i, replicas := range sizes {
		app := fmt.Sprint("web", i)
		least[app], total = max(1, replicas-1), total+replicas
		w.Apply(slow(deployment(app, replicas, ""), seconds))
	}
	seen := w.watchReadiness()
	w.await("every pod is Ready", 2*patience, func() bool { return seen.resetAt(total) })
	generations := func() string {
		return w.Kubectl("get", "deployments", "-o", "jsonpath={.items[*].metadata.generation}")
	}
	before, began := generations(), time.Now()
	old := w.drift("default")
	w.awaitGone(old, 5*patience)
	t.Logf("%d nodes were replaced in %s; the workload of four needs %d s to evict its last pod", len(old), time.Since(began).Round(time.Second), 3*seconds)
	for app, want := range least {
		assert.Equal(t, want, seen.fewestOf(app), app)
	}
	assert.Equal(t, before, generations())
	assert.Empty(t, w.pods(api.LabelReleased))
}

func TestAMovePreemptsNoOneAndAReleasedPodGoesWithItsDeployment(t *testing.T) {
	w := onAWS(t)
	d := w.start()
	w.Kubectl("create", "priorityclass", "high", "--value", "1000")
	w.Apply(nodePool("web", "c6a.xlarge", "", ""))
	w.Apply(deployment("web", 3, "priorityClassName: high"))
	w.awaitRunning("web", 3, 1, patience)
	w.Apply(nodePool("batch", "c6a.large", "", ""))
	w.Apply(slow(deployment("job", 1, "nodeSelector: {karpenter.sh/nodepool: batch}"), 20))
	w.awaitRunning("job", 1, 2, patience)
	job := w.pods("app=job")[0]
	w.Kubectl("annotate", "pod", job.Name, api.AnnotationDoNotDisrupt+"=true")
	w.awaitGone(w.drift("web"), patience)
	w.awaitRunning("web", 3, 2, patience)
	require.Equal(t, job.UID, w.pods("app=job")[0].UID)

	w.Kubectl("wait", "--for", "condition=Ready", "pod/"+job.Name)
	w.Kubectl("annotate", "pod", job.Name, api.AnnotationDoNotDisrupt+"-")
	w.drift("batch")
	w.await("the pod is released", patience, func() bool { return len(w.pods(api.LabelReleased)) == 1 })
	w.Kubectl("annotate", "nodepool", "batch", api.AnnotationPause+"=true")
	w.await("it is given back", patience, func() bool {
		pods := w.pods("app=job")
		return len(pods) == 1 && pods[0].UID == job.UID && *pods[0].OwnerReferences[0].Controller
	})

	w.Kubectl("annotate", "nodepool", "batch", api.AnnotationPause+"-")
	w.await("it is released again", patience, func() bool { return len(w.pods(api.LabelReleased)) == 1 })
	d.Stop()
	w.Kubectl("delete", "deployment", "job")
	w.await("it goes without Joiner", patience, func() bool { return len(w.pods("app=job")) == 0 })
}
