package bind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// bindAll sends the groups side by side. A group stops at a bind that is not made, as the later ones
// were checked with that pod in place.
func (b *Binder) bindAll(ctx context.Context, binds []scheduler.Binding) error {
	byGroup := map[int][]scheduler.Binding{}
	for _, binding := range binds {
		byGroup[binding.Group] = append(byGroup[binding.Group], binding)
	}
	groups := slices.Sorted(maps.Keys(byGroup))
	failures := make([]error, len(groups))
	workqueue.ParallelizeUntil(ctx, b.Options.Workers, len(groups), func(i int) {
		for _, binding := range byGroup[groups[i]] {
			made := false
			if b.stillValid(binding) {
				b.Cluster.AssumeBound(binding.Pod, binding.Node.Name)
				made, failures[i] = b.send(ctx, binding)
			}
			if !made {
				return
			}
		}
	})
	for _, failure := range failures {
		if failure != nil {
			return failure
		}
	}
	return nil
}

func (b *Binder) stillValid(binding scheduler.Binding) bool {
	pod := b.Cluster.Pod(podName(binding.Pod))
	return pod != nil && pod.UID == binding.Pod.UID && pod.NodeName == "" && (pod.Bindable() || pod.BindableDaemon()) &&
		held(b.Cluster.Node(informers.KeyOf(binding.Node)))
}

// send makes a bind that the cache already assumes.
func (b *Binder) send(ctx context.Context, binding scheduler.Binding) (made bool, err error) {
	pod, node := binding.Pod, binding.Node.Name
	err = b.Write.Bind(ctx, pod, node)
	switch {
	case err == nil:
		b.Metrics.Binds.WithLabelValues("bound").Inc()
		b.noteBind(binding)
		b.Events.Mention(events.Pod(pod), corev1.EventTypeNormal, "Scheduled", fmt.Sprintf("Bound %s/%s to %s", pod.Namespace, pod.Name, node))
		return true, nil
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		// The pod has a node already, perhaps this one. The assumption stands until that is known.
		b.Metrics.Binds.WithLabelValues("lost").Inc()
		if err = b.Write.RefreshPod(ctx, pod); err == nil || errors.Is(err, write.ErrGone) {
			b.Cluster.WithdrawBound(pod)
			b.restartPause(binding)
			return false, nil
		}
	case write.Refused(err):
		b.Metrics.Binds.WithLabelValues("refused").Inc()
		b.Events.Warn(events.Pod(pod), "BindRefused", fmt.Sprintf("Leaving the pod to kube-scheduler: %v", err))
		b.Cluster.WithdrawBound(pod)
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.refused[pod.UID] = true
		return false, nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.unanswered = append(b.unanswered, binding)
	return false, fmt.Errorf("binding %s/%s to %s: %w", pod.Namespace, pod.Name, node, err)
}

// restartPause restarts the node's pause before it opens, and returns its hold.
func (b *Binder) restartPause(binding scheduler.Binding) (current hold, ok bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	h := b.holds[informers.KeyOf(binding.Node)]
	if h == nil {
		return hold{}, false
	}
	h.lastBind = b.Clock.Now()
	return *h, true
}

func (b *Binder) noteBind(binding scheduler.Binding) {
	h, ok := b.restartPause(binding)
	if binding.Pod.IsDaemon() {
		return
	}
	b.Metrics.PendingToBound.WithLabelValues().Observe(b.Clock.Since(binding.Pod.CreationTimestamp.Time).Seconds())
	if ok {
		b.Metrics.ReadyToBound.WithLabelValues().Observe(h.lastBind.Sub(h.since).Seconds())
	}
}

// repeatUnanswered sends the binds again that got no answer. It gives one up once its node is no longer held,
// or the hold has run out.
func (b *Binder) repeatUnanswered(ctx context.Context) (err error) {
	unanswered := b.unanswered
	b.unanswered = nil
	for _, binding := range unanswered {
		longest := b.Options.BindHold
		if binding.Pod.IsDaemon() {
			// Its first try comes only after one hold.
			longest *= backlogHolds
		}
		b.mutex.Lock()
		h := b.holds[informers.KeyOf(binding.Node)]
		late := h == nil || b.Clock.Since(h.since) > longest
		b.mutex.Unlock()
		if late || !held(b.Cluster.Node(informers.KeyOf(binding.Node))) {
			err = errors.Join(err, b.giveUp(ctx, binding))
		} else if _, failure := b.send(ctx, binding); failure != nil {
			err = failure
		}
	}
	return err
}

func (b *Binder) giveUp(ctx context.Context, binding scheduler.Binding) error {
	if err := b.Write.RefreshPod(ctx, binding.Pod); err != nil && !errors.Is(err, write.ErrGone) {
		b.unanswered = append(b.unanswered, binding)
		return err
	}
	b.Cluster.WithdrawBound(binding.Pod)
	b.refused[binding.Pod.UID] = true
	return nil
}

func podName(pod *scheduler.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
