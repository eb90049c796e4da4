package simulation

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// timeline is the objects of one kind by name, with all that they have been.
type timeline[T comparable] struct {
	resource string
	now      map[string]T
	edits    []revision[T]
}

type revision[T any] struct {
	name, author string
	version      int64
	old, next    T
}

func newTimeline[T comparable](resource string) *timeline[T] {
	return &timeline[T]{resource: resource, now: map[string]T{}}
}

func set[T comparable](objects map[string]T, name string, object T) {
	var none T
	if objects[name] = object; object == none {
		delete(objects, name)
	}
}

func (t *timeline[T]) record(change sandbox.Change, next T) (old T) {
	name := change.Object().GetName()
	old = t.now[name]
	t.edits = append(t.edits, revision[T]{name, change.Author, change.Version, old, next})
	set(t.now, name, next)
	return old
}

// back yields the present and each earlier state, down to that at a version. An object stays as it is
// from the revision that known holds for, which may be nil. The states share one map.
func (t *timeline[T]) back(version int64, known func(revision[T]) bool) iter.Seq[map[string]T] {
	return func(yield func(map[string]T) bool) {
		state, pinned := maps.Clone(t.now), map[string]bool{}
		for i := len(t.edits) - 1; yield(state) && i >= 0 && t.edits[i].version > version; i-- {
			edit := t.edits[i]
			if pinned[edit.name] = pinned[edit.name] || known != nil && known(edit); !pinned[edit.name] {
				set(state, edit.name, edit.old)
			}
		}
	}
}

// some reports whether a condition holds for any of the states.
func some[T any](states iter.Seq[T], holds func(T) bool) bool {
	for state := range states {
		if holds(state) {
			return true
		}
	}
	return false
}

func count[T any](objects map[string]T, holds func(T) bool) (n int) {
	for _, object := range objects {
		if holds(object) {
			n++
		}
	}
	return n
}

// eventLog keeps the latest changes and log lines. It is a log's io.Writer.
type eventLog struct {
	mutex  sync.Mutex
	began  time.Time
	closed bool
	events []event
}

type event struct {
	at     time.Duration
	text   string
	change sandbox.Change
}

func (l *eventLog) append(e event) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if e.at = time.Since(l.began); !l.closed {
		l.events = append(l.events, e)
	}
}

func (l *eventLog) add(text string) { l.append(event{text: text}) }

func (l *eventLog) Write(line []byte) (int, error) {
	l.add(strings.TrimSpace(string(line)))
	return len(line), nil
}

// close keeps what led up to a violation from being pushed out.
func (l *eventLog) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closed = true
}

// last renders the latest events.
func (l *eventLog) last(n int) string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var text strings.Builder
	for _, e := range l.events[max(0, len(l.events)-n):] {
		if e.text == "" {
			e.text = fmt.Sprintf("%s: %s %s %s", e.change.Author, e.change.Resource.Kind, e.change.Object().GetName(), describe(e.change.New))
		}
		fmt.Fprintf(&text, "%9.3f %s\n", e.at.Seconds(), e.text)
	}
	return text.String()
}

func describe(object sandbox.Object) string {
	if object == nil {
		return "is gone"
	}
	var words []string
	if object.GetDeletionTimestamp() != nil {
		words = append(words, "deleting")
	}
	switch o := object.(type) {
	case *corev1.Pod:
		return strings.Join(append(words, string(o.Status.Phase), o.Spec.NodeName), " ")
	case *corev1.Node:
		words = append(words, o.Labels[corev1.LabelInstanceTypeStable], o.Labels[corev1.LabelTopologyZone], fmt.Sprint("ready=", isReady(o)))
		for _, taint := range o.Spec.Taints {
			words = append(words, "taint:"+lastSegment(taint.Key))
		}
	case *v1.NodeClaim:
		words = append(words, lastSegment(o.Status.ProviderID))
		for _, condition := range o.Status.Conditions {
			if o.Is(condition.Type) {
				words = append(words, condition.Type)
			}
		}
	}
	for _, key := range sortedKeys(object.GetAnnotations()) {
		switch key {
		case api.AnnotationOrder, api.AnnotationPrice, api.AnnotationPurpose, api.AnnotationTemplateHash:
		case api.AnnotationSlots:
			words = append(words, fmt.Sprint("@slots:", slotsOf(object)))
		default:
			words = append(words, "@"+lastSegment(key))
		}
	}
	return strings.Join(words, " ")
}

func lastSegment(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }
