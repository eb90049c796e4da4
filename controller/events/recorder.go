// Package events tells users what Joiner did and why: in Kubernetes events, the log and a short history.
package events

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

const (
	// repeatAfter is how long the same words about the same object are held back. Events last an hour.
	repeatAfter = 30 * time.Minute
	remembered  = 20_000
	// correlated is how many events client-go remembers. It need not be many, as repeats are held back here.
	correlated  = 256
	longestText = 1000
)

// Subject is what an event is about.
type Subject = corev1.ObjectReference

// Pod returns a pod as a subject.
func Pod(pod *scheduler.Pod) Subject {
	return Subject{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Node returns a node as a subject: its Node, or its claim if it has none.
func Node(node scheduler.NodeInput) Subject {
	if node.Node == nil {
		return Custom(api.KindNodeClaim, node.Claim)
	}
	return Subject{APIVersion: "v1", Kind: "Node", Name: node.Node.Name, UID: node.Node.UID}
}

// Pool returns a pool as a subject.
func Pool(pool *api.Pool) Subject {
	return Custom(pool.Kind, &metav1.ObjectMeta{Name: pool.Name, UID: pool.UID})
}

// Custom returns an object of one of Joiner's kinds as a subject.
func Custom(kind string, object metav1.Object) Subject {
	return Subject{APIVersion: api.Resources[kind].GroupVersion().String(), Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// Recorder never blocks. Events that the API server cannot take fast enough are dropped.
type Recorder struct {
	// Changed is called when the history has grown. It must not block.
	Changed func()

	clock clock.Clock
	log   *slog.Logger

	mutex   sync.Mutex
	sink    record.EventRecorder
	history api.History
	// said is when words were said since turned, and saidBefore is the same for the time before.
	said, saidBefore map[words]time.Time
	turned           time.Time
}

// New returns a recorder that only logs until it is connected.
func New(clock clock.Clock, log *slog.Logger) *Recorder {
	return &Recorder{Changed: func() {}, clock: clock, log: log, said: map[words]time.Time{}}
}

// Connect sends events to a cluster until ctx ends.
func (r *Recorder) Connect(ctx context.Context, client typedcorev1.EventsGetter) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{LRUCacheSize: correlated}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Events("")})
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.sink = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "joiner"})
}

// Decide records something that Joiner does.
func (r *Recorder) Decide(subject Subject, reason, message string) {
	r.record(slog.LevelInfo, subject, reason, message)
}

// Warn records something that stands in the way.
func (r *Recorder) Warn(subject Subject, reason, message string) {
	r.record(slog.LevelWarn, subject, reason, message)
}

// Mention sends an event about one of very many objects, and keeps it out of the history. It reports whether the words were new.
func (r *Recorder) Mention(subject Subject, eventType, reason, message string) bool {
	isNews := r.isNews(subject, reason, message)
	if isNews {
		r.log.Debug(message, "reason", reason, "object", describe(subject))
		r.send(subject, eventType, reason, message)
	}
	return isNews
}

// Evicted tells a pod and the log why it was evicted. The history leaves it out, as pods are many.
func (r *Recorder) Evicted(pod *scheduler.Pod, why string) {
	r.log.Info("Evicted: "+why, "reason", "Evicted", "object", describe(Pod(pod)))
	r.Mention(Pod(pod), corev1.EventTypeNormal, "Evicted", "Evicted: "+why)
}

func (r *Recorder) record(level slog.Level, subject Subject, reason, message string) {
	if !r.isNews(subject, reason, message) {
		return
	}
	r.log.Log(context.Background(), level, message, "reason", reason, "object", describe(subject))
	entry := api.HistoryEntry{Time: r.clock.Now(), Warning: level == slog.LevelWarn, Subject: describe(subject), Reason: reason, Message: message}
	r.mutex.Lock()
	r.remember(entry)
	r.mutex.Unlock()
	if entry.Warning {
		r.send(subject, corev1.EventTypeWarning, reason, message)
	} else {
		r.send(subject, corev1.EventTypeNormal, reason, message)
	}
}

type words struct {
	subject         Subject
	reason, message string
}

func (r *Recorder) isNews(subject Subject, reason, message string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key, now := words{subject, reason, message}, r.clock.Now()
	if now.Sub(r.said[key]) < repeatAfter || now.Sub(r.saidBefore[key]) < repeatAfter {
		return false
	}
	if now.Sub(r.turned) >= repeatAfter || len(r.said) >= remembered {
		r.said, r.saidBefore, r.turned = map[words]time.Time{}, r.said, now
	}
	r.said[key] = now
	return true
}

func (r *Recorder) send(subject Subject, eventType, reason, message string) {
	r.mutex.Lock()
	sink := r.sink
	r.mutex.Unlock()
	if sink == nil {
		return
	}
	sink.Event(&subject, eventType, reason, cut(message, longestText))
}

func describe(subject Subject) string {
	if subject.Namespace != "" {
		return subject.Kind + "/" + subject.Namespace + "/" + subject.Name
	}
	return subject.Kind + "/" + subject.Name
}

func cut(text string, longest int) string {
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return text
}
