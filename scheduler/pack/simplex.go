package pack

import (
	"math"
	"slices"
)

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
	duals   []float64
	inverse [][]float64
	// direction and pivot are the scratch space of enter, and hold no zeros.
	direction, pivot []coefficient
	work             int
}

// newSimplex starts from columns of which the first covers only the first row, and so on.
func newSimplex(start []*column, demand []float64) *simplex {
	n := len(start)
	s := &simplex{basis: start, amounts: make([]float64, n), duals: make([]float64, n)}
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
	s.findDirection(c)
	leaving, step := coefficient{row: -1}, math.Inf(1)
	for _, d := range s.direction {
		// Among ties the largest pivot is the most accurate.
		if room := s.amounts[d.row] + tolerance; room < step*d.value && d.value > 100*tolerance {
			leaving, step = d, room/d.value
		}
	}
	if leaving.row < 0 {
		return nil
	}
	gain := c.price - s.worth(c)
	step = s.amounts[leaving.row] / leaving.value
	s.scalePivot(s.inverse[leaving.row], 1/leaving.value)
	others := slices.DeleteFunc(s.direction, func(d coefficient) bool { return d.row == leaving.row })
	s.eliminate(others)
	for _, d := range others {
		s.amounts[d.row] = max(0, s.amounts[d.row]-d.value*step)
		s.work += len(s.inverse) / 8
	}
	addSparse(s.duals, s.pivot, gain)
	left := s.basis[leaving.row]
	s.basis[leaving.row], s.amounts[leaving.row] = c, step
	return left
}

// eliminate subtracts multiples of the pivot row from rows of the inverse. It is the packer's hottest loop,
// and takes four rows at a time so that they share the reads of the pivot.
func (s *simplex) eliminate(rows []coefficient) {
	n := len(s.inverse)
	for ; len(rows) >= 4; rows = rows[4:] {
		a, b, c, d := s.inverse[rows[0].row][:n], s.inverse[rows[1].row][:n], s.inverse[rows[2].row][:n], s.inverse[rows[3].row][:n]
		timesA, timesB, timesC, timesD := rows[0].value, rows[1].value, rows[2].value, rows[3].value
		for _, e := range s.pivot {
			a[e.row] -= e.value * timesA
			b[e.row] -= e.value * timesB
			c[e.row] -= e.value * timesC
			d[e.row] -= e.value * timesD
		}
	}
	for _, r := range rows {
		addSparse(s.inverse[r.row], s.pivot, -r.value)
	}
}

// findDirection expresses a column by those of the basis.
func (s *simplex) findDirection(c *column) {
	s.direction = s.direction[:0]
	for i, row := range s.inverse {
		var d float64
		for _, e := range c.entries {
			d += row[e.row] * e.value
		}
		if math.Abs(d) > tolerance {
			s.direction = append(s.direction, coefficient{i, d})
		}
	}
	s.work += len(s.inverse) * len(c.entries) / 4
}

// scalePivot also clears what rounding has left of zeros. It would spread until the inverse was full,
// and every pivot several times as slow.
func (s *simplex) scalePivot(row []float64, scale float64) {
	const residue = 1e-13
	s.pivot = s.pivot[:0]
	for j := range row {
		if row[j] *= scale; math.Abs(row[j]) < residue {
			row[j] = 0
		} else {
			s.pivot = append(s.pivot, coefficient{j, row[j]})
		}
	}
}

func addSparse(sum []float64, entries []coefficient, times float64) {
	for _, e := range entries {
		sum[e.row] += e.value * times
	}
}

// dropSurplus lets rows be covered more than is needed where that is cheaper.
func (s *simplex) dropSurplus() {
	for row := range s.duals {
		if s.duals[row] < -tolerance {
			s.enter(&column{entries: []coefficient{{row, -1}}})
		}
	}
}
