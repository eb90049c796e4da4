package store

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/defaults"
	v1 "joiner.dev/joiner/api/v1"
)

// admit does what defaulting and the usual admission plugins do to a new object.
func (s *Store) admit(object Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		defaults.Pod(o)
		if class := Get[*schedulingv1.PriorityClass](s, "", o.Spec.PriorityClassName); class != nil {
			o.Spec.Priority = &class.Value
		}
	case *corev1.Node:
		taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(o.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			o.Spec.Taints = append(o.Spec.Taints, taint)
		}
	case *corev1.Namespace:
		o.Labels = WithEntry(o.Labels, corev1.LabelMetadataName, o.Name)
	case *appsv1.Deployment:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
	case *appsv1.StatefulSet:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
	case *v1.NodeClaim:
		o.Spec.ExpireAfter = cmp.Or(o.Spec.ExpireAfter, "720h")
	}
}

// WithEntry returns a copy of a map, such as labels, with one more entry.
func WithEntry[V any](entries map[string]V, key string, value V) map[string]V {
	copied := make(map[string]V, len(entries)+1)
	maps.Copy(copied, entries)
	copied[key] = value
	return copied
}

// validate holds the rules of a real cluster that an autoscaler could break. Old is nil for a new object.
func validate(old, next Object) error {
	faults := validateMeta(old, next)
	spec := field.NewPath("spec")
	refuse := func(broken bool, path *field.Path, why string) {
		if broken {
			faults = append(faults, field.Forbidden(path, why))
		}
	}
	switch o := next.(type) {
	case *corev1.Pod:
		before, _ := old.(*corev1.Pod)
		refuse(before != nil && before.Spec.NodeName != o.Spec.NodeName, spec.Child("nodeName"), "is set by a binding")
	case *corev1.Node:
		before, _ := old.(*corev1.Node)
		refuse(before != nil && before.Spec.ProviderID != "" && before.Spec.ProviderID != o.Spec.ProviderID, spec.Child("providerID"), "cannot change")
		for i, taint := range o.Spec.Taints {
			twice := slices.ContainsFunc(o.Spec.Taints[:i], func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
			refuse(twice, spec.Child("taints").Index(i), "taints must be unique by key and effect")
		}
	case *corev1.ConfigMap:
		refuse(o.Size() > corev1.MaxSecretSize, field.NewPath("data"), "is larger than 1 MiB")
	case *v1.NodeClaim:
		refuse(old != nil && old.GetGeneration() != o.Generation, spec, "is immutable")
		refuse(o.Spec.Requirements == nil, spec.Child("requirements"), "is required")
		class := o.Spec.NodeClassRef
		refuse(class.Group == "" || class.Kind == "" || class.Name == "", spec.Child("nodeClassRef"), "needs a group, a kind and a name")
		for i, r := range o.Spec.Requirements {
			refuse(r.Key == corev1.LabelHostname || r.Key == api.LabelProvisioner, spec.Child("requirements").Index(i), "has a restricted key")
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return apierrors.NewInvalid(ResourceOf(next).GroupVersionKind().GroupKind(), next.GetName(), faults)
}

func validateMeta(old, next Object) (faults field.ErrorList) {
	path := field.NewPath("metadata")
	if next.GetName() == "" {
		faults = append(faults, field.Required(path.Child("name"), ""))
	}
	if ResourceOf(next).Namespaced != (next.GetNamespace() != "") {
		faults = append(faults, field.Invalid(path.Child("namespace"), next.GetNamespace(), "does not suit the kind"))
	}
	if old == nil || !maps.Equal(old.GetLabels(), next.GetLabels()) {
		faults = append(faults, metavalidation.ValidateLabels(next.GetLabels(), path.Child("labels"))...)
	}
	if old == nil || !maps.Equal(old.GetAnnotations(), next.GetAnnotations()) {
		faults = append(faults, apivalidation.ValidateAnnotations(next.GetAnnotations(), path.Child("annotations"))...)
	}
	if old != nil && old.GetDeletionTimestamp() != nil {
		faults = append(faults, apivalidation.ValidateNoNewFinalizers(next.GetFinalizers(), old.GetFinalizers(), path.Child("finalizers"))...)
	}
	return faults
}
