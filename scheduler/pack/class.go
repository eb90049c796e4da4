package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// class is items that patterns need not tell apart.
type class struct {
	size     []float64
	audience int
	// most is how many one bin may hold.
	most   int
	rules  []Rule
	demand int
	// apart is set if a bin holds at most one of each member.
	apart   bool
	members []Part
}

func newClass(item Item, index int, shared map[int]bool) *class {
	c := &class{size: item.Size, audience: item.Audience, most: Unbounded, demand: item.Count, members: []Part{{index, item.Count}}}
	for _, r := range item.Rules {
		if shared[r.Token] {
			c.rules = append(c.rules, r)
		}
		if r.Adds > 0 && r.Max/r.Adds < item.Count {
			c.most = min(c.most, max(1, r.Max/r.Adds))
		}
	}
	return c
}

// fewRows is how many classes are cheap enough to leave as they are.
const fewRows = 100

// join makes one class of equal items. Where classes are many, it also joins equal items that each
// keep apart from themselves, if they need few of the bins that will be there anyway.
func (m *model) join(classes []*class) []*class {
	joined := joinBy(classes, func(c *class) bool { return c.most == Unbounded || c.most == 1 && c.boundByRules() })
	if len(joined) <= fewRows {
		return joined
	}
	bins := m.fewestBins(joined)
	joined = joinBy(joined, func(c *class) bool {
		if c.most == Unbounded || len(c.rules) > 0 || len(joined) <= maxRows && 4*c.demand > bins*c.most {
			return false
		}
		c.apart, c.members, c.most = true, split(c.members[0], c.most), 1
		return true
	})
	for _, c := range joined {
		if c.apart {
			// With no more than this in any bin, the members can always be dealt out.
			c.most = c.demand / slices.MaxFunc(c.members, func(a, b Part) int { return a.Count - b.Count }).Count
		}
	}
	return joined
}

// boundByRules reports whether the class's shared rules alone keep it to one in a bin.
func (c *class) boundByRules() bool {
	return slices.ContainsFunc(c.rules, func(r Rule) bool { return r.Adds > 0 && r.Max < 2*r.Adds })
}

// split turns an item of which a bin holds several into as many of which it holds one.
func split(member Part, ways int) []Part {
	parts := make([]Part, ways)
	for i := range parts {
		parts[i] = Part{member.Item, (member.Count + i) / ways}
	}
	return parts
}

func joinBy(classes []*class, joinable func(*class) bool) []*class {
	var joined []*class
	byID := map[string]*class{}
	var id []byte
	for _, c := range classes {
		if !joinable(c) {
			joined = append(joined, c)
			continue
		}
		id = binary.AppendVarint(binary.AppendVarint(id[:0], int64(c.audience)), int64(c.most))
		for _, size := range c.size {
			id = binary.AppendVarint(id, int64(size))
		}
		for _, r := range c.rules {
			id = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(id, int64(r.Token)), int64(r.Adds)), int64(r.Max))
		}
		if same := byID[string(id)]; same != nil {
			same.demand, same.members = same.demand+c.demand, append(same.members, c.members...)
		} else {
			byID[string(id)], joined = c, append(joined, c)
		}
	}
	return joined
}

// fewestBins is a lower bound on the number of bins.
func (m *model) fewestBins(classes []*class) int {
	total, fewest := make([]float64, m.dims), 1
	for _, c := range classes {
		addTo(total, c.size, float64(c.demand))
		fewest = max(fewest, c.demand/c.most)
	}
	for d, need := range total {
		if largest := slices.MaxFunc(m.bins, func(a, b *bin) int { return cmp.Compare(a.Room[d], b.Room[d]) }).Room[d]; largest > 0 {
			fewest = max(fewest, int(math.Ceil(need/largest)))
		}
	}
	return fewest
}

// loads deals the members of each class out to the patterns.
func (m *model) loads(patterns []*pattern) []Load {
	loads := make([]Load, len(patterns))
	for i, p := range patterns {
		loads[i].Bin = p.bin.source
		for _, part := range p.parts {
			loads[i].Parts = m.classes[part.class].deal(loads[i].Parts, part.count)
		}
	}
	return loads
}

func (c *class) deal(parts []Part, count int) []Part {
	if c.apart {
		slices.SortStableFunc(c.members, func(a, b Part) int { return b.Count - a.Count })
		for i := range count {
			c.members[i].Count--
			parts = append(parts, Part{c.members[i].Item, 1})
		}
		return parts
	}
	for count > 0 {
		member := &c.members[0]
		taken := min(count, member.Count)
		parts, count = append(parts, Part{member.Item, taken}), count-taken
		if member.Count -= taken; member.Count == 0 {
			c.members = c.members[1:]
		}
	}
	return parts
}
