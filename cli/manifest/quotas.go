package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// noteQuota takes in a ResourceQuota that holds for all pods of its namespace.
func (a *applier) noteQuota(obj fileObject, quota *corev1.ResourceQuota) {
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		if !a.isDump || !obj.isDumped() {
			a.warn(obj.errorf("has scopes, so whether it rejects pods could not be checked"))
		}
		return
	}
	quota.Status.Used = withDefaults(quota.Status.Used, corev1.ResourceList{corev1.ResourcePods: {}})
	a.quotas[obj.namespace] = append(a.quotas[obj.namespace], quota)
}

// checkQuotaNeeds returns why a quota would reject a pod: one on CPU or memory makes every container state its amount.
func (a *applier) checkQuotaNeeds(pod *corev1.Pod) (problem string) {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return ""
	}
	for _, quota := range a.quotas[pod.Namespace] {
		for c := range containersOf(&pod.Spec) {
			stated := quotaUsage(c.Resources.Requests, c.Resources.Limits)
			for _, name := range []corev1.ResourceName{"cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"} {
				_, limited := quota.Spec.Hard[name]
				if _, given := stated[name]; limited && !given {
					return fmt.Sprintf("container %s does not state its %s, which the ResourceQuota %s requires", c.Name, name, quota.Name)
				}
			}
		}
	}
	return ""
}

// chargeQuotas counts new copies of a pod against its namespace's quotas, and returns how many the API server would admit.
func (a *applier) chargeQuotas(obj fileObject, pod *corev1.Pod, wanted int) (admitted int) {
	quotas := a.quotas[pod.Namespace]
	if len(quotas) == 0 {
		return wanted
	}
	usage := quotaUsage(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}))
	names := slices.Sorted(maps.Keys(usage))
	for ; admitted < wanted; admitted++ {
		for _, quota := range quotas {
			for _, name := range names {
				if hard, limited := quota.Spec.Hard[name]; limited && hard.Cmp(sum(quota.Status.Used[name], usage[name])) < 0 {
					a.warn(obj.errorf("%d of its new pods are left out, since the ResourceQuota %s allows %s of only %s", wanted-admitted, quota.Name, name, &hard))
					return admitted
				}
			}
		}
		for _, quota := range quotas {
			for _, name := range names {
				quota.Status.Used[name] = sum(quota.Status.Used[name], usage[name])
			}
		}
	}
	return admitted
}

// quotaUsage returns what one pod uses, under every name that a quota may have for it.
func quotaUsage(requests, limits corev1.ResourceList) corev1.ResourceList {
	usage := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1"), "count/pods": resource.MustParse("1")}
	for name, amount := range requests {
		if usage["requests."+name] = amount; !strings.Contains(string(name), "/") {
			usage[name] = amount
		}
	}
	for name, amount := range limits {
		usage["limits."+name] = amount
	}
	return usage
}

func sum(x, y resource.Quantity) resource.Quantity {
	total := x.DeepCopy()
	total.Add(y)
	return total
}
