package scale

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

// collection is a resource whose objects are made as they are asked for.
type collection struct {
	list   schema.GroupVersionKind
	size   int
	object func(i int) runtime.Object
}

func collectionOf[T runtime.Object](group schema.GroupVersion, kind string, size int, object func(int) T) collection {
	return collection{group.WithKind(kind + "List"), size, func(i int) runtime.Object { return object(i) }}
}

// apiServer serves the large collections as streams or in pages, with watches that then stay silent, and leaves the rest to a sandbox.
type apiServer struct {
	collections map[string]collection
	rest        http.RoundTripper
	version     atomic.Int64

	mutex sync.Mutex
	// writes counts by method and path.
	writes map[string]int
}

// takeWrites returns the writes since the last call.
func (s *apiServer) takeWrites() map[string]int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	writes := maps.Clone(s.writes)
	clear(s.writes)
	return writes
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		s.mutex.Lock()
		s.writes[r.Method+" "+r.URL.Path]++
		s.mutex.Unlock()
	}
	switch c, generated := s.collections[path.Base(r.URL.Path)]; {
	case r.Method == http.MethodPatch && s.collections[path.Base(path.Dir(r.URL.Path))].size > 0:
		if err := s.patch(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	case !generated || r.Method != http.MethodGet:
		s.forward(w, r)
	case r.URL.Query().Get("watch") == "true":
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		if r.URL.Query().Get("sendInitialEvents") == "true" {
			if os.Getenv("SCALE_PAGED") != "" {
				http.Error(w, "this server cannot stream a list", http.StatusBadRequest)
				return
			}
			c.stream(w)
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	default:
		if err := c.writePage(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// patch answers a merge patch, such as steering's, with the changed object. Its watch stays silent.
func (s *apiServer) patch(w http.ResponseWriter, r *http.Request) error {
	c := s.collections[path.Base(path.Dir(r.URL.Path))]
	object := c.object(indexOf(path.Base(r.URL.Path)))
	object.GetObjectKind().SetGroupVersionKind(c.kind())
	original, err := json.Marshal(object)
	if err != nil {
		return err
	}
	patch, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	for _, change := range [][]byte{patch, fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"}}`, s.version.Add(1)+1)} {
		if original, err = jsonpatch.MergePatch(original, change); err != nil {
			return err
		}
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_, err = w.Write(original)
	return err
}

// indexOf reads an object's index from the number that ends its name, or from a node's address.
func indexOf(name string) int {
	var high, low int
	if _, err := fmt.Sscanf(name, "ip-10-0-%d-%d.", &high, &low); err == nil {
		return high*250 + low
	}
	index, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return index
}

func (c collection) kind() schema.GroupVersionKind {
	return c.list.GroupVersion().WithKind(strings.TrimSuffix(c.list.Kind, "List"))
}

// stream sends every object as an event, and then the bookmark that ends the list.
func (c collection) stream(w http.ResponseWriter) {
	kind := c.kind()
	builtIn := scheme.Scheme.Recognizes(kind)
	if builtIn {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	}
	send := func(eventType watch.EventType, object runtime.Object) {
		object.GetObjectKind().SetGroupVersionKind(kind)
		// An error means that the client has gone.
		if !builtIn {
			_ = json.NewEncoder(w).Encode(metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Object: object}})
			return
		}
		raw, _ := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
		event, _ := (&metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: raw}}).Marshal()
		_, _ = protobuf.LengthDelimitedFramer.NewFrameWriter(w).Write(event)
	}
	for i := range c.size {
		send(watch.Added, c.object(i))
	}
	bookmark := c.object(0)
	bookmark.(metav1.Object).SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	send(watch.Bookmark, bookmark)
}

func (c collection) writePage(w http.ResponseWriter, r *http.Request) error {
	from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	to, position := c.size, metav1.ListMeta{ResourceVersion: "1"}
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 && from+limit < to {
		to = from + limit
		position.Continue = strconv.Itoa(to)
	}
	var items []runtime.Object
	for i := from; i < to; i++ {
		items = append(items, c.object(i))
	}
	if !scheme.Scheme.Recognizes(c.list) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		return json.NewEncoder(w).Encode(map[string]any{"apiVersion": c.list.GroupVersion().String(), "kind": c.list.Kind, "metadata": position, "items": items})
	}
	list, err := scheme.Scheme.New(c.list)
	if err != nil {
		return err
	}
	list.GetObjectKind().SetGroupVersionKind(c.list)
	list.(metav1.ListInterface).SetResourceVersion(position.ResourceVersion)
	list.(metav1.ListInterface).SetContinue(position.Continue)
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	return protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(list, w)
}

func (s *apiServer) forward(w http.ResponseWriter, r *http.Request) {
	response, err := s.rest.RoundTrip(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_ = http.NewResponseController(w).Flush()
	_, _ = io.Copy(flusher{w}, response.Body) // The client has gone.
}

type flusher struct{ http.ResponseWriter }

func (f flusher) Write(data []byte) (int, error) {
	defer http.NewResponseController(f.ResponseWriter).Flush()
	return f.ResponseWriter.Write(data)
}
