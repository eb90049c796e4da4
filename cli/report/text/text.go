// Package text lays out words and tables for a terminal.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// HoursPerMonth is what clouds bill for an average month.
const HoursPerMonth = 730

// Style is what the output can show. The zero value suits a pipe: no colour, and no line is broken or cut.
type Style struct {
	Width  int
	Colour bool
}

// Tone is a way to make text stand out.
type Tone string

// The tones, as ANSI codes.
const (
	Strong  Tone = "1"
	Bad     Tone = "31"
	Good    Tone = "32"
	Caution Tone = "33"
)

// Paint gives one line a tone.
func (s Style) Paint(tone Tone, line string) string {
	if !s.Colour {
		return Clean(line)
	}
	return "\x1b[" + string(tone) + "m" + Clean(line) + "\x1b[0m"
}

// Clean keeps text from a cluster or a manifest on its line, and from steering the terminal.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Paragraph indents text and breaks it between words. It ends with a newline.
func (s Style) Paragraph(indent int, text string) string {
	return strings.Repeat(" ", indent) + s.Hanging(indent, text)
}

// Hanging is a Paragraph whose first line continues one that is already indent columns long.
func (s Style) Hanging(indent int, text string) string {
	var out strings.Builder
	column := indent
	for i, word := range strings.Fields(Clean(text)) {
		length := utf8.RuneCountInString(word)
		if i > 0 && s.Width > 0 && column+1+length > s.Width {
			out.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if i > 0 {
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column += length
	}
	return out.String() + "\n"
}

// Table aligns rows under the first, which is the heading, and ends with an empty line. Where it would
// not fit, the widest columns lose their middles. A heading without rows gives nothing.
func (s Style) Table(rows [][]string) string {
	const gap = 2
	if len(rows) < 2 {
		return ""
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	if s.Width > 0 {
		squeeze(widths, s.Width-gap*(len(widths)-1))
	}
	var out strings.Builder
	for number, row := range rows {
		var cells strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&cells, "%-*s", widths[i]+gap, shorten(Clean(cell), widths[i]))
		}
		line := strings.TrimRight(cells.String(), " ")
		if number == 0 {
			line = s.Paint(Strong, line)
		}
		out.WriteString(line + "\n")
	}
	return out.String() + "\n"
}

func squeeze(widths []int, room int) {
	const narrowest = 6
	for {
		sum, widest := 0, 0
		for i, width := range widths {
			if sum += width; width > widths[widest] {
				widest = i
			}
		}
		if sum <= room || widths[widest] <= narrowest {
			return
		}
		widths[widest]--
	}
}

// shorten keeps both ends, as names tend to differ in their last letters.
func shorten(cell string, width int) string {
	runes := []rune(cell)
	if len(runes) <= width {
		return cell
	}
	head := (width - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-1-head):])
}

// List names the first few items, and counts the rest.
func List(items []string, shown int) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Price gives an hourly price, and what it comes to in a month.
func Price(perHour float64) string {
	return fmt.Sprintf("%.4f USD/h, about %.0f USD a month", perHour, perHour*HoursPerMonth)
}
