package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/informers"
)

// resolvePools asks the chosen provider about every pool, as the daemon's workers would.
func (s *Source) resolvePools(ctx context.Context) error {
	s.types.moveTo(s.Cluster)
	provider := s.types.provider()
	for _, pool := range s.Cluster.Pools() {
		class := s.Cluster.ClassOf(pool.Spec)
		resolved, err := state.Resolve(ctx, provider, pool.Spec, class)
		if _, definite := errors.AsType[*cloud.ConfigError](err); err != nil && !definite {
			return fmt.Errorf("resolving %s: %w", pool.Spec.Ref, err)
		}
		if err == nil {
			resolved.Template.Offline = s.types.account == nil
			resolved.Template.ClassUnknown = class == nil && !s.Live()
		}
		s.SetResolved(pool.Spec, resolved, err)
	}
	return nil
}

// noteDrift finds the nodes that have drifted before the manifests are applied.
func (s *Source) noteDrift(ctx context.Context) error {
	if err := s.resolvePools(ctx); err != nil {
		return err
	}
	s.DriftedBefore = map[informers.Key]bool{}
	for _, node := range s.Cluster.Nodes() {
		facts, _ := s.DryRun(informers.KeyOf(node))
		s.DriftedBefore[informers.KeyOf(node)] = facts != nil && facts.Claim != nil && facts.Claim.Is(v1.ConditionDrifted)
	}
	return nil
}

// reportedPauses returns the pools that the cluster's own autoscaler reports as not Ready, with their node classes.
func (s *Source) reportedPauses() map[*informers.Pool]*api.NodeClass {
	paused := map[*informers.Pool]*api.NodeClass{}
	for _, pool := range s.Cluster.Pools() {
		if ready := v1.FindCondition(pool.Status.Conditions, v1.Ready); ready != nil && ready.Status == metav1.ConditionFalse {
			paused[pool] = s.Cluster.ClassOf(pool.Spec)
		}
	}
	return paused
}

// pauseUnedited takes that autoscaler's word, unless the manifests may have mended the pool.
func (s *Source) pauseUnedited(reported map[*informers.Pool]*api.NodeClass) {
	for pool, class := range reported {
		if s.Cluster.Pool(pool.Spec.Ref) == pool && s.Cluster.ClassOf(pool.Spec) == class {
			ready := v1.FindCondition(pool.Status.Conditions, v1.Ready)
			s.Pause(pool.Spec.Ref, &cloud.ConfigError{Message: fmt.Sprintf("its Ready condition is false (%s): %s", ready.Reason, ready.Message)})
		}
	}
}

// noteUnchecked lists the machines if there is an account, and returns warnings about the drift that cannot be seen.
func (s *Source) noteUnchecked(ctx context.Context) (warnings []string) {
	if s.types.account == nil && slices.ContainsFunc(s.Cluster.Pools(), func(pool *informers.Pool) bool { return s.Cluster.ClassOf(pool.Spec) != nil }) {
		s.Unchecked = append(s.Unchecked, "The node classes' images, subnets and security groups were not checked: that takes --cluster-name and an AWS account.")
	}
	withClass, hashedWithout := 0, 0
	for _, node := range s.Cluster.Nodes() {
		switch pool := s.PoolOf(node.NodeInput); {
		case pool == nil || node.Claim == nil || node.Node == nil:
		case s.Cluster.ClassOf(pool) != nil:
			withClass++
		case !s.Live() && node.Claim.Annotations[api.AnnotationTemplateHash] != "" && node.Claim.Annotations[api.AnnotationTemplateHash] != pool.TemplateHash().String():
			hashedWithout++
		}
	}
	if hashedWithout > 0 {
		warnings = append(warnings, quantity.Count(hashedWithout, "node")+" could not be checked for a changed template, as the node class is not in the input")
	}
	if withClass == 0 {
		return warnings
	}
	if s.types.account == nil {
		return append(warnings, quantity.Count(withClass, "node")+" could not be checked for a changed image, subnet or security group without an AWS account")
	}
	machines, err := s.types.account.Machines(ctx)
	if err != nil {
		return append(warnings, fmt.Sprintf("%s could not be checked for a changed subnet or security group: %v", quantity.Count(withClass, "node"), err))
	}
	s.SetMachines(machines)
	return warnings
}
