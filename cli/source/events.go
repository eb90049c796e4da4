package source

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// Events returns what Joiner's daemon has said about an object, the latest first. An object from a
// manifest has none.
func (s *Source) Events(ctx context.Context, object metav1.Object) ([]corev1.Event, error) {
	if !s.Live() || object.GetUID() == "" {
		return nil, nil
	}
	selector := fields.Set{"involvedObject.name": object.GetName(), "involvedObject.uid": string(object.GetUID()), "source": "joiner"}
	list, err := s.clients.Kube.CoreV1().Events(object.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, fmt.Errorf("the daemon's events cannot be read: %w", err)
	}
	// Times are in whole seconds, and names end in the nanosecond of the first occurrence.
	slices.Reverse(list.Items)
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return list.Items, nil
}
