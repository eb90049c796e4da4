package bill

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"joiner.dev/joiner/cli/report/text"
)

// monthly returns each row's price for a month, in whole cents that add up, and their sum.
func (b Bill) monthly() (prices []float64, sum float64) {
	for _, row := range b.Rows {
		prices, sum = append(prices, row.PricePerHour*text.HoursPerMonth), sum+row.PricePerHour*text.HoursPerMonth
	}
	return RoundTogether(prices, 100), RoundTogether([]float64{sum}, 100)[0]
}

// Cells returns a heading, the rows and their total, for people.
func (b Bill) Cells() [][]string {
	cells := [][]string{{b.By, "pods", "CPU", "GiB", "GPUs", "USD a month", "share"}}
	monthly, sum := b.monthly()
	line := func(r Row, price float64) {
		cells = append(cells, []string{
			r.Name, strconv.Itoa(r.Pods), fmt.Sprintf("%.1f", r.CPU), fmt.Sprintf("%.1f", r.MemoryGiB), fmt.Sprintf("%.4g", r.GPUs),
			fmt.Sprintf("%.2f", price), fmt.Sprintf("%.1f%%", 100*price/max(sum, 0.01)),
		})
	}
	total := Row{Name: "(total)"}
	for i, row := range b.Rows {
		line(row, monthly[i])
		total.Pods += row.Pods
		total.add(amounts{row.CPU, row.MemoryGiB, row.GPUs}, 0)
	}
	line(total, sum)
	return cells
}

// notText matches the names that a spreadsheet would take for a formula, a number, a date or a truth value.
var notText = regexp.MustCompile(`(?i)^([^a-z(]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ ]?\d)`)

// CSV writes the rows without a total, so that a column's sum is the bill.
func (b Bill) CSV(w io.Writer) error {
	records := [][]string{{b.By, "pods", "cpu", "memoryGiB", "gpus", "pricePerHour", "pricePerMonth"}}
	monthly, _ := b.monthly()
	number := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
	for i, r := range b.Rows {
		name := text.Clean(r.Name)
		if notText.MatchString(name) {
			name = "'" + name
		}
		records = append(records, []string{name, strconv.Itoa(r.Pods), number(r.CPU), number(r.MemoryGiB), number(r.GPUs), number(r.PricePerHour), number(monthly[i])})
	}
	return csv.NewWriter(w).WriteAll(records)
}
