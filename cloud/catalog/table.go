package catalog

import (
	"cmp"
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

// cell is one field of a Row as a table spells it. A zero is an empty cell.
type cell interface {
	String() string
	Set(text string) error
}

type column struct {
	name string
	cell cell
}

func (r *Row) columns() []column {
	yes := func(value *bool) cell { return either{value, "yes", ""} }
	return []column{
		{"name", (*word)(&r.Name)}, {"usdPerHour", (*decimal)(&r.Price)}, {"zones", (*word)(&r.ZoneLetters)}, {"arch", (*word)(&r.Arch)},
		{"cpus", (*count)(&r.CPUs)}, {"cpuMaker", (*word)(&r.CPUMaker)}, {"cpuGHz", (*decimal)(&r.CPUGHz)}, {"memoryMiB", (*count)(&r.MemoryMiB)},
		{"hypervisor", (*word)(&r.Hypervisor)}, {"burstable", yes(&r.Burstable)},
		{"interfaces", (*count)(&r.Interfaces)}, {"addressesPerInterface", (*count)(&r.Addresses)},
		{"branchInterfaces", (*count)(&r.BranchInterfaces)}, {"efaInterfaces", (*count)(&r.EFAs)},
		{"networkMbps", (*count)(&r.NetworkMbps)}, {"encryptedInTransit", yes(&r.EncryptedInTransit)},
		{"ebsMaxMbps", (*count)(&r.EBSMbps)}, {"ebsAttachments", (*count)(&r.Attachments)},
		{"ebsLimitType", either{&r.SharedAttachments, "shared", "dedicated"}}, {"nvmeGB", (*count)(&r.NVMeGB)}, {"enclaves", yes(&r.Enclaves)},
		{"gpus", (*count)(&r.GPU.Count)}, {"gpuMaker", (*word)(&r.GPU.Maker)}, {"gpuName", (*word)(&r.GPU.Name)}, {"gpuMemoryMiB", (*count)(&r.GPUMemoryMiB)},
		{"accelerators", (*count)(&r.Accelerator.Count)}, {"acceleratorName", (*word)(&r.Accelerator.Name)}, {"neuronCores", (*count)(&r.NeuronCores)},
		{"cards", (*counts)(&r.Cards)}, {"spot", yes(&r.Spot)},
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
		table.WriteString(rows[i].line(func(c column) string { return c.cell.String() }))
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
			if err := c.cell.Set(cells[i]); err != nil {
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

type (
	word    string
	count   int64
	counts  []int64
	decimal float64
	either  struct {
		value   *bool
		yes, no string
	}
)

func (w *word) String() string        { return string(*w) }
func (w *word) Set(text string) error { *w = word(text); return nil }

func (c *count) String() string { return new(decimal(*c)).String() }
func (c *count) Set(text string) (err error) {
	*(*int64)(c), err = strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	return err
}

func (c *counts) String() string {
	return strings.Join(strings.Fields(strings.Trim(fmt.Sprint([]int64(*c)), "[]")), ",")
}
func (c *counts) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		var one count
		if err := one.Set(part); err != nil {
			return err
		}
		*c = append(*c, int64(one))
	}
	return nil
}

func (d *decimal) String() string {
	if *d == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*d), 'f', -1, 64)
}

func (d *decimal) Set(text string) (err error) {
	*(*float64)(d), err = strconv.ParseFloat(cmp.Or(text, "0"), 64)
	return err
}

func (e either) String() string {
	if *e.value {
		return e.yes
	}
	return e.no
}

func (e either) Set(text string) error { *e.value = text == e.yes; return nil }
