// Package document reads YAML and JSON as people save them, strictly and within limits. Its errors
// are one line long and name the line and the field.
package document

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxBytes is the size of the largest file.
	maxBytes = 128 << 20
	// maxDepth is how deeply maps and lists may nest.
	maxDepth = 100
	// maxItems is the length of the longest list within an object.
	maxItems = 50_000
)

// Value is a document, or a part of one, as valid JSON that keeps the line breaks of its source.
type Value struct {
	json []byte
	// Line is where the value starts in its file.
	Line int
}

// ReadFile is Read on a file. Its errors leave the file's name to the caller.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, WithoutPath(err)
	}
	defer file.Close()
	data, err := Read(file)
	return data, WithoutPath(err)
}

// WithoutPath strips the operation and the path from a file system's error.
func WithoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Read reads up to maxBytes, and fails if there is more.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxBytes>>20)
	}
	return data, err
}

// Split returns the documents of a file that are not empty.
func Split(data []byte) ([]Value, error) {
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return splitYAML(text)
	}
	values, jsonErr := splitJSON(text)
	if jsonErr == nil {
		return values, nil
	}
	// YAML's flow style starts with a brace too.
	if values, err := splitYAML(text); err == nil {
		return values, nil
	}
	return nil, jsonErr
}

func splitJSON(text []byte) ([]Value, error) {
	var values []Value
	lines := lineCounter{text: text, line: 1}
	if json.Valid(text) {
		// One document needs no copy, which counts when it is large.
		start := bytes.IndexByte(text, '{')
		return []Value{{text[start:], lines.at(start)}}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			offset := len(text)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				offset = min(offset, int(syntax.Offset))
			}
			return nil, fmt.Errorf("line %d: not valid JSON: %w", lines.at(offset), err)
		}
		values = append(values, Value{raw, lines.at(int(decoder.InputOffset()) - len(raw))})
	}
}

// toUTF8 undoes what editors and shells do to a file: byte order marks, UTF-16 and line endings.
func toUTF8(data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return nil, errors.New("UTF-16 text ends in the middle of a character")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	for _, change := range [][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\n\ufeff", "\n"}} {
		if bytes.Contains(data, []byte(change[0])) {
			data = bytes.ReplaceAll(data, []byte(change[0]), []byte(change[1]))
		}
	}
	data = bytes.TrimLeft(data, "\ufeff")
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d: not UTF-8 or UTF-16 text; save the file as UTF-8", number)
		}
	}
	return data, nil
}

func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// lineCounter turns rising offsets into line numbers.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	if offset > c.offset {
		c.line += bytes.Count(c.text[c.offset:offset], []byte("\n"))
		c.offset = offset
	}
	return c.line
}
