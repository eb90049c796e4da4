package manifest

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/defaults"
)

func prepareTemplate(field string, template *corev1.PodTemplateSpec) (problem string) {
	return cmp.Or(checkLabels(field+".metadata.labels", template.Labels), preparePodSpec(field+".spec", &template.Spec))
}

// containersOf yields a pod's init containers and then the others.
func containersOf(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}

// preparePodSpec checks the words that a slip would turn into another rule without a sign.
func preparePodSpec(field string, spec *corev1.PodSpec) (problem string) {
	if len(spec.Containers) == 0 {
		return field + ".containers: at least one is required"
	}
	problem = cmp.Or(checkLabels(field+".nodeSelector", spec.NodeSelector), checkNodeAffinity(field+".affinity.nodeAffinity", spec.Affinity))
	for i, t := range spec.Tolerations {
		problem = cmp.Or(problem,
			oneOf(fmt.Sprintf("%s.tolerations[%d].effect", field, i), t.Effect, effects...),
			oneOf(fmt.Sprintf("%s.tolerations[%d].operator", field, i), t.Operator,
				corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpGt, corev1.TolerationOpLt))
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
	for c := range containersOf(spec) {
		*c = corev1.Container{
			Name: c.Name, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules,
			VolumeMounts: append([]corev1.VolumeMount(nil), slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return len(m.BindMountOptions) == 0 })...),
		}
	}
	spec.Volumes = append([]corev1.Volume(nil), slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil
	})...)
	return problem
}

func checkContainers(field string, containers []corev1.Container) (problem string) {
	for i, c := range containers {
		problem = cmp.Or(problem, oneOf(fmt.Sprintf("%s[%d].restartPolicy", field, i), ptr.Deref(c.RestartPolicy, ""),
			corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyOnFailure, corev1.ContainerRestartPolicyNever))
		if slip := cmp.Or(checkResources("requests", c.Resources.Requests), checkResources("limits", c.Resources.Limits)); slip != "" {
			problem = cmp.Or(problem, fmt.Sprintf("%s[%d].resources.%s", field, i, slip))
		}
		for j, port := range c.Ports {
			problem = cmp.Or(problem,
				oneOf(fmt.Sprintf("%s[%d].ports[%d].protocol", field, i, j), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP))
		}
	}
	return problem
}

// checkResources refuses, as the API server does, a name that is neither built in nor has a domain.
func checkResources(field string, list corev1.ResourceList) (problem string) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if !strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			problem = cmp.Or(problem, oneOf(field, name, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage))
		}
	}
	if problem != "" {
		problem += ", hugepages-SIZE or a name with a domain, such as nvidia.com/gpu"
	}
	return problem
}

func checkNodeAffinity(field string, affinity *corev1.Affinity) (problem string) {
	if affinity == nil || affinity.NodeAffinity == nil {
		return ""
	}
	if required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for i, term := range required.NodeSelectorTerms {
			problem = cmp.Or(problem, checkTerm(fmt.Sprintf("%s.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[%d]", field, i), term))
		}
	}
	for i, preferred := range affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		problem = cmp.Or(problem, checkTerm(fmt.Sprintf("%s.preferredDuringSchedulingIgnoredDuringExecution[%d].preference", field, i), preferred.Preference))
	}
	return problem
}

func checkTerm(field string, term corev1.NodeSelectorTerm) (problem string) {
	for i, e := range term.MatchExpressions {
		problem = cmp.Or(problem, oneOf(fmt.Sprintf("%s.matchExpressions[%d].operator", field, i), e.Operator,
			corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist,
			corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt))
	}
	for i, e := range term.MatchFields {
		problem = cmp.Or(problem, oneOf(fmt.Sprintf("%s.matchFields[%d].operator", field, i), e.Operator, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn))
	}
	return problem
}
