package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// class is items of the same size and rules, which are one row of the linear program.
type class struct {
	size   []float64
	binSet int
	// maxPerBin is how many one bin may hold.
	maxPerBin int
	rules     []Rule
	demand    int
	// onePerMember is set if a bin may hold at most one unit of each member.
	onePerMember bool
	members      []Part
}

func newClass(item Item, index int, shared map[int]bool) *class {
	c := &class{size: item.Size, binSet: item.BinSet, maxPerBin: Unbounded, demand: item.Count, members: []Part{{index, item.Count}}}
	for _, r := range item.Rules {
		if shared[r.Token] {
			c.rules = append(c.rules, r)
		}
		if r.Adds > 0 && r.Max/r.Adds < item.Count {
			c.maxPerBin = min(c.maxPerBin, max(1, r.Max/r.Adds))
		}
	}
	return c
}

// fewRows is how many classes are cheap enough to leave as they are.
const fewRows = 100

// join makes one class of equal items. Where classes are many, it also joins equal items that each have their own
// limit per bin, if they need few of the bins that will be there anyway.
func (m *model) join(classes []*class) []*class {
	joined := joinBy(classes, func(c *class) bool { return c.maxPerBin == Unbounded || c.maxPerBin == 1 && c.boundByRules() })
	if len(joined) <= fewRows {
		return joined
	}
	bins := m.fewestBins(joined)
	joined = joinBy(joined, func(c *class) bool {
		if c.maxPerBin == Unbounded || len(c.rules) > 0 || len(joined) <= maxRows && 4*c.demand > bins*c.maxPerBin {
			return false
		}
		c.onePerMember, c.members, c.maxPerBin = true, split(c.members[0], c.maxPerBin), 1
		return true
	})
	for _, c := range joined {
		if c.onePerMember {
			// With no more than this in any bin, the members can always be distributed.
			c.maxPerBin = c.demand / slices.MaxFunc(c.members, func(a, b Part) int { return a.Count - b.Count }).Count
		}
	}
	return joined
}

// boundByRules reports whether the class's shared rules alone keep it to one in a bin.
func (c *class) boundByRules() bool {
	return slices.ContainsFunc(c.rules, func(r Rule) bool { return r.Adds > 0 && r.Max < 2*r.Adds })
}

// split turns an item with a limit of several per bin into that many members with a limit of one.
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
		id = binary.AppendVarint(binary.AppendVarint(id[:0], int64(c.binSet)), int64(c.maxPerBin))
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
		fewest = max(fewest, c.demand/c.maxPerBin)
	}
	for d, need := range total {
		if largest := slices.MaxFunc(m.bins, func(a, b *bin) int { return cmp.Compare(a.Room[d], b.Room[d]) }).Room[d]; largest > 0 {
			fewest = max(fewest, int(math.Ceil(need/largest)))
		}
	}
	return fewest
}

// loads turns patterns of classes back into loads of items.
func (m *model) loads(patterns []*pattern) []Load {
	loads := make([]Load, len(patterns))
	for i, p := range patterns {
		loads[i].Bin = p.bin.source
		for _, part := range p.parts {
			loads[i].Parts = m.classes[part.class].distribute(loads[i].Parts, part.count)
		}
	}
	return loads
}

func (c *class) distribute(parts []Part, count int) []Part {
	if c.onePerMember {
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
