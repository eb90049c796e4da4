package pack

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"
)

const (
	// directions is how finely buckets tell the proportions of items apart.
	directions = 16
	// maxMisses is how many items that do not fit a search looks at before it jumps to smaller ones.
	maxMisses = 4
)

// bucket holds classes of one bin set and of nearly the same proportions, the most valuable first.
type bucket struct {
	binSet  int
	classes []int
	values  []float64
	// mean is how much of each dimension one unit of value takes.
	mean []float64
	// skip jumps over classes that are used up.
	skip []int
}

func (g *greedy) makeBuckets() []*bucket {
	var buckets []*bucket
	byID := map[string]*bucket{}
	values := make([]float64, len(g.classes))
	var id []byte
	for i, c := range g.classes {
		if g.demand[i] == 0 {
			continue
		}
		values[i], id = g.value(i), binary.AppendVarint(id[:0], int64(c.binSet))
		for d, size := range c.size {
			id = append(id, byte(math.Ceil(directions*size*g.prices[d]/values[i])))
		}
		bk := byID[string(id)]
		if bk == nil {
			bk = &bucket{binSet: c.binSet, mean: make([]float64, g.dims)}
			byID[string(id)], buckets = bk, append(buckets, bk)
		}
		bk.classes = append(bk.classes, i)
	}
	for _, bk := range buckets {
		slices.SortFunc(bk.classes, func(a, b int) int { return cmp.Or(cmp.Compare(values[b], values[a]), a-b) })
		var total float64
		for i, class := range bk.classes {
			bk.values, bk.skip, total = append(bk.values, values[class]), append(bk.skip, i), total+values[class]
			addTo(bk.mean, g.classes[class].size, 1)
		}
		for d := range bk.mean {
			bk.mean[d] /= total
		}
		bk.skip = append(bk.skip, len(bk.classes))
	}
	return buckets
}

// largest returns one of the most valuable classes that the open bin has room for, or -1.
func (bk *bucket) largest(open *openBin) int {
	bound := math.Inf(1)
	for d, mean := range bk.mean {
		if mean > 0 && open.free[d] > 0 {
			bound = min(bound, 1.02*open.free[d]/mean)
		} else if mean > 0 {
			return -1
		}
	}
	i := bk.next(open, 0)
	if i < len(bk.values) && bk.values[i] > bound {
		i = bk.next(open, sort.Search(len(bk.values), func(i int) bool { return bk.values[i] <= bound }))
	}
	for missed := 0; i < len(bk.classes); i = bk.next(open, min(len(bk.classes), i+1<<(missed/maxMisses))) {
		if open.room(bk.classes[i]) > 0 {
			return bk.classes[i]
		}
		if open.demand[bk.classes[i]] > 0 {
			missed++
		}
	}
	return -1
}

// next returns the first position from i on whose class is not used up for good.
func (bk *bucket) next(open *openBin, i int) int {
	for i < len(bk.classes) {
		if bk.skip[i] != i {
			bk.skip[i] = bk.skip[bk.skip[i]]
			i = bk.skip[i]
			continue
		}
		if open.demand[bk.classes[i]] > 0 {
			break
		}
		if _, loaded := open.taken[bk.classes[i]]; loaded {
			break
		}
		bk.skip[i] = i + 1
	}
	return i
}
