package source

import (
	"context"
	"fmt"
	"slices"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// loadBase reads the files of --base. A dump stands for its cluster, so the input is then applied to it, unless the
// input has nodes of its own. Any other base is planned apart.
func (f *Flags) loadBase(ctx context.Context, s *Source, input *manifest.Manifests, streams cli.Streams) error {
	old, err := f.readManifests(f.Base, s.Cluster.Parser(), false, streams)
	if err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	if !old.HasNodes() || input.HasNodes() {
		base := &Source{State: f.emptyState(), types: new(*s.types)}
		if err := base.apply(ctx, old); err != nil {
			return fmt.Errorf("--base: %w", err)
		}
		streams.Warn(base.Warnings)
		s.compareWith(base)
		return nil
	}
	if err := input.AddPoliciesOf(old); err != nil {
		return cli.UsageError{Err: err}
	}
	if err := s.apply(ctx, old); err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	s.noteDrift()
	s.compareWith(s)
	return nil
}

// noteDrift finds the nodes that have drifted before the manifests are applied.
func (s *Source) noteDrift() {
	s.Edited, s.DriftedBefore = true, map[informers.Key]bool{}
	for _, node := range s.Cluster.Nodes() {
		facts, _ := s.DryRun(informers.KeyOf(node))
		s.DriftedBefore[informers.KeyOf(node)] = facts != nil && facts.Drift() != nil
	}
}

func (s *Source) compareWith(base *Source) {
	purchases := base.Purchases()
	s.Base = base.Fleet(purchases.Demand).With(purchases.Plan)
	if left := slices.DeleteFunc(slices.Clone(purchases.Unschedulable), func(r scheduler.Refusal) bool { return r.Pod.IsVirtual() }); len(left) > 0 && base != s {
		s.Unchecked = append(s.Unchecked, fmt.Sprintf("The base leaves %s without a place, and out of its price: %s.", quantity.Count(len(left), "pod"), left[0].Reason()))
	}
}
