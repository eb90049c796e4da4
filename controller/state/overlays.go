package state

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/overlay"
)

// overlaid remembers which NodeOverlays a pool's types were last judged against, and which were applied.
type overlaid struct {
	// listed is the pool as the cloud gave it.
	listed          *Resolved
	judged, applied []*api.Overlay
	overlaps        map[overlay.Overlap]bool
}

// ApplyOverlays brings the pools' types in line with the NodeOverlays. It returns the pools whose types changed, and
// by name the overlay that each dropped one conflicts with.
func (s *State) ApplyOverlays() (changed []api.Ref, conflicts map[string]string) {
	overlays := s.sortedOverlays()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.applyOverlays(overlays)
}

func (s *State) sortedOverlays() []*api.Overlay {
	var all []*api.Overlay
	for _, o := range s.Cluster.NodeOverlays() {
		all = append(all, o.Spec)
	}
	return overlay.Sorted(all)
}

// applyOverlays is called with the lock held. A conflict in one pool drops an overlay from all.
func (s *State) applyOverlays(overlays []*api.Overlay) (changed []api.Ref, conflicts map[string]string) {
	for _, p := range s.pools {
		if o := &p.overlaid; o.listed != nil && !slices.Equal(o.judged, overlays) {
			o.judged, o.overlaps = overlays, overlay.Overlaps(overlays, o.listed.Spec, o.listed.Types)
		}
	}
	inForce, conflicts := overlay.InForce(overlays, func(pair overlay.Overlap) bool {
		for _, p := range s.pools {
			if p.overlaid.overlaps[pair] {
				return true
			}
		}
		return false
	})
	for ref, p := range s.pools {
		if o := &p.overlaid; o.listed != nil && !slices.Equal(o.applied, inForce) {
			o.applied, p.resolved = inForce, o.listed.withTypes(overlay.Apply(inForce, o.listed.Spec, o.listed.Types))
			changed = append(changed, ref)
		}
	}
	return changed, conflicts
}

// withTypes returns a copy of the pool that has these types.
func (r Resolved) withTypes(types []cloud.InstanceType) *Resolved {
	r.Types, r.Template = types, new(*r.Template)
	r.Template.Types = make(map[string]*cloud.InstanceType, len(types))
	for i := range types {
		r.Template.Types[types[i].Name] = &types[i]
	}
	return &r
}
