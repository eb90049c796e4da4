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
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	"joiner.dev/joiner/api/defaults"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
)

func checkName(id identity) error {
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
	if w, ok := workloadOf(object); ok {
		if w.replicas < 0 {
			return w.countField + ": must not be negative"
		}
		return prepareTemplate(w.template)
	}
	switch o := object.(type) {
	case *corev1.Pod:
		trimStatus(&o.Status)
		return cmp.Or(checkLabels("metadata.labels", o.Labels), preparePodSpec("spec", &o.Spec))
	case *appsv1.DaemonSet:
		return prepareTemplate(&o.Spec.Template)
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

func prepareTemplate(template *corev1.PodTemplateSpec) (problem string) {
	return cmp.Or(checkLabels("spec.template.metadata.labels", template.Labels), preparePodSpec("spec.template.spec", &template.Spec))
}

// preparePodSpec checks the words that a slip would turn into another rule without a sign.
func preparePodSpec(field string, spec *corev1.PodSpec) (problem string) {
	if len(spec.Containers) == 0 {
		return field + ".containers: at least one is required"
	}
	problem = checkLabels(field+".nodeSelector", spec.NodeSelector)
	for i, t := range spec.Tolerations {
		problem = cmp.Or(problem,
			oneOf(fmt.Sprintf("%s.tolerations[%d].effect", field, i), t.Effect, effects...),
			oneOf(fmt.Sprintf("%s.tolerations[%d].operator", field, i), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists))
	}
	for i, c := range spec.TopologySpreadConstraints {
		at := fmt.Sprintf("%s.topologySpreadConstraints[%d]", field, i)
		problem = cmp.Or(problem,
			oneOf(at+".whenUnsatisfiable", c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway),
			oneOf(at+".nodeAffinityPolicy", ptr.Deref(c.NodeAffinityPolicy, ""), corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore),
			oneOf(at+".nodeTaintsPolicy", ptr.Deref(c.NodeTaintsPolicy, ""), corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore))
	}
	problem = cmp.Or(problem, checkContainers(field+".initContainers", spec.InitContainers), checkContainers(field+".containers", spec.Containers))
	defaults.Containers(spec)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			c.Resources.Limits = nil
			containers[i] = corev1.Container{Name: c.Name, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		}
	}
	spec.Volumes = append([]corev1.Volume(nil), slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim == nil && v.Ephemeral == nil
	})...)
	return problem
}

func checkContainers(field string, containers []corev1.Container) (problem string) {
	for i, c := range containers {
		problem = cmp.Or(problem, oneOf(fmt.Sprintf("%s[%d].restartPolicy", field, i), ptr.Deref(c.RestartPolicy, ""),
			corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyOnFailure, corev1.ContainerRestartPolicyNever))
		for j, port := range c.Ports {
			problem = cmp.Or(problem,
				oneOf(fmt.Sprintf("%s[%d].ports[%d].protocol", field, i, j), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP))
		}
	}
	return problem
}

func trimStatus(status *corev1.PodStatus) {
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i, c := range containers {
			if c.Resources != nil {
				c.Resources.Limits = nil
			}
			containers[i] = corev1.ContainerStatus{Name: c.Name, Resources: c.Resources, AllocatedResources: c.AllocatedResources}
		}
	}
}
