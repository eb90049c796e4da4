// Package write makes Joiner's writes to the cluster, and shows each to the cache at once.
package write

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/informers"
)

// ErrGone means that the object to be written no longer exists.
var ErrGone = fmt.Errorf("the object is gone: %w", queue.ErrDone)

// Writer writes to one cluster. Every change to an object is a patch that holds only if nobody else
// has changed the object since it was read.
type Writer struct {
	clients informers.Clients
	cluster *informers.Cluster
}

// New returns a Writer.
func New(clients informers.Clients, cluster *informers.Cluster) *Writer {
	return &Writer{clients, cluster}
}

// Refused reports whether the API server answered that it did not and will not do as asked.
func Refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= 400 && code < 500 && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout &&
		code != http.StatusUnauthorized
}

// metadata is the part of an object's metadata that Joiner changes. The maps are never nil, so that a
// patch names the keys that go and spares those that the cache trimmed.
type metadata struct {
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Labels          map[string]string       `json:"labels"`
	Annotations     map[string]string       `json:"annotations"`
	Finalizers      []string                `json:"finalizers,omitempty"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func metadataOf(meta *metav1.ObjectMeta) metadata {
	m := metadata{Labels: meta.Labels, Annotations: meta.Annotations, Finalizers: meta.Finalizers, OwnerReferences: meta.OwnerReferences}
	if m.Labels == nil {
		m.Labels = map[string]string{}
	}
	if m.Annotations == nil {
		m.Annotations = map[string]string{}
	}
	return m
}

// document is the part of an object that one patch may change.
type document[Spec, Status any] struct {
	Metadata metadata `json:"metadata"`
	Spec     *Spec    `json:"spec,omitempty"`
	Status   *Status  `json:"status,omitempty"`
}

type none struct{}

// diff returns the merge patch between two documents, or nil if they are equal.
func diff[Spec, Status any](before, after document[Spec, Status], resourceVersion string) ([]byte, error) {
	if equality.Semantic.DeepEqual(before, after) {
		return nil, nil
	}
	after.Metadata.ResourceVersion = resourceVersion
	original, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	modified, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, original)
}

func onlyIf(uid types.UID) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}}
}

// refreshAfterFailure looks at an object again after a write to it failed. That brings the cache up to date after a
// conflict, and shows what became of a write whose reply was lost.
func refreshAfterFailure(ctx context.Context, action string, failure error, refresh func(context.Context) error) error {
	if errors.Is(failure, queue.ErrDone) {
		return failure
	}
	if errors.Is(refresh(ctx), ErrGone) {
		return ErrGone
	}
	return fmt.Errorf("%s: %w", action, failure)
}
