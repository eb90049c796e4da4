package document

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"joiner.dev/joiner/api/quantity"
)

// Path leads to a field. A list's index is written "[0]".
type Path []string

func (p Path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

// Error is a fault in one field.
type Error struct {
	Line    int
	Path    Path
	Message string
}

func (e *Error) Error() string {
	message := fmt.Sprintf("line %d: %s: %s", e.Line, e.Path, e.Message)
	if len(e.Path) == 0 {
		message = fmt.Sprintf("line %d: %s", e.Line, e.Message)
	}
	return strings.ReplaceAll(message, "\n", `\n`)
}

var variable = regexp.MustCompile(`\$\{[^}\n]{0,100}\}`)

// Decode fills a struct. It refuses unknown fields, duplicate keys, values of the wrong type, and
// quantities that are negative or beyond reason. Fields under the top-level "status" may be unknown,
// since newer programs write them and people do not.
//
// It returns the text fields that hold a ${VAR}, for the caller to judge.
func (v Value) Decode(into any) (variables []*Error, err error) {
	c := checker{scanner: scanner{json: v.json}, lines: lineCounter{text: v.json, line: v.Line}}
	if err := c.value(reflect.TypeOf(into)); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(v.json, into); err != nil {
		return nil, &Error{Line: v.Line, Message: err.Error()}
	}
	return c.variables, nil
}

// checker walks JSON beside the type that it is to become.
type checker struct {
	scanner
	lines     lineCounter
	path      Path
	variables []*Error
}

func (c *checker) fault(format string, args ...any) *Error {
	return &Error{c.lines.at(c.pos), slices.Clone(c.path), fmt.Sprintf(format, args...)}
}

func (c *checker) value(t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	first, kind := c.peek(), t.Kind()
	switch {
	case len(c.path) > maxDepth:
		return c.fault("nested deeper than the limit of %d", maxDepth)
	case first == 'n' || kind == reflect.Interface:
		c.skip()
		return nil
	case t == reflect.TypeFor[runtime.RawExtension]() && first == '{':
		return c.fields(reflect.TypeFor[map[string]runtime.RawExtension]())
	case t == reflect.TypeFor[runtime.RawExtension]() && first == '[':
		return c.value(reflect.TypeFor[[]runtime.RawExtension]())
	case kind == reflect.Struct && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case first == '{' && (kind == reflect.Struct || kind == reflect.Map):
		return c.fields(t)
	case first == '[' && kind == reflect.Slice:
		for i := range c.members() {
			if i == maxItems {
				return c.fault("longer than the limit of %d items", maxItems)
			}
			c.path = append(c.path, "["+strconv.Itoa(i)+"]")
			if err := c.value(t.Elem()); err != nil {
				return err
			}
			c.path = c.path[:len(c.path)-1]
		}
		return nil
	}
	return c.leaf(t)
}

func (c *checker) fields(t reflect.Type) error {
	seen := map[string]bool{}
	for range c.members() {
		key := unquote(c.skip())
		c.path = append(c.path, key)
		if seen[key] {
			return c.fault("duplicate key")
		}
		seen[key] = true
		var member reflect.Type
		if t.Kind() == reflect.Map {
			member = t.Elem()
			c.noteVariable(key)
		} else if member = fieldsOf(t)[key]; member == nil {
			if len(c.path) == 1 || c.path[0] != "status" {
				return c.fault("unknown field%s", suggest(key, fieldsOf(t)))
			}
			member = reflect.TypeFor[any]()
		}
		if err := c.value(member); err != nil {
			return err
		}
		c.path = c.path[:len(c.path)-1]
	}
	return nil
}

func (c *checker) noteVariable(text string) bool {
	if !strings.Contains(text, "${") {
		return false
	}
	name := variable.FindString(text)
	if name != "" {
		c.variables = append(c.variables, c.fault("%s was not expanded", name))
	}
	return name != ""
}

func (c *checker) leaf(t reflect.Type) error {
	c.lines.at(c.pos)
	raw := c.skip()
	unexpanded := bytes.Contains(raw, []byte("${")) && c.noteVariable(string(raw))
	var err error
	switch {
	case t.Kind() == reflect.String && raw[0] == '"':
	case t == reflect.TypeFor[resource.Quantity]():
		err = checkQuantity(raw)
	case json.Unmarshal(raw, reflect.New(t).Interface()) != nil:
		err = fmt.Errorf("expected %s, found %s", describeType(t), describeValue(raw))
	}
	switch {
	case err == nil:
		return nil
	case unexpanded:
		return c.variables[len(c.variables)-1]
	}
	return c.fault("%v", err)
}

func checkQuantity(raw []byte) error {
	switch _, err := quantity.Parse(strings.TrimSpace(strings.Trim(string(raw), `"`))); {
	case err == nil, errors.Is(err, quantity.ErrNegative):
		return err
	case errors.Is(err, quantity.ErrOutOfRange):
		return fmt.Errorf("%s %w", describeValue(raw), err)
	}
	return fmt.Errorf("expected a quantity such as 500m or 2Gi, found %s", describeValue(raw))
}

func describeType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.String:
		return "text in quotes"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Float64:
		return "a number"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return fmt.Sprintf("a whole number of at most %d bits", t.Bits())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return "a value of type " + t.Name()
	}
	return "a map"
}

func describeValue(raw []byte) string {
	switch {
	case raw[0] == '{':
		return "a map"
	case raw[0] == '[':
		return "a list"
	case len(raw) > 60:
		return strings.ToValidUTF8(string(raw[:60]), "") + "..."
	}
	return string(raw)
}

var knownFields sync.Map

// fieldsOf returns a struct's fields by their JSON names.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	cached, _ := knownFields.Load(t)
	fields, ok := cached.(map[string]reflect.Type)
	if ok {
		return fields
	}
	fields = map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, fieldsOf(field.Type))
		case field.IsExported() && name != "-":
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	knownFields.Store(t, fields)
	return fields
}

// suggest names a field that differs from the key only in case or in a short stretch.
func suggest(key string, fields map[string]reflect.Type) string {
	best, least := "", 3
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		a, b := strings.ToLower(strings.TrimSpace(key)), strings.ToLower(name)
		for a != "" && b != "" && a[0] == b[0] {
			a, b = a[1:], b[1:]
		}
		for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
			a, b = a[:len(a)-1], b[:len(b)-1]
		}
		if distance := max(len(a), len(b)); distance < least {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
