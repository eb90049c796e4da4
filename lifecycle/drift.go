package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

const (
	reasonDaemonSet   = "DaemonSetDoesNotFit"
	reasonReservation = "CapacityReservationDrift"
	// listingPoll is how often a drift that awaits the next listing of machines looks for it.
	listingPoll = 10 * time.Second
	// preemptionGrace is the time that a DaemonSet's pod gets to make room for itself.
	preemptionGrace = 2 * time.Minute
)

// drift keeps the claim's Drifted condition true for as long as the node is not what its pool
// would launch.
func drift(f *Facts) Changes {
	if f.Claim == nil || f.Template == nil || !f.hasValidPool() || !f.Claim.Is(v1.Initialized) || f.Node == nil {
		return Changes{}
	}
	current := v1.FindCondition(f.Claim.Status.Conditions, v1.ConditionDrifted)
	var changes Changes
	if f.Template.Unsatisfiable != "" {
		// That is most likely a mistake, and every replacement would come from another pool.
		if current != nil {
			changes.DropConditions = []string{v1.ConditionDrifted}
		}
		return changes
	}
	templateDrift := f.templateDrift()
	if templateDrift == nil && !f.storedHash().Comparable(f.Template.Hash) {
		changes.Claim.Annotations = map[string]string{api.AnnotationTemplateHash: f.Template.Hash.String()}
	}
	found := cmp.Or(templateDrift, f.requirementDrift(), f.machineDrift(), f.daemonDrift())
	if found == nil {
		if current != nil && f.canRuleOut(current.Reason) {
			changes.DropConditions = []string{v1.ConditionDrifted}
		}
		return changes
	}
	condition := v1.Condition{Type: v1.ConditionDrifted, Status: metav1.ConditionTrue, Reason: found.Reason, Message: found.Message}
	if !f.Claim.Is(v1.ConditionDrifted) {
		seen := f.Now
		if current != nil && current.Status == metav1.ConditionUnknown {
			seen = current.LastTransitionTime.Time
		}
		switch sure := seen.Add(preemptionGrace); {
		case found.Reason == reasonDaemonSet && f.Now.Before(sure):
			condition.Status, changes.Next = metav1.ConditionUnknown, sure
		case found.Reason == reasonReservation && !f.MachineListed.After(seen):
			// The reservation may have ended since the listing, and then the node stays as an on-demand one.
			condition.Status, changes.Next = metav1.ConditionUnknown, f.Now.Add(listingPoll)
		}
	}
	changes.Conditions = []v1.Condition{condition}
	return changes
}

// Drift returns the claim's Drifted condition if that is true, or awaits confirmation.
func (f *Facts) Drift() *v1.Condition {
	if f.Claim == nil || Deleting(f.NodeInput) {
		return nil
	}
	if drift := v1.FindCondition(f.Claim.Status.Conditions, v1.ConditionDrifted); drift != nil && drift.Status != metav1.ConditionFalse {
		return drift
	}
	return nil
}

// canRuleOut reports whether the facts would show a drift for that reason, were there one.
func (f *Facts) canRuleOut(reason string) bool {
	switch reason {
	case "RequirementsDrift", reasonDaemonSet:
		return true
	case "TemplateDrift":
		return !f.Template.ClassUnknown
	case "SubnetDrift", "SecurityGroupDrift", reasonReservation:
		return f.Machine != nil
	}
	return !f.Template.Offline
}

// Current reports whether the node is up and is what its pool would launch today, which proves
// that such nodes come up.
func (f *Facts) Current() bool {
	return f.comparable() && f.Claim.Is(v1.Initialized) && IsReady(f.Node) &&
		!f.Claim.Is(v1.ConditionDrifted) && f.Outdated() == nil
}

// Outdated says how the node differs from what its pool would launch, without waiting for the
// claim's condition. It returns nil if it does not, or if that cannot be told.
func (f *Facts) Outdated() *Warning {
	if !f.comparable() {
		return nil
	}
	return cmp.Or(f.templateDrift(), f.requirementDrift(), f.machineDrift())
}

// comparable reports whether there is a claim, and a template that could be launched in its place.
func (f *Facts) comparable() bool {
	return f.Claim != nil && f.Template != nil && f.Template.Unsatisfiable == "" && f.hasValidPool()
}

func (f *Facts) storedHash() api.StoredHash {
	return api.ParseHash(f.Claim.Annotations[api.AnnotationTemplateHash])
}

