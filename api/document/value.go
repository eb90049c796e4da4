package document

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Path leads from a document to a field. A list's index is written "[0]".
type Path []string

func (p Path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

// Last is the name of the field itself.
func (p Path) Last() string { return strings.Join(p[max(0, len(p)-1):], "") }

// Value is a document, or a part of one.
type Value struct {
	Path Path
	// data is a map[string]any, a []any, a scalar, or nil where there is no value.
	data any
	// line and node are those of the whole document.
	line int
	node func() *yaml.Node
	// lenient lets Decode pass over unknown fields.
	lenient bool
}

// AllowingUnknownFields returns the value for a Decode that takes only some of its fields.
func (v Value) AllowingUnknownFields() Value {
	v.lenient = true
	return v
}

// Exists reports whether the value is there and not null.
func (v Value) Exists() bool { return v.data != nil }

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { _, ok := v.data.(map[string]any); return ok }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { _, ok := v.data.([]any); return ok }

// Text returns a string, number or boolean as text, and "" for any other value.
func (v Value) Text() string {
	switch data := v.data.(type) {
	case string:
		return data
	case nil, map[string]any, []any:
		return ""
	}
	return fmt.Sprint(v.data)
}

// Field returns a map's value for a key, which need not exist.
func (v Value) Field(key string) Value {
	fields, _ := v.data.(map[string]any)
	return v.member(key, fields[key])
}

func (v Value) member(step string, data any) Value {
	v.Path, v.data = append(slices.Clip(v.Path), step), data
	return v
}

// Members yields a list's items, or a map's values in the order of their keys.
func (v Value) Members() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		switch data := v.data.(type) {
		case []any:
			for i, item := range data {
				if !yield(v.member("["+strconv.Itoa(i)+"]", item)) {
					return
				}
			}
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(data)) {
				if !yield(v.member(key, data[key])) {
					return
				}
			}
		}
	}
}

// Line is where the value starts in its file.
func (v Value) Line() int {
	if len(v.Path) == 0 {
		return v.line
	}
	_, line := v.locate()
	return line
}

// locate follows the path through the parsed text. Where an alias or a merge leads elsewhere, it stops.
func (v Value) locate() (node *yaml.Node, line int) {
	node, line = v.node(), v.line
	for _, step := range v.Path {
		parent := node
		if i, err := strconv.Atoi(strings.Trim(step, "[]")); err == nil && parent.Kind == yaml.SequenceNode && i < len(parent.Content) {
			node, line = parent.Content[i], parent.Content[i].Line
		}
		for i := 0; i < len(parent.Content) && parent.Kind == yaml.MappingNode; i += 2 {
			if parent.Content[i].Value == step {
				node, line = parent.Content[i+1], parent.Content[i].Line
			}
		}
		if node == parent {
			return &yaml.Node{}, line
		}
	}
	return node, line
}

// Errorf returns an error of one line that names the value's line and field.
func (v Value) Errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if path, _, _ := strings.Cut(v.Path.String(), duplicateMark); path != "" {
		message = path + ": " + message
	}
	return fmt.Errorf("line %d: %s", v.Line(), strings.ReplaceAll(message, "\n", `\n`))
}
