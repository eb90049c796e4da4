package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// Buffer is a CapacityBuffer with the strategy that Joiner serves, as one plan sees it.
type Buffer struct {
	*informers.Buffer
	// Wanted is what its status should be, and Verdict the condition that sums it up.
	Wanted  autoscalingv1beta1.CapacityBufferStatus
	Verdict v1.Condition
	// Unmet is set if some of its room cannot be had.
	Unmet bool

	now time.Time
}

func (b *Buffer) set(kind string, holds bool, reason, message string) {
	b.Verdict = condition(kind, holds, reason, message, b.Generation)
	b.Wanted.Conditions = v1.WithCondition(b.Wanted.Conditions, b.Verdict, b.now)
}

// planBuffers returns the buffers and their virtual pods.
func (s *State) planBuffers(snapshot *scheduler.Snapshot) (buffers []*Buffer, virtual []*scheduler.Pod) {
	for _, stored := range s.Cluster.Buffers() {
		if stored.DeletionTimestamp != nil || cmp.Or(stored.Spec.ProvisioningStrategy, autoscalingv1beta1.ActiveCapacity) != autoscalingv1beta1.ActiveCapacity {
			continue
		}
		b := &Buffer{Buffer: stored, now: s.Clock.Now()}
		b.Wanted.Conditions, b.Wanted.ProvisioningStrategy = stored.Status.Conditions, autoscalingv1beta1.ActiveCapacity
		buffers = append(buffers, b)
		template, count, reason, problem := s.resolveBuffer(snapshot, b)
		if b.Unmet = problem != ""; b.Unmet {
			b.set(autoscalingv1beta1.Provisioning, false, "NotReadyForProvisioning", problem)
			b.set(autoscalingv1beta1.ReadyForProvisioning, false, reason, problem)
			continue
		}
		if b.Wanted.Replicas = new(int32(count)); b.Spec.PodTemplateRef != nil {
			b.Wanted.PodTemplateRef, b.Wanted.PodTemplateGeneration = b.Spec.PodTemplateRef, &template.Generation
		}
		b.set(autoscalingv1beta1.ReadyForProvisioning, true, "Resolved", "it stands for "+quantity.Count(count, "pod"))
		virtual = append(virtual, template.Virtual(api.KindCapacityBuffer, &b.ObjectMeta, b.Name+"-spare", count, nil, s.Options.Planner)...)
	}
	return buffers, virtual
}

const resolutionFailed = "ResolutionFailed"

// resolveBuffer returns a buffer's pod and their number, or a condition's reason and message.
func (s *State) resolveBuffer(snapshot *scheduler.Snapshot, b *Buffer) (template *scheduler.Pod, count int, reason, problem string) {
	spec, replicas := &b.Spec, 0
	switch {
	case b.Problem != "":
		return nil, 0, resolutionFailed, b.Problem
	case (spec.PodTemplateRef == nil) == (spec.ScalableRef == nil):
		return nil, 0, resolutionFailed, "spec: needs either podTemplateRef or scalableRef"
	case ptr.Deref(spec.Replicas, 0) < 0 || ptr.Deref(spec.Percentage, 0) < 0:
		return nil, 0, resolutionFailed, "spec: replicas and percentage must not be negative"
	case spec.Percentage != nil && spec.ScalableRef == nil:
		return nil, 0, resolutionFailed, "spec.percentage: needs a scalableRef"
	case spec.PodTemplateRef != nil:
		if template = s.Cluster.PodTemplate(b.Namespace, spec.PodTemplateRef.Name); template == nil {
			return nil, 0, "PodTemplateNotFound", fmt.Sprintf("the PodTemplate %s does not exist", spec.PodTemplateRef.Name)
		}
	default:
		if template, replicas = s.scalable(snapshot, b.Namespace, spec.ScalableRef); template == nil {
			return nil, 0, "ScalableRefNotFound", fmt.Sprintf("the %s %s does not exist, or has no pod to go by", spec.ScalableRef.Kind, spec.ScalableRef.Name)
		}
	}
	wanted := math.Inf(1)
	if spec.Replicas != nil || spec.Percentage != nil {
		wanted = max(float64(ptr.Deref(spec.Replicas, 0)), math.Ceil(float64(replicas)*float64(ptr.Deref(spec.Percentage, 0))/100))
	}
	for name, request := range template.Requests() {
		if limit, limited := spec.Limits[name]; limited {
			const rounding = 1e-9
			wanted = min(wanted, max(0, math.Floor(limit.AsApproximateFloat64()/request.AsApproximateFloat64()+rounding)))
		}
	}
	switch {
	case math.IsInf(wanted, 1):
		return nil, 0, resolutionFailed, "spec: needs replicas, a percentage, or limits on something that the pod requests"
	case wanted > maxVirtualPods:
		return nil, 0, resolutionFailed, fmt.Sprintf("spec: comes to %.0f pods, and the limit is %d", wanted, maxVirtualPods)
	}
	return template, int(wanted), "", ""
}

