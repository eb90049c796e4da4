package disrupt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// A surge gives a Deployment of one replica a second for as long as a move needs. It is stored in Joiner's
// ConfigMap before the Deployment is touched, and dropped only after that is undone.

const surgesKey = "surges"

type surges struct {
	mutex sync.Mutex
	// all is nil until it is read, and again after a write whose outcome is not known.
	all api.Surges
}

// deploymentOf returns the name of the Deployment behind a pod that asks for a surge, or "".
func deploymentOf(pod *scheduler.Pod) string {
	if !lifecycle.WantsSurge(pod) {
		return ""
	}
	name, found := strings.CutSuffix(pod.OwnerReferences[0].Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if !found {
		return ""
	}
	return name
}

// surge reports whether a pod may be evicted now. A problem says why it never will.
func (d *Disruptor) surge(ctx context.Context, pod *scheduler.Pod) (free bool, problem string, err error) {
	name := deploymentOf(pod)
	if name == "" {
		return true, "", nil
	}
	d.surges.mutex.Lock()
	defer d.surges.mutex.Unlock()
	if err := d.loadSurges(ctx); err != nil {
		return false, "", err
	}
	key, deployments := pod.Namespace+"/"+name, d.Clients.Kube.AppsV1().Deployments(pod.Namespace)
	record, begun := d.surges.all[key]
	switch {
	case begun && record.PodUID != pod.UID:
		return false, "", nil
	case begun && d.hasReadyTwin(pod):
		return true, "", nil
	case begun && d.Clock.Since(record.Since) >= d.Options.SurgeWait:
		return false, fmt.Sprintf("no successor of the pod %s/%s was Ready within %s", pod.Namespace, pod.Name, d.Options.SurgeWait), nil
	}
	scale, err := deployments.GetScale(ctx, name, metav1.GetOptions{})
	if err == nil && scale.Spec.Replicas != 1 {
		return !begun, "", nil
	}
	if err == nil && !begun {
		err = d.saveSurges(ctx, func(all api.Surges) { all[key] = api.Surge{Pod: pod.Name, PodUID: pod.UID, Since: d.Clock.Now()} })
	}
	if err == nil {
		scale.Spec.Replicas = 2
		_, err = deployments.UpdateScale(ctx, name, scale, metav1.UpdateOptions{})
	}
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return err != nil, "", nil
	case apierrors.IsForbidden(err):
		return false, fmt.Sprintf("the Deployment %s cannot be given a second replica: %v", key, err), nil
	}
	return false, "", fmt.Errorf("scaling the Deployment %s: %w", key, err)
}

func (d *Disruptor) hasReadyTwin(pod *scheduler.Pod) bool {
	return slices.ContainsFunc(d.Cluster.Nodes(), func(node *scheduler.Node) bool {
		return node.State != scheduler.Leaving && slices.ContainsFunc(node.Pods, func(twin *scheduler.Pod) bool {
			return twin.Ready && twin.DeletionTimestamp == nil && len(twin.OwnerReferences) > 0 && twin.OwnerReferences[0].UID == pod.OwnerReferences[0].UID
		})
	})
}

// endSurges takes the second replica back wherever the old pod is on its way out, or is to stay.
func (d *Disruptor) endSurges(ctx context.Context) error {
	d.surges.mutex.Lock()
	defer d.surges.mutex.Unlock()
	if err := d.loadSurges(ctx); err != nil {
		return err
	}
	var failures []error
	for key, record := range maps.Clone(d.surges.all) {
		namespace, name, _ := strings.Cut(key, "/")
		if pod := d.Cluster.Pod(types.NamespacedName{Namespace: namespace, Name: record.Pod}); pod != nil && pod.UID == record.PodUID && d.awaitsEviction(pod) {
			continue
		}
		deployments := d.Clients.Kube.AppsV1().Deployments(namespace)
		scale, err := deployments.GetScale(ctx, name, metav1.GetOptions{})
		// Any other number is someone else's decision.
		if err == nil && scale.Spec.Replicas == 2 {
			scale.Spec.Replicas = 1
			_, err = deployments.UpdateScale(ctx, name, scale, metav1.UpdateOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			failures = append(failures, fmt.Errorf("scaling the Deployment %s back: %w", key, err))
		} else if err := d.saveSurges(ctx, func(all api.Surges) { delete(all, key) }); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}

func (d *Disruptor) awaitsEviction(pod *scheduler.Pod) bool {
	node := d.Cluster.NodeNamed(pod.NodeName)
	if node == nil || pod.DeletionTimestamp != nil || pod.Finished() {
		return false
	}
	_, moving := moves.Of(node)
	return moving
}

func (d *Disruptor) loadSurges(ctx context.Context) error {
	if d.surges.all != nil {
		return nil
	}
	stored, err := d.Clients.Kube.CoreV1().ConfigMaps(d.Options.Namespace).Get(ctx, pools.StateConfigMap, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the ConfigMap %s: %w", pools.StateConfigMap, err)
	}
	if d.surges.all = (api.Surges{}); err == nil {
		all, _ := api.Stored[api.Surges](stored.Data, surgesKey)
		maps.Copy(d.surges.all, all)
	}
	return nil
}

func (d *Disruptor) saveSurges(ctx context.Context, change func(api.Surges)) error {
	change(d.surges.all)
	if err := d.Write.ConfigMapKey(ctx, d.Options.Namespace, pools.StateConfigMap, surgesKey, api.Encode(d.surges.all)); err != nil {
		d.surges.all = nil
		return fmt.Errorf("recording a surge: %v", err) //nolint:errorlint // Its status must not pass for the Deployment's.
	}
	return nil
}
