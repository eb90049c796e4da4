package fakeec2

import (
	"encoding/json"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
)

// Routes describes the control routes.
const Routes = `GET  /fake/machines     the machines that are not terminated
GET  /fake/calls        requests by action
PUT  /fake/faults       [{"action": "CreateFleet", "times": 1, "code": "", "status": 0, "loseReply": true}]
PUT  /fake/shortages    [{"kind": "OutOfStock", "instanceType": "", "zone": "", "capacityType": "spot", "limit": 0}]
POST /fake/interrupt    {"id": "i-...", "kind": "SpotInterruption", "warning": "2m"}
POST /fake/messages     "any text for the interruption queue"
`

type interruption struct {
	ID      string
	Kind    cloud.NoticeKind
	Warning metav1.Duration
}

func (s *Server) controlRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("GET /fake/machines", showing(s.Machines))
	routes.Handle("GET /fake/calls", showing(s.Calls))
	routes.Handle("PUT /fake/faults", taking(func(faults []Fault) error { s.SetFaults(faults...); return nil }))
	routes.Handle("PUT /fake/shortages", taking(func(shortages []sim.Shortage) error { s.Fleet.SetShortages(shortages...); return nil }))
	routes.Handle("POST /fake/interrupt", taking(func(i interruption) error { return s.Interrupt(i.ID, i.Kind, i.Warning.Duration) }))
	routes.Handle("POST /fake/messages", taking(func(body string) error { s.Send(body); return nil }))
	return routes
}

func showing[T any](get func() T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, encode(get())+"\n") // A caller that has left needs no reply.
	}
}

func taking[T any](apply func(T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		if err == nil {
			err = apply(body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}
