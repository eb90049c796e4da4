package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
)

// isJSONStream tells JSON documents in a row from YAML in flow style, which starts with a brace too.
func isJSONStream(text []byte) bool {
	text = bytes.TrimSpace(text)
	first := json.NewDecoder(bytes.NewReader(text))
	return bytes.HasPrefix(text, []byte("{")) && (len(text) > maxYAMLBytes ||
		first.Decode(&struct{}{}) == nil && bytes.HasPrefix(bytes.TrimSpace(text[first.InputOffset():]), []byte("{")))
}

// readJSON reads one valid JSON value. list is the List that it is an item of, if any.
func (r *reader) readJSON(s section, list Value) error {
	s = s.from(len(s.text) - len(bytes.TrimLeft(s.text, " \t\r\n")))
	if len(s.text) > batchBytes && list.data == nil {
		if decoder, list, ok := openJSONList(s); ok {
			return r.readJSONValues(s, decoder, list)
		}
	}
	if len(s.text) > maxJSONBytes {
		return fmt.Errorf("line %d: a JSON document or List item is larger than the limit of %d MiB", s.line, maxJSONBytes>>20)
	}
	// JSON is YAML too, and the YAML parser knows lines. It is slower, so it runs only when a line is asked for.
	v := Value{line: s.line, node: sync.OnceValue(func() *yaml.Node {
		var document yaml.Node
		if len(s.text) > maxYAMLBytes || yaml.Unmarshal(s.text, &document) != nil {
			return &document
		}
		shiftLines(&document, s.line-1)
		return document.Content[0]
	})}
	duplicates, err := strictjson.UnmarshalStrict(s.text, &v.data)
	if err != nil {
		return v.Errorf("%v", err)
	}
	if len(duplicates) > 0 {
		return r.readYAML(s) // Decoding has dropped one of each pair, which reading it as YAML keeps for Decode to refuse.
	}
	return r.emit(v, list)
}

// openJSONList returns a decoder that stands before the first item of a List, and the List without its items.
func openJSONList(s section) (decoder *json.Decoder, list Value, ok bool) {
	var header struct{ APIVersion, Kind string }
	_ = json.Unmarshal(s.text, &header) // An array has no header.
	list.data = map[string]any{"apiVersion": header.APIVersion, "kind": header.Kind}
	decoder = json.NewDecoder(bytes.NewReader(s.text))
	token, _ := decoder.Token()
	for token != json.Delim('[') && strings.HasSuffix(header.Kind, "List") && decoder.More() {
		if key, _ := decoder.Token(); key != "items" {
			_ = decoder.Decode(&json.RawMessage{}) // The text is known to be valid.
		} else if token, _ = decoder.Token(); token != json.Delim('[') {
			break
		}
	}
	return decoder, list, token == json.Delim('[')
}

// readJSONValues reads the values that follow in a decoder of the section: documents, or the items of a List.
func (r *reader) readJSONValues(s section, decoder *json.Decoder, list Value) error {
	for rest, offset := s, 0; ; {
		var raw json.RawMessage
		if list.data != nil && !decoder.More() {
			return nil
		}
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			isSyntax, at := strictjson.SyntaxErrorOffset(err)
			if !isSyntax {
				at = int64(len(s.text))
			}
			return fmt.Errorf("line %d: not valid JSON: %w", s.from(min(int(at), len(s.text))).line, err)
		}
		start := int(decoder.InputOffset()) - len(raw)
		rest, offset = rest.from(start-offset), start
		if err := r.readJSON(section{raw, rest.line}, list); err != nil {
			return err
		}
	}
}
