// Package document reads YAML and JSON strictly and within limits. Libraries do the parsing and the
// decoding. This package adds the limits, and errors of one line that name the line and the field.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maxFileBytes = 128 << 20
	// These bound one document or List item, because its parsed form is up to a hundred times as large.
	maxYAMLBytes, maxJSONBytes = 4 << 20, 16 << 20
	// maxAliasBytes is how much text the aliases of one file may add.
	maxAliasBytes = 16 << 20
	maxDepth      = 100
	// maxItems bounds a list within an object. maxKeys bounds a map in YAML, whose decoder compares each key with every other.
	maxItems, maxKeys = 50_000, 5_000
)

// ReadFile is Read on a file. Its errors leave the file's name to the caller.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, WithoutPath(err)
	}
	defer file.Close()
	return Read(file)
}

// WithoutPath strips the operation and the path from a file system's error.
func WithoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Read reads a whole file, and fails if it is larger than the limit.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxFileBytes>>20)
	}
	return data, WithoutPath(err)
}

// Each visits the documents of a file that are not empty, and in place of a List its items. It parses
// them one at a time, so that a large file is never in memory in its parsed form.
func Each(data []byte, visit func(Value) error) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	if mark := []byte("\n\ufeff"); bytes.Contains(text, mark) {
		text = bytes.ReplaceAll(text, mark, mark[:1]) // Files that were joined by cat keep their marks.
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d: not UTF-8 text; save the file as UTF-8", number)
		}
	}
	switch file, r := (section{text, 1}), (&reader{visit: visit, anchorBytes: map[*yaml.Node]int{}}); {
	case json.Valid(text):
		return r.readJSON(file, Value{})
	case isJSONStream(text):
		return r.readJSONValues(file, json.NewDecoder(bytes.NewReader(text)), Value{})
	default:
		return r.readYAML(file)
	}
}

// section is a part of a file, and the line on which it starts.
type section struct {
	text []byte
	line int
}

// from drops the text before an offset.
func (s section) from(offset int) section {
	return section{s.text[offset:], s.line + bytes.Count(s.text[:offset], []byte("\n"))}
}

// reader reads one file.
type reader struct {
	visit func(Value) error
	// anchorBytes is the size of each anchored YAML node, and aliasBytes what aliases have added so far.
	anchorBytes map[*yaml.Node]int
	aliasBytes  int
}

// emit visits a document, or the items of a List. An item of a typed list, such as a PodList, may leave its type out.
func (r *reader) emit(v, list Value) error {
	if fields, ok := v.data.(map[string]any); ok && fields["kind"] == nil && list.itemKind() != "" {
		fields["apiVersion"], fields["kind"] = list.Field("apiVersion").data, list.itemKind()
	}
	items := v
	switch {
	case v.data == nil:
		return nil
	case depth(v.data) > maxDepth:
		return v.Errorf("nested deeper than the limit of %d", maxDepth)
	case v.Field("kind").Text() == "List":
		if err := v.unmarshalOrBlame(&metav1.List{}); err != nil {
			return err
		}
		fallthrough
	case v.itemKind() != "" && v.Field("items").IsList():
		items = v.Field("items")
	case !v.IsList():
		return r.visit(v)
	}
	for item := range items.Members() {
		node, line := item.locate()
		if err := r.emit(Value{data: item.data, line: line, node: func() *yaml.Node { return node }}, v); err != nil {
			return err
		}
	}
	return nil
}

func depth(data any) (levels int) {
	fields, _ := data.(map[string]any)
	for _, field := range fields {
		levels = max(levels, 1+depth(field))
	}
	items, _ := data.([]any)
	for _, item := range items {
		levels = max(levels, 1+depth(item))
	}
	return levels
}

// itemKind is "Pod" for a PodList, and "" for a plain List or what is none.
func (v Value) itemKind() string {
	if kind, isList := strings.CutSuffix(v.Field("kind").Text(), "List"); isList {
		return kind
	}
	return ""
}
