package lifecycle

import (
	"fmt"
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// givenBack removes a node that was bought for a gang, has never run a pod, and that no plan counts on any more. The
// gang could not be completed, or its booking has ended. So no half of one stays, whatever the pool's consolidateAfter.
func givenBack(f *Facts) Changes {
	if f.Claim == nil || f.Claim.Annotations[api.AnnotationGang] == "" {
		return Changes{}
	}
	if slices.ContainsFunc(f.Pods, func(pod *scheduler.Pod) bool { return !pod.IsDaemon() && !pod.IsStatic() }) {
		return Changes{Claim: Edit{DropAnnotations: []string{api.AnnotationGang}}}
	}
	if !f.Planned || f.Awaited {
		return Changes{}
	}
	return Changes{Removal: &Removal{Warning: Warning{"GivenBack", fmt.Sprintf("it was bought for %s, which will not use it", f.Claim.Annotations[api.AnnotationGang])}}}
}

// GangBlocker names a pod that is part of an all-or-nothing job, or returns "". To evict one would stop them all.
func (f *Facts) GangBlocker() string {
	for _, pod := range f.Pods {
		if !isWorkload(pod) {
			continue
		}
		if gang := f.Cluster.GangOf(pod); gang != nil && gang.MinCount > 0 {
			return fmt.Sprintf("the pod %s/%s is part of the gang %s", pod.Namespace, pod.Name, gang.Name)
		}
		if request := pod.Consumes(); request != "" {
			return fmt.Sprintf("the pod %s/%s is part of the job of the ProvisioningRequest %s", pod.Namespace, pod.Name, request)
		}
	}
	return ""
}
