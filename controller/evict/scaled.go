package evict

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/scheduler"
)

const surgesKey = "surges"

// ScaleBack undoes the stored surges, for which an earlier release gave Deployments a second replica. Their
// ReplicaSets keep the Ready pod. It is done once none is left.
func (e *Evictor) ScaleBack(ctx context.Context) (next time.Time, err error) {
	data, err := e.Write.ConfigMapData(ctx, e.Options.Namespace, state.ConfigMap)
	if err != nil {
		return time.Time{}, err
	}
	surges, _ := api.Stored[api.Surges](data, surgesKey)
	recorded := len(surges)
	for key := range surges {
		namespace, name, _ := strings.Cut(key, "/")
		switch failure := e.scaleBack(ctx, namespace, name); {
		case failure == nil, apierrors.IsNotFound(failure):
			delete(surges, key)
		case apierrors.IsForbidden(failure):
			next = e.Clock.Now().Add(e.Options.RefreshInterval)
			e.Events.Warn(events.Subject{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}, "SurgeLeft", fmt.Sprintf(
				"Joiner gave it a second replica for a move, and may no longer scale it. Run: kubectl -n %s scale deployment %s --replicas 1", namespace, name))
		default:
			err = fmt.Errorf("scaling the Deployment %s back: %w", key, failure)
		}
	}
	if len(surges) < recorded {
		err = errors.Join(err, e.Write.ConfigMapKey(ctx, e.Options.Namespace, state.ConfigMap, surgesKey, api.Encode(surges)))
	}
	return next, err
}

// scaleBack leaves any count but two alone, as that is someone else's decision.
func (e *Evictor) scaleBack(ctx context.Context, namespace, name string) error {
	if known := e.Cluster.SnapshotWithoutNodes().Workloads[scheduler.NewWorkloadKey(namespace, "Deployment", name)]; known == nil || known.Replicas != 2 {
		return nil
	}
	deployments := e.Clients.Kube.AppsV1().Deployments(namespace)
	scale, err := deployments.GetScale(ctx, name, metav1.GetOptions{})
	if err == nil && scale.Spec.Replicas == 2 {
		scale.Spec.Replicas = 1
		_, err = deployments.UpdateScale(ctx, name, scale, metav1.UpdateOptions{})
		e.Log.Info("taking back the second replica of an earlier move", "namespace", namespace, "deployment", name)
	}
	return err
}
