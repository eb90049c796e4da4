package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"joiner.dev/joiner/cloud/sizing"
)

// TableRegion is the region that a table describes.
const TableRegion = "us-east-1"

// Row is one line of a table of EC2's instance types, such as ec2-types.tsv.
type Row struct {
	sizing.Hardware
	// Price is for on-demand Linux, in USD per hour.
	Price float64
	// ZoneLetters has a letter for each zone of TableRegion that offers the type.
	ZoneLetters string
	// Spot is whether the type is sold as spot too.
	Spot bool
}

// column reads and writes one field of a Row. A zero is an empty cell.
type column struct {
	name   string
	format func() string
	parse  func(cell string) error
}

func (r *Row) columns() []column {
	yes := func(name string, field *bool) column { return either(name, field, "yes", "") }
	return []column{
		text("name", &r.Name), number("usdPerHour", &r.Price), text("zones", &r.ZoneLetters), text("arch", &r.Arch),
		number("cpus", &r.CPUs), text("cpuMaker", &r.CPUMaker), number("cpuGHz", &r.CPUGHz), number("memoryMiB", &r.MemoryMiB),
		text("hypervisor", &r.Hypervisor), yes("burstable", &r.Burstable),
		number("interfaces", &r.Interfaces), number("addressesPerInterface", &r.Addresses),
		number("branchInterfaces", &r.BranchInterfaces), number("efaInterfaces", &r.EFAs),
		number("networkMbps", &r.NetworkMbps), yes("encryptedInTransit", &r.EncryptedInTransit),
		number("ebsMaxMbps", &r.EBSMbps), number("ebsAttachments", &r.Attachments),
		either("ebsLimitType", &r.SharedAttachments, "shared", "dedicated"), number("nvmeGB", &r.NVMeGB), yes("enclaves", &r.Enclaves),
		number("gpus", &r.GPU.Count), text("gpuMaker", &r.GPU.Maker), text("gpuName", &r.GPU.Name), number("gpuMemoryMiB", &r.GPUMemoryMiB),
		number("accelerators", &r.Accelerator.Count), text("acceleratorName", &r.Accelerator.Name), number("neuronCores", &r.NeuronCores),
		numbers("cards", &r.Cards), yes("spot", &r.Spot),
	}
}

func (r *Row) line(spell func(column) string) string {
	var cells []string
	for _, c := range r.columns() {
		cells = append(cells, spell(c))
	}
	return strings.Join(cells, "\t") + "\n"
}

// FormatTable writes a heading and the rows, with tabs between the cells.
func FormatTable(rows []Row) string {
	var table strings.Builder
	table.WriteString(new(Row).line(func(c column) string { return c.name }))
	for i := range rows {
		table.WriteString(rows[i].line(func(c column) string { return c.format() }))
	}
	return table.String()
}

// ParseTable reads what FormatTable wrote. What comes before the heading is a comment.
func ParseTable(table string) ([]Row, error) {
	_, body, found := strings.Cut(strings.ReplaceAll(table, "\r\n", "\n"), FormatTable(nil))
	if !found {
		return nil, errors.New("the table lacks its heading")
	}
	rows := make([]Row, 0, strings.Count(body, "\n"))
	for line := range strings.Lines(body) {
		var row Row
		cells, columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t"), row.columns()
		if len(cells) != len(columns) {
			return nil, fmt.Errorf("%s: has %d cells, and the heading %d", cells[0], len(cells), len(columns))
		}
		for i, c := range columns {
			if err := c.parse(cells[i]); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", cells[0], c.name, err)
			}
		}
		if row.NeuronCores > 0 {
			row.Accelerator.Maker = "aws"
		}
		row.ParseName()
		row.SetLabels()
		rows = append(rows, row)
	}
	return rows, nil
}

func text(name string, field *string) column {
	return column{name, func() string { return *field }, func(cell string) error { *field = cell; return nil }}
}

func number[N int64 | float64](name string, field *N) column {
	format := func() string {
		if *field == 0 {
			return ""
		}
		return strconv.FormatFloat(float64(*field), 'f', -1, 64)
	}
	return column{name, format, func(cell string) error {
		value, err := strconv.ParseFloat(cmp.Or(cell, "0"), 64)
		*field = N(value)
		return err
	}}
}

// numbers are separated by commas.
func numbers(name string, field *[]int64) column {
	format := func() string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(*field), "[]"), " ", ",") }
	return column{name, format, func(cell string) error { return json.Unmarshal([]byte("["+cell+"]"), field) }}
}

func either(name string, field *bool, yes, no string) column {
	format := func() string {
		if *field {
			return yes
		}
		return no
	}
	return column{name, format, func(cell string) error { *field = cell == yes; return nil }}
}
