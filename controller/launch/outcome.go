package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/scheduler"
)

const maxAttempts = 4

// recordOutcome hands a launch's machines to its claims, and then deals with the claims that got none.
func (l *Launcher) recordOutcome(ctx context.Context, launch api.Launch, outcome cloud.Outcome) error {
	noteOutage := l.State.Outage
	if slices.ContainsFunc(l.waiting(launch), func(claim *v1.NodeClaim) bool { return claim.Annotations[api.AnnotationGang] != "" }) {
		noteOutage = l.State.GangOutage
	}
	for _, failure := range outcome.Failures {
		if failure.Kind == cloud.OutOfStock || failure.Kind == cloud.Quota {
			noteOutage(failure)
			l.Metrics.Shortages.WithLabelValues(string(failure.Kind)).Inc()
		}
	}
	if waiting := l.waiting(launch); len(outcome.Failures) > 0 && len(outcome.Machines) > 0 && len(waiting) > 0 {
		failure := gravest(outcome.Failures)
		offering := strings.Join(strings.Fields(failure.CapacityType+" "+failure.InstanceType+" "+failure.Zone), ", ")
		l.Events.Warn(events.Custom(api.KindNodeClaim, waiting[0]), "FellBack",
			fmt.Sprintf("Launched %s (%s) instead of an earlier choice (%s): %s",
				outcome.Machines[0].InstanceType, outcome.Machines[0].CapacityType, cmp.Or(offering, string(failure.Kind)), failure.Message))
	}
	machines, err := l.unclaimed(ctx, launch, outcome.Machines)
	if err != nil {
		return err
	}
	for _, machine := range machines {
		if err := l.handOver(ctx, launch, machine); err != nil {
			return err
		}
	}
	unserved := l.waiting(launch)
	if len(unserved) == 0 {
		return nil
	}
	l.markAnswered(unserved, launch.ID)
	failure, first := gravest(outcome.Failures), unserved[0]
	ref, _ := api.Owner(first.Labels)
	l.Metrics.Launches.WithLabelValues(ref.String(), string(failure.Kind)).Add(float64(len(unserved)))
	if failure.Kind == cloud.Transient && launch.Attempt < maxAttempts {
		return errors.New(failure.Message)
	}
	if failure.Kind == cloud.Transient || failure.Kind == cloud.Refused {
		l.State.Failed(ref, first.CreationTimestamp.Time, "LaunchFailed", failure.Message)
	}
	return l.abandon(ctx, unserved, string(failure.Kind), failure.Message)
}

// unclaimed drops the machines that a claim holds, or held until it was terminated.
func (l *Launcher) unclaimed(ctx context.Context, launch api.Launch, machines []cloud.Machine) ([]cloud.Machine, error) {
	lostClaim := slices.ContainsFunc(launch.Claims, func(name string) bool { return l.Cluster.Claim(name) == nil })
	var free []cloud.Machine
	for _, machine := range machines {
		if holder := l.Cluster.NodeOfMachine(machine.ProviderID); holder != nil && holder.Claim != nil {
			continue
		}
		if lostClaim {
			if _, err := l.Cloud.Machine(ctx, machine.ProviderID); errors.Is(err, cloud.ErrTerminated) {
				continue
			} else if err != nil && !errors.Is(err, cloud.ErrNotFound) {
				return nil, err
			}
		}
		free = append(free, machine)
	}
	return free, nil
}

// handOver records a machine on the next claim that waits, or terminates it if there is none.
func (l *Launcher) handOver(ctx context.Context, launch api.Launch, machine cloud.Machine) error {
	const conflicts = 5
	for try := 0; ; try++ {
		waiting := l.waiting(launch)
		if len(waiting) == 0 {
			break
		}
		err := l.record(ctx, waiting[0], machine)
		if !errors.Is(err, write.ErrGone) && (!apierrors.IsConflict(err) || try >= conflicts) {
			return err
		}
	}
	if l.Cluster.NodeOfMachine(machine.ProviderID) != nil {
		return nil // It has joined, and will be adopted.
	}
	l.Log.Info("terminating a machine whose claim has gone", "machine", machine.ProviderID)
	if err := l.Cloud.Terminate(ctx, machine.ProviderID); err != nil {
		l.Log.Warn("leaving a machine to the collector", "machine", machine.ProviderID, "error", err)
	}
	return nil
}

