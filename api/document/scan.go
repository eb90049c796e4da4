package document

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"
	"slices"
)

// scanner moves through JSON that is known to be valid.
type scanner struct {
	json []byte
	pos  int
}

// peek skips to the next token and returns its first byte.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.json); s.pos++ {
		switch b := s.json[s.pos]; b {
		case ' ', '\t', '\n', '\r', ',', ':':
		default:
			return b
		}
	}
	return 0
}

// skip passes over the next value and returns it.
func (s *scanner) skip() []byte {
	s.peek()
	start := s.pos
	for depth := 0; ; {
		switch s.peek() {
		case '{', '[':
			depth++
			s.pos++
		case '}', ']':
			depth--
			s.pos++
		case '"':
			for s.pos++; s.json[s.pos] != '"'; s.pos++ {
				if s.json[s.pos] == '\\' {
					s.pos++
				}
			}
			s.pos++
		default:
			length := bytes.IndexAny(s.json[s.pos:], " \t\r\n,]}")
			if length < 0 {
				length = len(s.json) - s.pos
			}
			s.pos += length
		}
		if depth == 0 {
			return s.json[start:s.pos]
		}
	}
}

// members enters a map or list, and stops before each member. The caller must pass over it.
func (s *scanner) members() iter.Seq[int] {
	return func(yield func(int) bool) {
		s.pos++
		for i := 0; s.peek() != '}' && s.peek() != ']'; i++ {
			if !yield(i) {
				return
			}
		}
		s.pos++
	}
}

// unquote returns the text of a JSON string, and any other value as it is written.
func unquote(raw []byte) string {
	if len(raw) < 2 || raw[0] != '"' {
		return string(raw)
	}
	var text string
	if bytes.IndexByte(raw, '\\') < 0 || json.Unmarshal(raw, &text) != nil {
		return string(raw[1 : len(raw)-1])
	}
	return text
}

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return bytes.HasPrefix(v.json, []byte("{")) }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return bytes.HasPrefix(v.json, []byte("[")) }

// Text returns a string's text, and "" for any other value.
func (v Value) Text() string {
	if !bytes.HasPrefix(v.json, []byte(`"`)) {
		return ""
	}
	return unquote(v.json)
}

// Field returns a map's value for a key, or the zero Value.
func (v Value) Field(name string) Value {
	if !v.IsMap() {
		return Value{}
	}
	s := scanner{json: v.json}
	for range s.members() {
		key, value := s.skip(), s.skip()
		if unquote(key) == name {
			return Value{value, v.lineAt(s.pos - len(value))}
		}
	}
	return Value{}
}

// All yields the members of a list that are not null.
func (v Value) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsList() {
			return
		}
		s, lines := scanner{json: v.json}, lineCounter{text: v.json, line: v.Line}
		for range s.members() {
			if item := s.skip(); string(item) != "null" && !yield(Value{item, lines.at(s.pos - len(item))}) {
				return
			}
		}
	}
}

// Items collects All.
func (v Value) Items() []Value { return slices.Collect(v.All()) }

// ListItems returns the items of a Kubernetes List, after checking the fields around them.
func (v Value) ListItems() (Value, error) {
	var list struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   any    `json:"metadata"`
		Items      any    `json:"items"`
	}
	c := checker{scanner: scanner{json: v.json}, lines: lineCounter{text: v.json, line: v.Line}}
	if err := c.value(reflect.TypeOf(list)); err != nil {
		return Value{}, err
	}
	items := v.Field("items")
	if items.json != nil && string(items.json) != "null" && !items.IsList() {
		return Value{}, &Error{items.Line, Path{"items"}, "expected a list, found " + describeValue(items.json)}
	}
	return items, nil
}

func (v Value) lineAt(offset int) int { return v.Line + bytes.Count(v.json[:offset], []byte("\n")) }
