package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// maxAliasBytes is how much text the aliases of one file may add.
const maxAliasBytes = 16 << 20

func splitYAML(text []byte) ([]Value, error) {
	pieces, err := cutYAML(text)
	if err != nil {
		return nil, err
	}
	var values []Value
	writer := jsonWriter{}
	for _, p := range pieces {
		decoder := yaml.NewDecoder(bytes.NewReader(p.text))
		for {
			var document yaml.Node
			if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, p.syntaxError(err)
			}
			if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
				continue
			}
			root := document.Content[0]
			shiftLines(root, p.linesBefore)
			writer.out, writer.line = nil, root.Line
			if err := writer.value(root, 0, false); err != nil {
				return nil, err
			}
			values = append(values, Value{writer.out, root.Line})
		}
	}
	return values, nil
}

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

// jsonWriter writes YAML nodes as JSON, each on the line that it came from.
type jsonWriter struct {
	out  []byte
	line int
	// expanded is what aliases have cost so far, in bytes.
	expanded int
}

// visit checks the limits, and is called for every node that is written or merged.
func (w *jsonWriter) visit(node *yaml.Node, depth int, aliased bool) error {
	if depth > maxDepth {
		return fmt.Errorf("line %d: nested deeper than the limit of %d", w.line, maxDepth)
	}
	if aliased {
		w.expanded += len(node.Value) + 4
	}
	if w.expanded > maxAliasBytes {
		return fmt.Errorf("line %d: aliases expand to more than the limit of %d MiB", w.line, maxAliasBytes>>20)
	}
	return nil
}

func (w *jsonWriter) moveTo(line int) {
	for ; w.line < line; w.line++ {
		w.out = append(w.out, '\n')
	}
}

func (w *jsonWriter) value(node *yaml.Node, depth int, aliased bool) error {
	w.moveTo(node.Line)
	if err := w.visit(node, depth, aliased); err != nil {
		return err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return w.value(node.Alias, depth, true)
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		if err := w.fields(node, map[string]bool{}, depth, aliased); err != nil {
			return err
		}
		w.close('}')
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for _, item := range node.Content {
			if err := w.value(item, depth+1, aliased); err != nil {
				return err
			}
			w.out = append(w.out, ',')
		}
		w.close(']')
	default:
		w.scalar(node)
	}
	return nil
}

func (w *jsonWriter) close(bracket byte) {
	w.out = append(bytes.TrimSuffix(w.out, []byte(",")), bracket)
}

// fields writes the keys of a map that are not yet written: its own first, then those it merges.
func (w *jsonWriter) fields(node *yaml.Node, written map[string]bool, depth int, aliased bool) error {
	var merged []*yaml.Node
	own := make(map[string]bool, len(node.Content)/2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		name := key
		if key.Kind == yaml.AliasNode {
			name = key.Alias
		}
		if err := w.visit(name, depth, aliased || name != key); err != nil {
			return err
		}
		switch {
		case name.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key must be text; is this a template that was not rendered?", key.Line)
		case name.ShortTag() == "!!merge":
			merged = append(merged, value)
			continue
		case own[name.Value] && (depth == 0 || name.Value == "kind"):
			// Two objects have run together, and a caller that skips the first would lose the second.
			return fmt.Errorf("line %d: duplicate key %q", key.Line, name.Value)
		}
		// Any other duplicate is written, for Decode to refuse in an object that is of use.
		overridden := written[name.Value] && !own[name.Value]
		if own[name.Value] = true; overridden {
			continue
		}
		written[name.Value] = true
		w.moveTo(key.Line)
		w.text(name.Value)
		w.out = append(w.out, ':')
		if err := w.value(value, depth+1, aliased); err != nil {
			return err
		}
		w.out = append(w.out, ',')
	}
	return w.merge(merged, written, depth+1, aliased)
}

func (w *jsonWriter) merge(sources []*yaml.Node, written map[string]bool, depth int, aliased bool) error {
	for _, source := range sources {
		err := w.visit(source, depth, aliased)
		switch {
		case err != nil:
		case source.Kind == yaml.AliasNode:
			err = w.merge([]*yaml.Node{source.Alias}, written, depth, true)
		case source.Kind == yaml.SequenceNode:
			err = w.merge(source.Content, written, depth+1, aliased)
		case source.Kind == yaml.MappingNode:
			err = w.fields(source, written, depth, aliased)
		default:
			err = fmt.Errorf("line %d: << can only merge maps", source.Line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// booleans are those of YAML 1.1, which is what kubectl reads.
var booleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

func (w *jsonWriter) scalar(node *yaml.Node) {
	if boolean, ok := booleans[node.Value]; ok && node.Style == 0 {
		w.out = append(w.out, boolean...)
		return
	}
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value any
		if node.Decode(&value) == nil {
			if literal, err := json.Marshal(value); err == nil {
				w.out = append(w.out, literal...)
				return
			}
		}
	}
	w.text(node.Value)
}

func (w *jsonWriter) text(text string) {
	quoted, _ := json.Marshal(text) // Text always encodes.
	w.out = append(w.out, quoted...)
}
