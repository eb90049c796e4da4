package document

import (
	"bytes"
	"fmt"
)

const (
	// maxYAMLBytes bounds one document or List item, because its parsed form is up to a hundred times as large.
	maxYAMLBytes = 4 << 20
	// batchBytes is how much of a large List is parsed at once.
	batchBytes = 256 << 10
)

// piece is whole lines of a file.
type piece struct {
	text        []byte
	linesBefore int
}

// cut splits a piece before each line that starts a new one, given how long the current one is.
func (p piece) cut(starts func(line []byte, length int) bool) (pieces []piece) {
	start, end, startLine, lines := 0, 0, p.linesBefore, p.linesBefore
	for line := range bytes.Lines(p.text) {
		if end > start && starts(line, end-start) {
			pieces = append(pieces, piece{p.text[start:end], startLine})
			start, startLine = end, lines
		}
		end, lines = end+len(line), lines+1
	}
	return append(pieces, piece{p.text[start:end], startLine})
}

// cutYAML returns pieces that can be parsed in bounded memory. A List that is too large becomes
// several plain lists of its items.
func cutYAML(text []byte) ([]piece, error) {
	whole := piece{text: text}
	if len(text) <= maxYAMLBytes {
		return []piece{whole}, nil
	}
	var pieces []piece
	for _, document := range whole.cut(func(line []byte, _ int) bool { return hasMarker(line, "---") }) {
		parts := []piece{document}
		if len(document.text) > maxYAMLBytes {
			parts = cutList(document)
		}
		for _, part := range parts {
			if len(part.text) > maxYAMLBytes {
				return nil, fmt.Errorf("line %d: a YAML document or List item is larger than the limit of %d MiB", part.linesBefore+1, maxYAMLBytes>>20)
			}
		}
		pieces = append(pieces, parts...)
	}
	return pieces, nil
}

// hasMarker reports whether a line starts with a marker that white space follows.
func hasMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}

// cutList returns the items of a List in block style, in batches, and any other document as it is.
func cutList(document piece) []piece {
	var items piece
	isList := false
	for _, field := range document.cut(func(line []byte, _ int) bool { return line[0] >= 'a' && line[0] <= 'z' }) {
		first, rest, _ := bytes.Cut(field.text, []byte("\n"))
		switch string(bytes.TrimSpace(first)) {
		case "kind: List":
			isList = true
		case "items:":
			if items.text != nil {
				return []piece{document}
			}
			items = piece{rest, field.linesBefore + 1}
		}
	}
	for line := range bytes.Lines(items.text) {
		if unindented := bytes.TrimLeft(line, " "); isList && hasMarker(unindented, "-") {
			dash := string(line[:len(line)-len(unindented)+1])
			return items.cut(func(line []byte, length int) bool { return length >= batchBytes && hasMarker(line, dash) })
		}
	}
	return []piece{document}
}
