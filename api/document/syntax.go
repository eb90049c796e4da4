package document

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// slips are what copying and typing do to YAML, and what the parser's own words do not reveal.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("^```"), "remove the Markdown code fence"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(^ *|[:-])\x{a0}`), "replace the non-breaking space with a plain one"},
	{regexp.MustCompile(`^ *//`), "a comment starts with #, not //"},
}

// syntaxError words a parser's error. The parser often names the line before or after the fault.
func (p piece) syntaxError(err error) error {
	cause, reported := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if place, rest, _ := strings.Cut(cause, ": "); strings.HasPrefix(place, "line ") {
		reported, _ = strconv.Atoi(strings.TrimPrefix(place, "line "))
		cause = rest
	}
	number := 0
	for line := range bytes.Lines(p.text) {
		if number++; number > reported+1 {
			break
		}
		for _, slip := range slips {
			if number >= reported-1 && slip.pattern.Match(line) {
				return fmt.Errorf("line %d: not valid YAML: %s", p.linesBefore+number, slip.advice)
			}
		}
	}
	if reported == 0 {
		return fmt.Errorf("not valid YAML: %s", cause)
	}
	return fmt.Errorf("line %d: not valid YAML: %s", p.linesBefore+reported, cause)
}
