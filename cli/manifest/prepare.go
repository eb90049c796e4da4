package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/api/v1alpha5"
)

func checkName(id objectKey) error {
	switch {
	case id.name == "":
		return errors.New("metadata.name: is required")
	case len(validation.IsDNS1123Subdomain(id.name)) > 0:
		return fmt.Errorf("metadata.name: %q must be lower-case letters, digits, dashes and dots", id.name)
	case id.namespace != "" && len(validation.IsDNS1123Label(id.namespace)) > 0:
		return fmt.Errorf("metadata.namespace: %q must be lower-case letters, digits and dashes", id.namespace)
	}
	return nil
}

// prepare fills in an object's defaults and drops what a plan does not need. It returns what the API
// server or the daemon would find wrong with the object, if anything.
func prepare(object metav1.Object) (problem string) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	if a := autoscalerOf(object); a != nil && (a.least < 0 || a.least > a.most) {
		return fmt.Sprintf("spec: %d to %d is not a range of replicas", a.least, a.most)
	}
	if w, ok := workloadOf(object); ok && w.templateField != "" {
		switch {
		case w.replicas < 0:
			return w.countField + ": must not be negative"
		case w.groups[0].template == nil:
			return w.templateField + ": is required"
		}
		return prepareTemplate(w.templateField, w.groups[0].template)
	}
	switch o := object.(type) {
	case *corev1.Pod:
		return cmp.Or(checkLabels("metadata.labels", o.Labels), preparePodSpec("spec", &o.Spec))
	case *appsv1.DaemonSet:
		return prepareTemplate("spec.template", &o.Spec.Template)
	case *corev1.PodTemplate:
		return prepareTemplate("template", &o.Template)
	case *corev1.LimitRange:
		return prepareLimitRange(o)
	case *corev1.Node:
		return prepareNode(o)
	case *corev1.PersistentVolume:
		o.Status.Phase = cmp.Or(o.Status.Phase, corev1.VolumeAvailable)
	case *storagev1.StorageClass:
		o.VolumeBindingMode = cmp.Or(o.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
		return oneOf("volumeBindingMode", *o.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	case *v1.NodePool:
		class := &o.Spec.Template.Spec.NodeClassRef
		if *class == (v1.NodeClassRef{}) {
			*class = v1.NodeClassRef{Group: awsv1.GroupVersion.Group, Kind: api.KindEC2NodeClass, Name: o.Name}
		}
		return api.FromNodePool(o).Problem
	case *v1alpha5.Provisioner:
		return api.FromProvisioner(o).Problem
	case *v1alpha1.NodeOverlay:
		return api.FromNodeOverlay(o).Problem
	case *awsv1.EC2NodeClass:
		return api.FromEC2NodeClass(o).Problem
	case *awsv1alpha1.AWSNodeTemplate:
		return api.FromAWSNodeTemplate(o).Problem
	}
	return ""
}

// oneOf lets an empty value pass, as one that takes its default.
func oneOf[T ~string](field string, value T, allowed ...T) (problem string) {
	if value == "" || slices.Contains(allowed, value) {
		return ""
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return fmt.Sprintf("%s: %q is not one of %s", field, value, strings.Join(names, ", "))
}

var effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

func prepareNode(node *corev1.Node) (problem string) {
	node.Labels = labels.Merge(labels.Set{corev1.LabelHostname: node.Name}, node.Labels)
	status := &node.Status
	status.Images = nil
	if status.Allocatable == nil {
		status.Allocatable = status.Capacity
	} else if status.Capacity == nil {
		status.Capacity = status.Allocatable
	}
	for i, taint := range node.Spec.Taints {
		problem = cmp.Or(problem, oneOf(fmt.Sprintf("spec.taints[%d].effect", i), taint.Effect, effects...))
	}
	return problem
}

func checkLabels(field string, given map[string]string) (problem string) {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(given[key])) > 0 {
			return fmt.Sprintf("%s: %+q: %+q is not a valid label", field, key, given[key])
		}
	}
	return ""
}
