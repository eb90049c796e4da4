package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/overlay"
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
			resolved.Template.ClassUnknown = class == nil && s.FilesOnly
		}
		s.SetResolved(pool.Spec, resolved, err)
	}
	return nil
}

// pauseUnedited takes the word of the cluster's own autoscaler that a pool is not Ready, unless the manifests may have
// mended it. A pool from a manifest has no status.
func (s *Source) pauseUnedited(classesBefore map[api.Ref]*api.NodeClass) {
	for _, pool := range s.Cluster.Pools() {
		ready := v1.FindCondition(pool.Status.Conditions, v1.Ready)
		if ready != nil && ready.Status == metav1.ConditionFalse && s.Cluster.ClassOf(pool.Spec) == classesBefore[pool.Spec.Ref] {
			s.Pause(pool.Spec.Ref, &cloud.ConfigError{Message: fmt.Sprintf("its Ready condition is false (%s): %s", ready.Reason, ready.Message)})
		}
	}
}

// changedSelectors warns of the node classes that the manifests make select other things, which only an account can judge.
func (s *Source) changedSelectors(before map[api.Ref]*api.NodeClass) (warnings []string) {
	selectors := func(class *api.NodeClass) awsv1.EC2NodeClassSpec {
		return awsv1.EC2NodeClassSpec{
			AMISelectorTerms: class.Spec.AMISelectorTerms, SubnetSelectorTerms: class.Spec.SubnetSelectorTerms, SecurityGroupSelectorTerms: class.Spec.SecurityGroupSelectorTerms,
		}
	}
	for _, pool := range s.Cluster.Pools() {
		old, edited := before[pool.Spec.Ref], s.Cluster.ClassOf(pool.Spec)
		if s.types.account == nil && old != nil && edited != nil && !equality.Semantic.DeepEqual(selectors(old), selectors(edited)) {
			warnings = append(warnings, fmt.Sprintf("this edit changes the selectors for the images, subnets or security groups of %s, and may well replace all of its nodes", pool.Spec.Ref))
		}
	}
	return warnings
}

// droppedOverlays warns of the NodeOverlays that are not applied.
func (s *Source) droppedOverlays() (warnings []string) {
	_, conflicts := s.ApplyOverlays()
	for _, o := range s.Cluster.NodeOverlays() {
		if o.Spec.Problem != "" {
			warnings = append(warnings, fmt.Sprintf("NodeOverlay/%s: it is not applied: %s", o.Name, o.Spec.Problem))
		} else if winner := conflicts[o.Name]; winner != "" {
			warnings = append(warnings, fmt.Sprintf("NodeOverlay/%s: %s", o.Name, api.OverlayConflict(winner)))
		} else if !slices.ContainsFunc(s.Cluster.Pools(), func(pool *informers.Pool) bool {
			resolved := s.LastResolved(pool.Spec.Ref)
			return resolved == nil || overlay.Matches(o.Spec, resolved.Spec, resolved.Types)
		}) {
			warnings = append(warnings, fmt.Sprintf("NodeOverlay/%s: its requirements match no machine of any pool; check their values", o.Name))
		}
	}
	return warnings
}

// noteUnchecked lists the machines if there is an account, and returns warnings about the drift that cannot be seen.
func (s *Source) noteUnchecked(ctx context.Context) (warnings []string) {
	withClass, hashedWithout, withoutNode := 0, 0, 0
	for _, node := range s.Cluster.Nodes() {
		switch pool := s.PoolOf(node.NodeInput); {
		case s.MayLackNode(node):
			withoutNode++
		case pool == nil || node.Claim == nil || node.Node == nil:
		case s.Cluster.ClassOf(pool) != nil:
			withClass++
		case s.FilesOnly && node.Claim.Annotations[api.AnnotationTemplateHash] != "" && node.Claim.Annotations[api.AnnotationTemplateHash] != pool.TemplateHash().String():
			hashedWithout++
		}
	}
	if withoutNode > 0 {
		warnings = append(warnings, quantity.Count(withoutNode, "registered NodeClaim")+" without a Node in the input can take no pods, and could not be checked")
	}
	if hashedWithout > 0 {
		warnings = append(warnings, quantity.Count(hashedWithout, "node")+" could not be checked for a changed template, as the node class is not in the input")
	}
	if s.types.account == nil && slices.ContainsFunc(s.Cluster.Pools(), func(pool *informers.Pool) bool { return s.Cluster.ClassOf(pool.Spec) != nil }) {
		s.Unchecked = append(s.Unchecked, "The node classes' images, subnets and security groups could not be checked, nor any drift from them: that takes --cluster-name and an AWS account.")
	}
	if withClass == 0 || s.types.account == nil {
		return warnings
	}
	machines, err := s.types.account.Machines(ctx)
	if err != nil {
		return append(warnings, fmt.Sprintf("%s could not be checked for a changed subnet or security group: %v", quantity.Count(withClass, "node"), err))
	}
	s.SetMachines(machines)
	return warnings
}