// scalable returns a workload's pod and its replicas. Of kinds other than Deployment and StatefulSet, only the pods are watched.
func (s *State) scalable(snapshot *scheduler.Snapshot, namespace string, ref *autoscalingv1beta1.ScalableRef) (newest *scheduler.Pod, replicas int) {
	if cmp.Or(ref.APIGroup, "apps") == "apps" && (ref.Kind == "Deployment" || ref.Kind == "StatefulSet") {
		if w := s.Cluster.Workload(namespace, ref.Kind, ref.Name); w != nil {
			return w.Template, w.Replicas
		}
		return nil, 0
	}
	for pod := range allPods(snapshot) {
		if owners := pod.OwnerReferences; pod.Namespace == namespace && len(owners) > 0 && owners[0].Kind == ref.Kind && owners[0].Name == ref.Name &&
			pod.DeletionTimestamp == nil && !pod.Finished() && !pod.IsDaemon() {
			if replicas++; newest == nil || cmp.Or(pod.CreationTimestamp.Compare(newest.CreationTimestamp.Time), cmp.Compare(pod.Name, newest.Name)) > 0 {
				newest = pod
			}
		}
	}
	return newest, replicas
}

// judgeBuffers sets the conditions that depend on the plan.
func judgeBuffers(buffers []*Buffer, plan *scheduler.Plan) {
	if len(buffers) == 0 {
		return
	}
	waiting, refused := map[scheduler.WorkloadKey]int{}, map[scheduler.WorkloadKey][]scheduler.Refusal{}
	wait := func(pods []*scheduler.Pod) {
		for _, pod := range pods {
			waiting[pod.Workload()]++
		}
	}
	for _, node := range plan.Nodes {
		wait(node.Pods)
	}
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		if placement.Node.State != scheduler.Running {
			wait(placement.Pods)
		}
	}
	for _, refusal := range plan.Unschedulable {
		refused[refusal.Pod.Workload()] = append(refused[refusal.Pod.Workload()], refusal)
	}
	for _, b := range buffers {
		switch key := scheduler.NewWorkloadKey(b.Namespace, api.KindCapacityBuffer, b.Name); {
		case b.Unmet:
		case *b.Wanted.Replicas == 0:
			b.set(autoscalingv1beta1.Provisioning, false, "BufferEmpty", "it stands for no pod")
		case len(refused[key]) > 0:
			b.Unmet = true
			b.set(autoscalingv1beta1.Provisioning, false, "RequiresNewCapacity", fmt.Sprintf("no node is launched for %d of its pods: %s", len(refused[key]), refused[key][0].Reason()))
		case waiting[key] > 0:
			b.set(autoscalingv1beta1.Provisioning, false, "RequiresNewCapacity", fmt.Sprintf("the room for %d of its pods is on new nodes", waiting[key]))
		default:
			b.set(autoscalingv1beta1.Provisioning, true, "FitsExistingCapacity", "there is room for all of its pods")
		}
	}
}