// templateDrift falls back on Karpenter's hashes, which can be compared only with each other.
func (f *Facts) templateDrift() *Warning {
	changed := f.storedHash().Differs(f.Template.Hash) && !f.Template.ClassUnknown
	if f.storedHash().Sum == "" {
		class := f.Pool.Class
		changed = api.KarpenterHash(f.Claim.Annotations, api.KindNodePool).Differs(f.Pool.KarpenterHash) ||
			class != nil && api.KarpenterHash(f.Claim.Annotations, api.KindEC2NodeClass).Differs(class.KarpenterHash)
	}
	if !changed {
		return nil
	}
	return &Warning{"TemplateDrift", fmt.Sprintf("%s or its node class changed", f.Pool.Ref)}
}

func (f *Facts) requirementDrift() *Warning {
	labels := f.labels()
	instanceType := f.Template.Types[labels[corev1.LabelInstanceTypeStable]]
	for _, requirement := range f.Pool.Requirements {
		value, present := labels[requirement.Key]
		if !present && api.IsCloudLabel(requirement.Key) {
			if instanceType == nil {
				continue
			}
			value, present = instanceType.Labels[requirement.Key]
		}
		if !requirement.Allows(value, present) {
			return &Warning{"RequirementsDrift", fmt.Sprintf("%s no longer allows %s=%s", f.Pool.Ref, requirement.Key, value)}
		}
	}
	return nil
}

func (f *Facts) machineDrift() *Warning {
	class, image := f.Template.Class, f.Claim.Status.ImageID
	if image != "" && len(class.AMIs) > 0 && !slices.ContainsFunc(class.AMIs, func(a awsv1.AMI) bool { return a.ID == image }) {
		return &Warning{"AMIDrift", fmt.Sprintf("the node class no longer selects the image %s", image)}
	}
	if f.Machine == nil {
		return nil
	}
	subnet := f.Machine.SubnetID
	if subnet != "" && len(class.Subnets) > 0 && !slices.ContainsFunc(class.Subnets, func(s awsv1.Subnet) bool { return s.ID == subnet }) {
		return &Warning{"SubnetDrift", fmt.Sprintf("the node class no longer selects the subnet %s", subnet)}
	}
	var wanted []string
	for _, group := range class.SecurityGroups {
		wanted = append(wanted, group.ID)
	}
	slices.Sort(wanted)
	have := slices.Sorted(slices.Values(f.Machine.SecurityGroupIDs))
	if len(wanted) > 0 && len(have) > 0 && !slices.Equal(wanted, have) {
		return &Warning{"SecurityGroupDrift", fmt.Sprintf("the node class selects the security groups %v, and the machine has %v", wanted, have)}
	}
	return f.reservationDrift()
}

func (f *Facts) daemonDrift() *Warning {
	var used corev1.ResourceList
	var unfit []string
	for _, set := range f.Cluster.DaemonSets {
		if !f.missesPodOf(set) || !f.replacementReservesFor(set) || f.otherTaintBlocks(set) {
			continue
		}
		if used == nil {
			used = scheduler.NewNode(f.NodeInput).Requests()
		}
		for name, request := range set.Requests() {
			request.Add(used[name])
			// A node that lacks a device altogether is not one that the DaemonSet has outgrown.
			if room := f.Node.Status.Allocatable[name]; !room.IsZero() && request.Cmp(room) > 0 {
				unfit = append(unfit, set.Namespace+"/"+set.Name)
			}
		}
	}
	if unfit == nil {
		return nil
	}
	return &Warning{reasonDaemonSet, fmt.Sprintf("the DaemonSet %s has no room on the node", slices.Min(unfit))}
}

// replacementReservesFor reports whether a replacement would keep room for a DaemonSet. It would not for one that
// follows a label which an agent adds later, and each replacement would then drift in its turn.
func (f *Facts) replacementReservesFor(set *scheduler.DaemonSet) bool {
	predictable := maps.Clone(f.Node.Labels)
	maps.DeleteFunc(predictable, func(key, _ string) bool {
		_, ordered := f.Claim.Labels[key]
		_, declared := f.Pool.Labels[key]
		return !ordered && !declared && !api.IsCloudLabel(key) &&
			!slices.ContainsFunc(f.Pool.Requirements, func(r v1.Requirement) bool { return r.Key == key })
	})
	return set.Matches(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: predictable}})
}

// otherTaintBlocks reports whether someone else's taint keeps a DaemonSet away, whatever room there is.
func (f *Facts) otherTaintBlocks(set *scheduler.DaemonSet) bool {
	ours := []string{api.TaintNotReady, api.TaintDisrupted, api.TaintQueued}
	return slices.ContainsFunc(f.Node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(ours, t.Key) && !set.Tolerates(t)
	})
}