// record writes a machine into a claim. The provider ID goes last, as it is what ends the launch.
func (l *Launcher) record(ctx context.Context, claim *v1.NodeClaim, machine cloud.Machine) error {
	now := l.Clock.Now()
	ref, _ := api.Owner(claim.Labels)
	launched := claim.DeepCopy()
	instanceType := &cloud.InstanceType{Name: machine.InstanceType}
	if pool := l.State.LastResolved(ref); pool != nil {
		instanceType = cmp.Or(pool.Template.Types[machine.InstanceType], instanceType)
	} else if l.Cluster.Pool(ref) != nil && l.State.Resolving() {
		return fmt.Errorf("%s is not resolved", ref)
	}
	offering, priced := instanceType.Offering(machine.Zone, machine.CapacityType)
	offering.Zone, offering.CapacityType = machine.Zone, machine.CapacityType
	maps.Copy(launched.Labels, instanceType.NodeLabels(offering))
	maps.Copy(launched.Labels, api.LaunchLabels(claim.Labels))
	maps.Copy(launched.Labels, machine.Labels)
	price := instanceType.Price(offering, claim.Spec.Resources.Requests.Cpu().MilliValue()).Total()
	if priced {
		launched.Annotations[api.AnnotationPrice] = strconv.FormatFloat(cloud.Round(price), 'f', -1, 64)
	}
	status := &launched.Status
	status.ProviderID, status.ImageID = machine.ProviderID, machine.ImageID
	sized := instanceType.Without(offering.Lacks)
	status.Capacity, status.Allocatable = sized.Capacity, sized.Allocatable
	if order, ok := api.Stored[api.Order](claim.Annotations, api.AnnotationOrder); ok && status.Capacity == nil {
		status.Capacity, status.Allocatable = order.Capacity, order.Allocatable
	}
	status.Conditions = v1.WithCondition(status.Conditions, v1.Condition{Type: v1.Launched, Status: metav1.ConditionTrue, Reason: v1.Launched}, now)
	status.Conditions = v1.WithCondition(status.Conditions,
		v1.Condition{Type: v1.Ready, Status: metav1.ConditionUnknown, Reason: "NodeNotFound", Message: "the machine has yet to join"}, now)
	if _, err := l.Write.Claim(ctx, claim, launched); err != nil {
		return err
	}
	verb := "Adopted"
	if claim.Annotations[api.AnnotationAdopted] == "" {
		verb = v1.Launched
		l.Metrics.Launches.WithLabelValues(ref.String(), verb).Inc()
		l.Metrics.LaunchSeconds.WithLabelValues().Observe(now.Sub(claim.CreationTimestamp.Time).Seconds())
	}
	l.Events.Decide(events.Custom(api.KindNodeClaim, claim), verb, fmt.Sprintf("%s %s (%s, %s, %.4f USD/h) %s",
		verb, launched.Labels[corev1.LabelInstanceTypeStable], machine.CapacityType, machine.Zone, price, claim.Annotations[api.AnnotationPurpose]))
	return nil
}

// adopt records the machine that a claim was created for.
func (l *Launcher) adopt(ctx context.Context, claim *v1.NodeClaim) error {
	providerID := claim.Annotations[api.AnnotationAdopted]
	machine, err := l.Cloud.Machine(ctx, providerID)
	if holder := l.Cluster.NodeOfMachine(providerID); err == nil && holder != nil && holder.Claim != nil {
		err = cloud.ErrForeign
	}
	switch {
	case err == nil:
		return l.record(ctx, claim, machine)
	case errors.Is(err, cloud.ErrTerminated), errors.Is(err, cloud.ErrNotFound), errors.Is(err, cloud.ErrForeign):
		return l.abandon(ctx, []*v1.NodeClaim{claim}, "NotAdopted", err.Error())
	default:
		return err
	}
}

// gravest picks the failure that decides what becomes of the claims.
func gravest(failures []cloud.Failure) cloud.Failure {
	if len(failures) == 0 {
		return cloud.Failure{Kind: cloud.Transient, Message: "the cloud gave too few machines and no reason"}
	}
	rank := []cloud.FailureKind{cloud.Transient, cloud.OutOfStock, cloud.Quota, cloud.Refused}
	return slices.MaxFunc(failures, func(a, b cloud.Failure) int { return slices.Index(rank, a.Kind) - slices.Index(rank, b.Kind) })
}

// abandon deletes claims that have no machine, so that their pods are planned again.
func (l *Launcher) abandon(ctx context.Context, claims []*v1.NodeClaim, reason, message string) error {
	defer l.RequestPlan()
	for _, claim := range claims {
		var err error
		if claim.DeletionTimestamp == nil {
			err = l.Remove(ctx, scheduler.NodeInput{Claim: claim}, reason, message)
		}
		if current := l.Cluster.Claim(claim.Name); err == nil && current != nil {
			err = l.unstamp(ctx, current)
		}
		if err != nil && !errors.Is(err, write.ErrGone) {
			return err
		}
	}
	return nil
}

// unstamp lets a deleted claim go that is known to have no machine.
func (l *Launcher) unstamp(ctx context.Context, claim *v1.NodeClaim) error {
	unstamped := claim.DeepCopy()
	delete(unstamped.Annotations, api.AnnotationLaunch)
	delete(unstamped.Annotations, api.AnnotationAdopted)
	_, err := l.Write.Claim(ctx, claim, unstamped)
	return err
}
