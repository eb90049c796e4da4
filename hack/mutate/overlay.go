package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// switchVariable holds the name of the fault that a test binary has.
const switchVariable = "MUTATION"

// mutation is one fault, as edits to the source.
type mutation struct {
	name  string
	edits []edit
}

// edit replaces a text that must be in exactly one place in the file's functions.
type edit struct{ file, old, replacement string }

// switchedSources returns the files that have faults, by their path from the root.
func switchedSources(root string) (map[string]string, error) {
	files := map[string]string{}
	for _, m := range mutations {
		for _, e := range m.edits {
			if files[e.file] != "" {
				continue
			}
			source, err := os.ReadFile(filepath.Join(root, e.file))
			if err != nil {
				return nil, err
			}
			if files[e.file], err = withSwitches(e.file, string(source), fmt.Sprint("mutation", len(files))); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// withSwitches starts each function that has a fault with a faulty copy of its body, behind a test of a new variable.
func withSwitches(path, source, variable string) (string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
	if err != nil {
		return "", err
	}
	offset := func(position token.Pos) int { return int(position - file.FileStart) }
	found, result := map[edit]int{}, source
	for _, declaration := range slices.Backward(file.Decls) {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		start := offset(function.Body.Lbrace) + 1
		body := source[start:offset(function.Body.Rbrace)]
		if function.Type.Results == nil {
			body += "\nreturn\n"
		}
		for _, m := range mutations {
			for _, e := range m.edits {
				if e.file == path && strings.Contains(body, e.old) {
					found[e] += strings.Count(body, e.old)
					result = fmt.Sprintf("%s\nif %s == %q {%s}%s", result[:start], variable, m.name, strings.Replace(body, e.old, e.replacement, 1), result[start:])
				}
			}
		}
	}
	for _, m := range mutations {
		for _, e := range m.edits {
			if e.file == path && found[e] != 1 {
				return "", fmt.Errorf("%s: %s has %q %d times", m.name, path, e.old, found[e])
			}
		}
	}
	imports := offset(file.Name.End())
	return fmt.Sprintf("%s\nimport environment \"os\"%s\nvar %s = environment.Getenv(%q)\n", result[:imports], result[imports:], variable, switchVariable), nil
}

// writeOverlay returns the file that go's -overlay takes.
func writeOverlay(folder string) (string, error) {
	files, err := switchedSources(".")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for file, text := range files {
		replace[file] = filepath.Join(folder, strconv.Itoa(len(replace))+".go")
		if err := os.WriteFile(replace[file], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(folder, "overlay.json")
	return overlay, os.WriteFile(overlay, text, 0o600)
}
