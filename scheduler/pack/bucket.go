package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"
)

const (
	// directions is how finely shelves tell the proportions of items apart.
	directions = 16
	// glances is how many items that do not fit a search looks at before it jumps to smaller ones.
	glances = 4
)

// shelf holds classes of one audience and of nearly the same proportions, the most valuable first.
type shelf struct {
	audience int
	classes  []int
	values   []float64
	// mean is how much of each dimension one unit of value takes.
	mean []float64
	// skip jumps over classes that are used up.
	skip []int
}

func (g *greedy) shelve() []*shelf {
	var shelves []*shelf
	byID := map[string]*shelf{}
	values := make([]float64, len(g.classes))
	var id []byte
	for i, c := range g.classes {
		if g.demand[i] == 0 {
			continue
		}
		values[i], id = g.value(i), binary.AppendVarint(id[:0], int64(c.audience))
		for d, size := range c.size {
			id = append(id, byte(math.Ceil(directions*size*g.prices[d]/values[i])))
		}
		s := byID[string(id)]
		if s == nil {
			s = &shelf{audience: c.audience, mean: make([]float64, g.dims)}
			byID[string(id)], shelves = s, append(shelves, s)
		}
		s.classes = append(s.classes, i)
	}
	for _, s := range shelves {
		slices.SortFunc(s.classes, func(a, b int) int { return cmp.Or(cmp.Compare(values[b], values[a]), a-b) })
		var total float64
		for i, class := range s.classes {
			s.values, s.skip, total = append(s.values, values[class]), append(s.skip, i), total+values[class]
			addTo(s.mean, g.classes[class].size, 1)
		}
		for d := range s.mean {
			s.mean[d] /= total
		}
		s.skip = append(s.skip, len(s.classes))
	}
	return shelves
}

// largest returns one of the most valuable classes that the loading has room for, or -1.
func (s *shelf) largest(l *loading) int {
	bound := math.Inf(1)
	for d, mean := range s.mean {
		if mean > 0 && l.free[d] > 0 {
			bound = min(bound, 1.02*l.free[d]/mean)
		} else if mean > 0 {
			return -1
		}
	}
	i := s.next(l, 0)
	if i < len(s.values) && s.values[i] > bound {
		i = s.next(l, sort.Search(len(s.values), func(i int) bool { return s.values[i] <= bound }))
	}
	for missed := 0; i < len(s.classes); i = s.next(l, min(len(s.classes), i+1<<(missed/glances))) {
		if l.room(s.classes[i]) > 0 {
			return s.classes[i]
		}
		if l.demand[s.classes[i]] > 0 {
			missed++
		}
	}
	return -1
}

// next returns the first position from i on whose class is not used up for good.
func (s *shelf) next(l *loading, i int) int {
	for i < len(s.classes) {
		if s.skip[i] != i {
			s.skip[i] = s.skip[s.skip[i]]
			i = s.skip[i]
			continue
		}
		if l.demand[s.classes[i]] > 0 {
			break
		}
		if _, loaded := l.taken[s.classes[i]]; loaded {
			break
		}
		s.skip[i] = i + 1
	}
	return i
}
