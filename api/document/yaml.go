package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// batchBytes is about how much of a large file is parsed at once.
const batchBytes = 64 << 10

// readYAML cuts a large text into batches of documents, and a large List into its items, to bound the parser's memory.
func (r *reader) readYAML(s section) error {
	if len(s.text) <= maxYAMLBytes {
		return r.parseYAML(s)
	}
	for _, batch := range s.cutDocuments(batchBytes) {
		parts := []section{batch}
		if len(batch.text) > maxYAMLBytes {
			// Only the last document of a batch can be large.
			parts = batch.cutDocuments(0)
			parts = append(parts[:len(parts)-1], cutList(parts[len(parts)-1])...)
		}
		for _, part := range parts {
			if err := r.parseYAML(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s section) cutDocuments(leastBytes int) []section {
	return s.cut(func(line []byte, length int) bool { return length > leastBytes && hasMarker(line, "---") })
}

// cut splits a section before each line that starts a new one, given how long the current one is.
func (s section) cut(starts func(line []byte, length int) bool) (parts []section) {
	length := 0
	for line := range bytes.Lines(s.text) {
		if length > 0 && starts(line, length) {
			parts = append(parts, section{s.text[:length], s.line})
			s, length = s.from(length), 0
		}
		length += len(line)
	}
	return append(parts, s)
}

// hasMarker reports whether a line starts with a marker that white space follows.
func hasMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

// cutList returns the items of a List in block style as several plain lists, and any other document as it is.
func cutList(document section) []section {
	var items []section
	isList := false
	for _, field := range document.cut(func(line []byte, _ int) bool { return line[0] >= 'a' && line[0] <= 'z' }) {
		first, rest, _ := bytes.Cut(field.text, []byte("\n"))
		isList = isList || string(bytes.TrimSpace(first)) == "kind: List"
		if dash := firstDash.FindSubmatch(rest[:min(len(rest), batchBytes)]); string(bytes.TrimSpace(first)) == "items:" && dash != nil {
			startsBatch := func(line []byte, length int) bool { return length > batchBytes && hasMarker(line, string(dash[1])) }
			items = append(items, section{rest, field.line + 1}.cut(startsBatch)...)
		}
	}
	if !isList || items == nil {
		return []section{document}
	}
	return items
}

var firstDash = regexp.MustCompile(`(?m)^( *-)\s`)

func (r *reader) parseYAML(s section) error {
	if len(s.text) > maxYAMLBytes {
		return fmt.Errorf("line %d: a YAML document or List item is larger than the limit of %d MiB", s.line, maxYAMLBytes>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(s.text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.syntaxError(err)
		}
		shiftLines(&document, s.line-1)
		root := document.Content[0]
		v := Value{line: root.Line, node: func() *yaml.Node { return root }}
		if _, err := r.prepare(root); err != nil {
			return err
		}
		if err := root.Decode(&v.data); err != nil {
			return v.Errorf("not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if err := r.emit(v, Value{}); err != nil {
			return err
		}
	}
}

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

// duplicateMark follows a key that its map already has. Such a key is an error only in an object that is decoded.
const duplicateMark = "\x00"

// prepare makes a node decode as kubectl reads it, and returns its size with aliases expanded. The parser's
// own guard counts nodes, so it misses many aliases of one long text.
func (r *reader) prepare(node *yaml.Node) (size int, err error) {
	size = len(node.Value) + 4 + r.anchorBytes[node.Alias]
	if r.aliasBytes += r.anchorBytes[node.Alias]; r.aliasBytes > maxAliasBytes {
		return 0, fmt.Errorf("line %d: aliases expand to more than the limit of %d MiB", node.Line, maxAliasBytes>>20)
	}
	var boolean bool
	switch {
	case node.Kind == yaml.MappingNode:
		err = prepareKeys(node)
	case node.Tag == "!!timestamp":
		node.Tag = "!!str"
	case node.Tag == "!!str" && node.Style == 0 && len(node.Value) <= len("yes") && node.Decode(&boolean) == nil:
		node.Tag, node.Value = "!!bool", strconv.FormatBool(boolean) // In YAML 1.1, yes, no, on and off are not text.
	}
	for i := 0; i < len(node.Content) && err == nil; i++ {
		var childSize int
		childSize, err = r.prepare(node.Content[i])
		size += childSize
	}
	if node.Anchor != "" {
		r.anchorBytes[node] = size
	}
	return size, err
}

// prepareKeys makes a map's keys text, and marks duplicates.
func prepareKeys(node *yaml.Node) error {
	if len(node.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: a map has more keys than the limit of %d", node.Line, maxKeys)
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		switch key := node.Content[i]; {
		case cmp.Or(key.Alias, key).Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key must be text; is this a template that was not rendered?", key.Line)
		case key.Tag == "!!merge" && !seen[key.Value], key.Alias != nil:
			seen[key.Value] = true
		case seen[key.Value] && (key.Value == "kind" || key.Value == "items"):
			// Two objects have run together, and a caller that skips the first would lose the second.
			return fmt.Errorf("line %d: %s: duplicate key; is a --- missing?", key.Line, key.Value)
		case seen[key.Value]:
			key.SetString(key.Value + duplicateMark + strconv.Itoa(i))
		default:
			seen[key.Value], key.Tag, key.Style = true, "!!str", yaml.DoubleQuotedStyle
		}
	}
	return nil
}

// slips are what copying and typing do to YAML, and what the parser's own words do not reveal.
var slips = []struct{ pattern, advice string }{
	{"^```", "remove the Markdown code fence"},
	{`^ *\t`, "indent with spaces, not tabs"},
	{`(^ *|[:-])\x{a0}`, "replace the non-breaking space with a plain one"},
	{`^ *//`, "a comment starts with #, not //"},
}

// syntaxError rewords a parser's error, which often names the line before or after the fault.
func (s section) syntaxError(err error) error {
	cause, reported := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, err := fmt.Sscanf(cause, "line %d:", &reported); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	for i, line := range bytes.SplitN(s.text, []byte("\n"), reported+2) {
		for _, slip := range slips {
			if i >= reported-2 && i <= reported && regexp.MustCompile(slip.pattern).Match(line) {
				return fmt.Errorf("line %d: not valid YAML or JSON: %s", s.line+i, slip.advice)
			}
		}
	}
	return fmt.Errorf("line %d: not valid YAML or JSON: %s", s.line+reported-1, cause)
}
