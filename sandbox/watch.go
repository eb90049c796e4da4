package sandbox

import (
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"joiner.dev/joiner/sandbox/store"
)

type event struct {
	kind   watch.EventType
	object runtime.Object
	// at is zero for an event that no lag holds back.
	at      time.Time
	version int64
}

// watchStream is the body of a watch's reply. Its reader does the encoding, so it needs no goroutine.
type watchStream struct {
	selection
	client    *Client
	mediaType string
	ctx       context.Context
	cancel    context.CancelFunc
	woken     chan struct{}
	// pending is guarded by the store's lock.
	pending []event
	unread  []byte
}

func (x *exchange) watch() *http.Response {
	selected, err := x.selection()
	if err != nil {
		return x.failure(err)
	}
	query := x.http.URL.Query()
	timeout := time.Duration(math.MaxInt32) * time.Second
	if seconds, err := strconv.ParseInt(query.Get("timeoutSeconds"), 10, 32); err == nil && seconds > 0 {
		timeout = time.Duration(seconds) * time.Second
	}
	w := &watchStream{selection: selected, client: x.client, mediaType: x.mediaType(), woken: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithTimeout(x.http.Context(), timeout)
	since, _ := strconv.ParseInt(query.Get("resourceVersion"), 10, 64) // None means from the current state.
	x.client.cluster.read(func(s *store.Store) {
		w.begin(s, since, query.Get("sendInitialEvents") == "true")
		x.client.cluster.watches[w] = true
	})
	x.client.deliver(x.Resource, since)
	return x.respond(http.StatusOK, w.mediaType, w)
}

func (w *watchStream) begin(s *store.Store, since int64, streamedList bool) {
	if since == 0 || streamedList {
		for _, object := range w.objects(s) {
			w.pending = append(w.pending, event{kind: watch.Added, object: object})
		}
		if streamedList {
			bookmark := w.resource.New()
			bookmark.SetResourceVersion(strconv.FormatInt(s.Version(), 10))
			bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
			w.pending = append(w.pending, event{kind: watch.Bookmark, object: bookmark})
		}
		return
	}
	missed, complete := s.Since(w.resource, since)
	if !complete {
		w.pending = []event{{kind: watch.Error, object: statusOf(apierrors.NewResourceExpired("too old resource version"))}}
		return
	}
	for _, change := range missed {
		w.offer(change)
	}
}

// offer queues a change as this watch sees it: an object that leaves the selection is deleted.
func (w *watchStream) offer(change store.Change) {
	if change.Resource != w.resource {
		return
	}
	e := event{kind: watch.Modified, object: change.New, at: change.Time, version: change.Version}
	switch before, after := w.holds(change.Old), w.holds(change.New); {
	case !before && !after:
		return
	case !before:
		e.kind = watch.Added
	case !after:
		last := store.Copy(change.Old)
		last.SetResourceVersion(strconv.FormatInt(change.Version, 10))
		e.kind, e.object = watch.Deleted, last
	}
	w.pending = append(w.pending, e)
	w.wake()
}

func (w *watchStream) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// end is called with the store's lock held.
func (w *watchStream) end() {
	delete(w.client.cluster.watches, w)
	w.cancel()
}

func (w *watchStream) Close() error {
	w.client.cluster.locked(w.end)
	return nil
}

func (w *watchStream) Read(p []byte) (int, error) {
	if len(w.unread) == 0 {
		e, ok := w.next()
		if !ok {
			return 0, io.EOF
		}
		w.client.deliver(w.resource.Resource, e.version)
		w.unread = frame(w.mediaType, e.kind, e.object)
		if e.kind == watch.Error {
			w.cancel()
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// next waits until an event is due, or the watch ends.
func (w *watchStream) next() (e event, ok bool) {
	for w.ctx.Err() == nil {
		lag := w.client.lag(w.resource.Resource)
		var due <-chan time.Time
		w.client.cluster.locked(func() {
			if len(w.pending) == 0 {
				return
			}
			if wait := time.Until(w.pending[0].at.Add(lag)); wait > 0 {
				due = time.After(wait)
				return
			}
			e, ok = w.pending[0], true
			w.pending[0], w.pending = event{}, w.pending[1:]
		})
		if ok {
			return e, true
		}
		select {
		case <-w.ctx.Done():
		case <-w.woken:
		case <-due:
		}
	}
	return event{}, false
}
