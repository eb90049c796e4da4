// Package manifest reads Kubernetes manifests, and applies them to a copy of a cluster.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/document"
	"joiner.dev/joiner/scheduler"
)

// maxPods bounds the pods of one plan, at twice what Kubernetes supports. maxObjects bounds the objects that are kept.
const (
	maxPods    = 300_000
	maxObjects = 500_000
)

const stdinFile = "standard input"

// Options are kubectl's ways of reading files.
type Options struct {
	// Namespace is that of objects that name none; "default" if empty. OnlyNamespace refuses objects that name another.
	Namespace     string
	OnlyNamespace bool
	// Recursive reads the directories within a directory too.
	Recursive bool
}

// Manifests is the objects of all files, decoded and checked.
type Manifests struct {
	// Warnings are about what was read otherwise than its author may expect.
	Warnings []string
	options  Options
	parser   *scheduler.Parser
	objects  []fileObject
	index    map[objectKey]int
	// replaced has the first object of each name that a later one has replaced.
	replaced map[objectKey]fileObject
	// templatesBefore has the pod templates that the input's workloads have in the cluster.
	templatesBefore map[objectKey]*corev1.PodTemplateSpec
	// autoscalers are keyed by their targets. indirectOwners has, keyed without a kind, the workloads that may own pods through others.
	autoscalers    map[objectKey]*autoscaler
	indirectOwners map[objectKey]objectKey
}

type objectKey struct{ kind, namespace, name string }

func (id objectKey) String() string {
	if id.namespace == "" {
		return id.kind + " " + id.name
	}
	return id.kind + " " + id.namespace + "/" + id.name
}

// fileObject is one object and where it came from.
type fileObject struct {
	objectKey
	object   metav1.Object
	typeMeta metav1.TypeMeta
	file     string
	line     int
	// hasStatus tells a status that is all zeros from none.
	hasStatus bool
}

// isDumped reports whether the object is in a file that was saved from a cluster.
func (obj fileObject) isDumped() bool { return obj.object.GetUID() != "" && obj.file != clusterFile }

func (obj fileObject) errorf(format string, args ...any) error {
	if obj.file == clusterFile {
		return fmt.Errorf("%s: %s: %s", obj.file, obj.objectKey, fmt.Sprintf(format, args...))
	}
	return fmt.Errorf("%s: line %d: %s: %s", obj.file, obj.line, obj.objectKey, fmt.Sprintf(format, args...))
}

func (m *Manifests) warn(err error) { m.Warnings = append(m.Warnings, err.Error()) }

func newManifests(parser *scheduler.Parser, options Options) *Manifests {
	return &Manifests{
		options: options, parser: parser, index: map[objectKey]int{}, replaced: map[objectKey]fileObject{}, templatesBefore: map[objectKey]*corev1.PodTemplateSpec{},
	}
}

// Read reads files, the manifests in directories, and standard input for "-". Any error is the
// input's fault, and names the file. parser is that of the cluster which they are to be applied to.
func Read(paths []string, stdin io.Reader, parser *scheduler.Parser, options Options) (*Manifests, error) {
	m := newManifests(parser, options)
	for _, path := range paths {
		var err error
		if path == "-" {
			err = m.readFile(stdinFile, false, func(string) ([]byte, error) { return document.Read(stdin) })
		} else if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
			err = m.readDirectory(path)
		} else {
			err = m.readFile(path, false, document.ReadFile)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(m.objects) == 0 {
		nothing := strings.Join(paths, ", ") + ": no pool, workload or node was found"
		return nil, errors.New(strings.Join(append([]string{nothing}, m.Warnings[:min(1, len(m.Warnings))]...), "; "))
	}
	return m, m.resolveReferences()
}

func (m *Manifests) readDirectory(path string) error {
	files, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, document.WithoutPath(err))
	}
	// A kustomization's patches are no valid manifests, so it is looked for first.
	if i := slices.IndexFunc(files, func(file os.DirEntry) bool { return isKustomization(file.Name()) }); i >= 0 {
		return fmt.Errorf("%s: %w", path, kustomizationError(filepath.Join(path, files[i].Name())))
	}
	for _, file := range files {
		name := filepath.Join(path, file.Name())
		switch {
		case strings.HasPrefix(file.Name(), "."):
		case file.IsDir() && m.options.Recursive:
			err = m.readDirectory(name)
		case file.IsDir():
			m.warn(fmt.Errorf("%s: a directory within a directory is read only with -R", name))
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			err = m.readFile(name, true, document.ReadFile)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isKustomization(file string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, filepath.Base(file))
}

func kustomizationError(file string) error {
	directory := filepath.Dir(file)
	if file == stdinFile {
		directory = "DIRECTORY"
	}
	return fmt.Errorf("a kustomization must be built first, or its edits would be missed: kubectl kustomize %s | joiner plan -f -", directory)
}

// readFile skips, in a directory, a file that is no manifest at all, such as a catalog.
func (m *Manifests) readFile(name string, inDirectory bool, read func(string) ([]byte, error)) error {
	data, err := read(name)
	if err == nil && isKustomization(name) {
		err = kustomizationError(name)
	}
	var stray error // The first document that is no object is a fault only if the file has others that are.
	isManifest := !inDirectory
	if err == nil {
		err = document.Each(data, func(value document.Value) error {
			if isManifest = isManifest || value.Field("kind").Exists() || value.Field("apiVersion").Exists(); !isManifest {
				stray = cmp.Or(stray, value.Errorf("expected an object with apiVersion and kind"))
				return nil
			}
			return cmp.Or(stray, m.add(name, value))
		})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if stray != nil {
		m.warn(fmt.Errorf("%s: skipped, since it has no apiVersion or kind", name))
	}
	return nil
}
