package allocation

import (
	"cmp"
	"fmt"
	"slices"
)

// Miss is why a need cannot be met on some sets.
type Miss struct {
	Message string
	// Unknown is set if a selector matches no device at all, which may only mean that the right ones are not known.
	Unknown bool
}

// Explain says why none of the sets meets a need.
func Explain(need *Need, all []*Set) Miss {
	for _, c := range need.Claims {
		for _, alternatives := range c.requests {
			if c.Resource == "" && !slices.ContainsFunc(all, func(s *Set) bool { return s.Start.hasEnough(c, alternatives) }) {
				return explainRequest(c, alternatives[0], all)
			}
		}
	}
	for _, s := range all {
		if _, err := s.Start.allocate(need); err != nil {
			return Miss{Message: "allocating its devices fails: " + err.Error()}
		}
	}
	return Miss{Message: "no allowed type has devices that meet all of its requests together, with their constraints and capacities"}
}

func explainRequest(c *Claim, r request, all []*Set) Miss {
	most := func(selectors []string) (count int64) {
		for _, s := range all {
			count = max(count, s.selectable(c, selectors, nil))
		}
		return count
	}
	if count := most(r.selectors); c.failure != nil {
		return Miss{Message: c.failure.Error()}
	} else if count > 0 {
		return Miss{Message: fmt.Sprintf("it claims %d devices, and no allowed type has more than %d that match", r.count, count)}
	}
	for i, selector := range r.selectors {
		if most(r.selectors[:i+1]) > 0 {
			continue
		}
		if err := firstError(c, r.selectors[:i], selector, all); err != nil {
			return Miss{fmt.Sprintf("the selector %s fails on the known devices (%v)", quoted(selector), err), true}
		}
		return Miss{fmt.Sprintf("the selector %s matches no known device of an allowed type", quoted(selector)), true}
	}
	return Miss{"no allowed type is known to have devices", true}
}

// firstError returns an error of a selector on a device that the earlier selectors match.
func firstError(c *Claim, earlier []string, selector string, all []*Set) (err error) {
	for _, s := range all {
		for i, verdict := range s.matches(c, selector) {
			if !slices.ContainsFunc(earlier, func(other string) bool { return !s.matches(c, other)[i].selected }) {
				err = cmp.Or(err, verdict.err)
			}
		}
	}
	return err
}
