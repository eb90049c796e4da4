// Package manifest reads Kubernetes manifests, and applies them to a copy of a cluster.
package manifest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/document"
)

// maxPods bounds the pods of one plan, at twice what Kubernetes supports. maxObjects bounds the objects that are kept.
const (
	maxPods    = 300_000
	maxObjects = 500_000
)

// Input is the objects of all files, decoded and checked.
type Input struct {
	// Warnings are about what was read otherwise than its author may expect.
	Warnings []string
	entries  []entry
	index    map[identity]int
}

type identity struct{ kind, namespace, name string }

func (id identity) String() string {
	if id.namespace == "" {
		return id.kind + " " + id.name
	}
	return id.kind + " " + id.namespace + "/" + id.name
}

// entry is one object and where it came from.
type entry struct {
	identity
	object metav1.Object
	file   string
	line   int
	// hasStatus tells a status that is all zeros from none.
	hasStatus bool
}

func (e entry) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %s: %s", e.file, e.line, e.identity, fmt.Sprintf(format, args...))
}

func (in *Input) warn(err error) { in.Warnings = append(in.Warnings, err.Error()) }

// Read reads files, the manifests in directories, and standard input for "-". Any error is the
// input's fault, and names the file.
func Read(paths []string, stdin io.Reader) (*Input, error) {
	in := &Input{index: map[identity]int{}}
	for _, path := range paths {
		var err error
		if path == "-" {
			err = in.readFile("standard input", false, func(string) ([]byte, error) { return document.Read(stdin) })
		} else if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
			err = in.readDirectory(path)
		} else {
			err = in.readFile(path, false, document.ReadFile)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(in.entries) == 0 {
		return nil, fmt.Errorf("%s: no pool, workload or node was found", strings.Join(paths, ", "))
	}
	return in, in.checkPodCount()
}

func (in *Input) readDirectory(path string) error {
	files, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, document.WithoutPath(err))
	}
	for _, file := range files {
		name := filepath.Join(path, file.Name())
		switch {
		case strings.HasPrefix(file.Name(), "."):
		case file.IsDir():
			in.warn(fmt.Errorf("%s: a directory within a directory is not read; give it its own -f", name))
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			if err := in.readFile(name, true, document.ReadFile); err != nil {
				return err
			}
		}
	}
	return nil
}

// readFile skips, in a directory, a file that is no manifest at all, such as a catalog.
func (in *Input) readFile(name string, inDirectory bool, read func(string) ([]byte, error)) error {
	data, err := read(name)
	var stray error // The first document that is no object is a fault only if the file has others that are.
	isManifest := !inDirectory
	if err == nil {
		err = document.Each(data, func(value document.Value) error {
			if isManifest = isManifest || value.Field("kind").Exists() || value.Field("apiVersion").Exists(); !isManifest {
				stray = cmp.Or(stray, value.Errorf("expected an object with apiVersion and kind"))
				return nil
			}
			return cmp.Or(stray, in.add(name, value))
		})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if stray != nil {
		in.warn(fmt.Errorf("%s: skipped, since it has no apiVersion or kind", name))
	}
	return nil
}
