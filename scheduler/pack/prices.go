package pack

import (
	"cmp"
	"slices"
)

// dimensionPrices returns what each dimension would cost if items could be divided freely among bins. It solves the
// linear program that has one row for each dimension.
func (m *model) dimensionPrices(demand []int) []float64 {
	total := make([]float64, m.dims)
	for i, c := range m.classes {
		addTo(total, c.size, float64(demand[i]))
	}
	start, ones := make([]*column, m.dims), slices.Repeat([]float64{1}, m.dims)
	columns := make([]*column, len(m.bins))
	for i, b := range m.bins {
		columns[i] = &column{price: b.Price}
	}
	for d := range total {
		start[d] = &column{entries: []coefficient{{d, 1}}}
		for i, b := range m.bins {
			if total[d] == 0 || b.Room[d] == 0 {
				continue
			}
			share := b.Room[d] / total[d]
			columns[i].entries = append(columns[i].entries, coefficient{d, share})
			start[d].price = max(start[d].price, b.Price/share)
		}
	}
	lp := newSimplex(start, ones)
	for range 20 * m.dims {
		lp.dropSurplus()
		best := slices.MaxFunc(columns, func(a, b *column) int { return cmp.Compare(lp.worth(a)/a.price, lp.worth(b)/b.price) })
		if lp.worth(best) < best.price*(1+1e-6) || lp.enter(best) == nil {
			break
		}
	}
	// A dimension that is free still tells items apart a little.
	floor := dot(lp.duals, ones) / 1000
	prices := make([]float64, m.dims)
	for d := range total {
		prices[d] = max(lp.duals[d], floor) / max(total[d], 1)
	}
	m.work += 20 * len(m.bins)
	return prices
}
