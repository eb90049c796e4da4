package source

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"joiner.dev/joiner/api"
)

// Events returns what Joiner's daemon has said about an object, the latest first. An object from a
// manifest has none.
func (s *Source) Events(ctx context.Context, object metav1.Object) ([]corev1.Event, error) {
	if !s.Live() || object.GetUID() == "" {
		return nil, nil
	}
	return s.listEvents(ctx, object.GetNamespace(), fields.Set{"involvedObject.name": object.GetName(), "involvedObject.uid": string(object.GetUID())})
}

// EventsOfNode returns what it has said about any Node or NodeClaim of a name, which may be gone.
func (s *Source) EventsOfNode(ctx context.Context, name string) ([]corev1.Event, error) {
	if !s.Live() {
		return nil, nil
	}
	events, err := s.listEvents(ctx, metav1.NamespaceDefault, fields.Set{"involvedObject.name": name})
	return slices.DeleteFunc(events, func(e corev1.Event) bool {
		return e.InvolvedObject.Kind != "Node" && e.InvolvedObject.Kind != api.KindNodeClaim
	}), err
}

// EventsOfPod returns what it has said about any pod of a name, which may be gone.
func (s *Source) EventsOfPod(ctx context.Context, namespace, name string) ([]corev1.Event, error) {
	if !s.Live() {
		return nil, nil
	}
	return s.listEvents(ctx, namespace, fields.Set{"involvedObject.name": name, "involvedObject.kind": "Pod"})
}

func (s *Source) listEvents(ctx context.Context, namespace string, selector fields.Set) ([]corev1.Event, error) {
	selector["source"] = "joiner"
	list, err := s.clients.Kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.AsSelector().String()})
	if err != nil {
		return nil, fmt.Errorf("the daemon's events cannot be read: %w", err)
	}
	// Times are in whole seconds, and names end in the nanosecond of the first occurrence.
	slices.Reverse(list.Items)
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return list.Items, nil
}
