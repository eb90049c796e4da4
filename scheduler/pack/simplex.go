package pack

import "math"

// tolerance is the size below which a result of floating-point elimination counts as zero.
const tolerance = 1e-9

// column is a way to cover rows at a price.
type column struct {
	price   float64
	entries []coefficient
	// pattern is nil for a column that only takes up surplus.
	pattern *pattern
}

type coefficient struct {
	row   int
	value float64
}

// simplex finds the cheapest amounts of columns that cover a demand. It is the revised method with a
// dense inverse, for a caller that supplies the columns.
type simplex struct {
	basis   []*column
	amounts []float64
	// duals are what one more unit of each row would cost.
	duals     []float64
	inverse   [][]float64
	direction []float64
	work      int
}

// newSimplex starts from columns of which the first covers only the first row, and so on.
func newSimplex(start []*column, demand []float64) *simplex {
	n := len(start)
	s := &simplex{basis: start, amounts: make([]float64, n), duals: make([]float64, n), direction: make([]float64, n)}
	cells := make([]float64, n*n)
	for i, c := range start {
		value := c.entries[0].value
		s.inverse = append(s.inverse, cells[i*n:(i+1)*n])
		s.inverse[i][i], s.amounts[i], s.duals[i] = 1/value, demand[i]/value, c.price/value
	}
	return s
}

// worth is what the rows that a column covers cost now.
func (s *simplex) worth(c *column) float64 {
	var sum float64
	for _, e := range c.entries {
		sum += s.duals[e.row] * e.value
	}
	return sum
}

// enter brings a column into the basis, and returns the one that left, or nil if none can.
func (s *simplex) enter(c *column) *column {
	leaving, step := -1, math.Inf(1)
	for i, row := range s.inverse {
		var d float64
		for _, e := range c.entries {
			d += row[e.row] * e.value
		}
		s.direction[i] = d
		if d > 100*tolerance {
			// Among ties the largest pivot is the most accurate.
			if ratio := (s.amounts[i] + tolerance) / d; ratio < step {
				leaving, step = i, ratio
			}
		}
	}
	s.work += len(s.inverse) * len(c.entries) / 4
	if leaving < 0 {
		return nil
	}
	gain, pivot := c.price-s.worth(c), s.inverse[leaving]
	step, scale := s.amounts[leaving]/s.direction[leaving], 1/s.direction[leaving]
	for j := range pivot {
		pivot[j] *= scale
	}
	for i, d := range s.direction {
		if i != leaving && math.Abs(d) > tolerance {
			addTo(s.inverse[i], pivot, -d)
			s.amounts[i] = max(0, s.amounts[i]-d*step)
			s.work += len(pivot) / 8
		}
	}
	addTo(s.duals, pivot, gain)
	left := s.basis[leaving]
	s.basis[leaving], s.amounts[leaving] = c, step
	return left
}

// dropSurplus lets rows be covered more than is needed where that is cheaper.
func (s *simplex) dropSurplus() {
	for row := range s.duals {
		if s.duals[row] < -tolerance {
			s.enter(&column{entries: []coefficient{{row, -1}}})
		}
	}
}
