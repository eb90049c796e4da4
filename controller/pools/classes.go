package pools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// releasePoll is how often a node class that is being deleted checks whether its claims have gone.
const releasePoll = 5 * time.Second

// ReconcileClass writes what a node class resolves to into its status, and sees it off when it is deleted.
func (r *Resolver) ReconcileClass(ctx context.Context, ref api.Ref) (time.Time, error) {
	for _, pool := range r.Cluster.Pools() {
		if pool.Spec.NodeClass() == ref {
			r.EnqueuePool(pool.Spec.Ref)
		}
	}
	class := r.Cluster.Class(ref)
	switch {
	case class == nil:
		return time.Time{}, nil
	case class.DeletionTimestamp != nil:
		return r.release(ctx, class)
	case ref.Kind == api.KindEC2NodeClass && r.Cloud.Traits().NeedsClass && !slices.Contains(class.Finalizers, api.ClassFinalizer):
		if err := r.Write.ClassFinalizers(ctx, class, append(slices.Clip(class.Finalizers), api.ClassFinalizer)); err != nil {
			return time.Time{}, err
		}
		return r.Clock.Now(), nil
	}
	status, err := r.classStatus(ctx, class)
	return r.Clock.Now().Add(r.RefreshInterval), errors.Join(err, r.Write.ClassStatus(ctx, class, status))
}

// classStatus also returns an error that is worth a retry. Such an error does not unready a class
// that was ready as it stands.
func (r *Resolver) classStatus(ctx context.Context, class *informers.Class) (awsv1.EC2NodeClassStatus, error) {
	status, err := class.Status, error(&cloud.ConfigError{Reason: "Invalid", Message: class.Class.Problem})
	if class.Class.Problem == "" {
		status, err = r.Cloud.ResolveClass(ctx, class.Class)
	}
	ready := v1.Condition{Type: v1.Ready, Status: metav1.ConditionTrue, Reason: v1.Ready, ObservedGeneration: class.Generation}
	if problem, definite := errors.AsType[*cloud.ConfigError](err); definite {
		ready.Status, ready.Reason, ready.Message, err = metav1.ConditionFalse, problem.Reason, problem.Message, nil
		r.Events.Warn(events.Custom(class.Class.Kind, class), problem.Reason, problem.Message)
	} else if err != nil {
		err = fmt.Errorf("resolving %s: %w", class.Class.Ref, err)
		if last := v1.FindCondition(class.Status.Conditions, v1.Ready); last != nil && last.ObservedGeneration == class.Generation {
			return class.Status, err
		}
		status, ready.Status, ready.Reason, ready.Message = class.Status, metav1.ConditionUnknown, "CloudError", err.Error()
	}
	if class.Class.Kind == api.KindAWSNodeTemplate {
		return awsv1.EC2NodeClassStatus{AMIs: status.AMIs, SecurityGroups: status.SecurityGroups, Subnets: withoutZoneIDs(status.Subnets)}, err
	}
	status.Conditions = []v1.Condition{*v1.FindCondition(v1.WithCondition(class.Status.Conditions, ready, r.Clock.Now()), v1.Ready)}
	return status, err
}

// withoutZoneIDs drops a field that older CRDs prune, which would be written again at every refresh.
func withoutZoneIDs(subnets []awsv1.Subnet) []awsv1.Subnet {
	subnets = slices.Clone(subnets)
	for i := range subnets {
		subnets[i].ZoneID = ""
	}
	return subnets
}

func (r *Resolver) release(ctx context.Context, class *informers.Class) (time.Time, error) {
	if !slices.Contains(class.Finalizers, api.ClassFinalizer) {
		return time.Time{}, nil
	}
	inUse := slices.ContainsFunc(r.Cluster.Nodes(), func(node *scheduler.Node) bool {
		return node.Claim != nil && node.Claim.Spec.NodeClassRef.Kind == class.Class.Kind && node.Claim.Spec.NodeClassRef.Name == class.Name
	})
	if inUse {
		r.Events.Warn(events.Custom(class.Class.Kind, class), "InUse", "the node class stays until the nodes that use it have gone")
		return r.Clock.Now().Add(releasePoll), nil
	}
	if err := r.Cloud.ReleaseClass(ctx, class.Class); err != nil {
		return time.Time{}, fmt.Errorf("releasing %s: %w", class.Class.Ref, err)
	}
	others := slices.DeleteFunc(slices.Clone(class.Finalizers), func(name string) bool { return name == api.ClassFinalizer })
	return time.Time{}, r.Write.ClassFinalizers(ctx, class, others)
}
