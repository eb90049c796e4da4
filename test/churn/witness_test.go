package churn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
)

// tally is what a witness has seen so far.
type tally struct {
	running, evictions int
	// movedAgain counts the evicted pods that were made after the halving, and so were successors.
	movedAgain                      int
	lastEviction                    time.Time
	longestWait                     time.Duration
	pdbViolations, budgetViolations []string
}

// witness judges from the API server's watches alone.
type witness struct {
	mutex sync.Mutex
	tally
	halving bool
	// least is how many Ready pods each Deployment with a PDB keeps.
	least, ready map[string]int
	successors   map[types.UID]time.Time
	leaving      map[string]bool
}

func watch(t *testing.T, client kubernetes.Interface) *witness {
	w := &witness{least: map[string]int{}, ready: map[string]int{}, successors: map[types.UID]time.Time{}, leaving: map[string]bool{}}
	factory := informers.NewSharedInformerFactory(client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(handler(w, w.podChanged))
	require.NoError(t, err)
	_, err = factory.Core().V1().Nodes().Informer().AddEventHandler(handler(w, w.nodeChanged))
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(func() { stop(); factory.Shutdown() })
	factory.Start(ctx.Done())
	return w
}

func handler[T any](w *witness, changed func(before, after *T)) cache.ResourceEventHandler {
	tell := func(before, after any) {
		if missed, ok := before.(cache.DeletedFinalStateUnknown); ok {
			before = missed.Obj
		}
		was, _ := before.(*T)
		is, _ := after.(*T)
		w.locked(func() { changed(was, is) })
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(o any) { tell(nil, o) }, UpdateFunc: tell, DeleteFunc: func(o any) { tell(o, nil) },
	}
}

func (w *witness) locked(do func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	do()
}

func (w *witness) seen() (t tally) { w.locked(func() { t = w.tally }); return t }
func (w *witness) expect(deployment string, least int) {
	w.locked(func() { w.least[deployment] = least })
}
func (w *witness) markHalving() { w.locked(func() { w.halving = true }) }

func has(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func serving(pod *corev1.Pod) int {
	if has(pod, corev1.PodReady) && pod.DeletionTimestamp == nil && !has(pod, corev1.DisruptionTarget) {
		return 1
	}
	return 0
}

func (w *witness) podChanged(before, after *corev1.Pod) {
	pod := after
	if pod == nil {
		pod = before
	}
	if len(pod.OwnerReferences) == 0 || pod.OwnerReferences[0].Kind != "ReplicaSet" {
		return
	}
	// A released pod has lost the label with its ReplicaSet's hash.
	replicaSet := pod.OwnerReferences[0].Name
	deployment := replicaSet[:strings.LastIndex(replicaSet, "-")]
	w.running += serving(after) - serving(before)
	w.ready[deployment] += serving(after) - serving(before)
	if before == nil && w.halving {
		w.successors[pod.UID] = time.Now()
	}
	made, successor := w.successors[pod.UID]
	if successor && before != nil && before.Spec.NodeName == "" {
		w.longestWait = max(w.longestWait, time.Since(made))
	}
	if has(before, corev1.DisruptionTarget) || !has(after, corev1.DisruptionTarget) {
		return
	}
	w.evictions, w.lastEviction = w.evictions+1, time.Now()
	if successor {
		w.movedAgain++
	}
	if serving(before) > 0 && w.ready[deployment] < w.least[deployment] {
		w.pdbViolations = append(w.pdbViolations, fmt.Sprintf("evicting %s left %d pods Ready", pod.Name, w.ready[deployment]))
	}
}

func (w *witness) nodeChanged(before, after *corev1.Node) {
	if after == nil {
		delete(w.leaving, before.Name)
		return
	}
	was := w.leaving[after.Name]
	w.leaving[after.Name] = lifecycle.HasTaint(after, api.TaintDisrupted) || after.DeletionTimestamp != nil
	count := 0
	for _, leaving := range w.leaving {
		if leaving {
			count++
		}
	}
	if !was && w.leaving[after.Name] && count > (len(w.leaving)+9)/10 {
		w.budgetViolations = append(w.budgetViolations, fmt.Sprintf("with %s, %d of %d nodes were leaving", after.Name, count, len(w.leaving)))
	}
}
