package sandbox

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"joiner.dev/joiner/sandbox/store"
)

// selection is the objects that a list or a watch is about.
type selection struct {
	resource  *store.Resource
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

func (x *exchange) selection() (selection, error) {
	query := x.http.URL.Query()
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return selection{}, apierrors.NewBadRequest(err.Error())
	}
	for _, requirement := range byField.Requirements() {
		if !fieldsOf(x.resource.New()).Has(requirement.Field) {
			return selection{}, apierrors.NewBadRequest(fmt.Sprintf("field label not supported: %s", requirement.Field))
		}
	}
	return selection{x.resource, x.Namespace, byLabel, byField}, nil
}

func fieldsOf(object Object) fields.Set {
	set := fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}
	switch o := object.(type) {
	case *corev1.Pod:
		set["spec.nodeName"], set["spec.schedulerName"], set["status.phase"] = o.Spec.NodeName, o.Spec.SchedulerName, string(o.Status.Phase)
	case *corev1.Event:
		about := o.InvolvedObject
		set["involvedObject.kind"], set["involvedObject.name"], set["involvedObject.uid"] = about.Kind, about.Name, string(about.UID)
		set["involvedObject.namespace"], set["reason"], set["type"], set["source"] = about.Namespace, o.Reason, o.Type, o.Source.Component
	}
	return set
}

func (s selection) holds(object Object) bool {
	return object != nil && (s.namespace == "" || s.namespace == object.GetNamespace()) &&
		s.labels.Matches(labels.Set(object.GetLabels())) && (s.fields.Empty() || s.fields.Matches(fieldsOf(object)))
}

func (s selection) objects(from *store.Store) []Object {
	return slices.DeleteFunc(store.Sorted(from.Objects(s.resource)), func(object Object) bool { return !s.holds(object) })
}

// list gives all objects in one page, as a server may whatever limit is asked for.
func (x *exchange) list() *http.Response {
	selected, err := x.selection()
	if err != nil {
		return x.failure(err)
	}
	items, version := []runtime.Object{}, ""
	x.client.cluster.read(func(s *store.Store) {
		for _, object := range selected.objects(s) {
			items = append(items, object)
		}
		version = strconv.FormatInt(s.Version(), 10)
	})
	kind := x.groupVersion.WithKind(x.resource.Kind + "List")
	if x.resource.Custom {
		return x.replyJSON(struct {
			metav1.TypeMeta
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []runtime.Object `json:"items"`
		}{metav1.TypeMeta{APIVersion: x.groupVersion.String(), Kind: kind.Kind}, metav1.ListMeta{ResourceVersion: version}, items})
	}
	list, err := scheme.Scheme.New(kind)
	if err == nil {
		err = errors.Join(meta.SetList(list, items), meta.NewAccessor().SetResourceVersion(list, version))
	}
	if err != nil {
		return x.failure(err)
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	return x.reply(http.StatusOK, list)
}
