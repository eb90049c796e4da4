package fakeec2

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Trouble is a failed status check, a scheduled event, or both.
type Trouble struct {
	// Check is instance or system.
	Check string
	// Event is a code such as instance-retirement.
	Event, Description string
	// At is when the check began to fail, or the event begins.
	At time.Time
}

// ZonalShift moves the cluster's traffic away from a zone.
type ZonalShift struct {
	ZoneID     string
	Expires    time.Time
	NotApplied bool
}

func (s *Server) describeInstanceStatus(f *Form) (markup, *apiError) {
	var rows []row
	for _, m := range s.machines {
		trouble := s.account.Troubles[m.ID]
		fields := map[string]string{"instance-status.status": "ok", "system-status.status": "ok", "event.code": trouble.Event}
		rendered := leaf("instanceId", m.ID) + leaf("availabilityZone", m.Zone)
		if trouble.Check != "" {
			fields[trouble.Check+"-status.status"] = "impaired"
			rendered += element(trouble.Check+"Status", leaf("status", "impaired"), leaf("details/item/impairedSince", stamp(trouble.At)))
		}
		if trouble.Event != "" {
			rendered += element("eventsSet/item", leaf("code", trouble.Event), leaf("description", trouble.Description), leaf("notBefore", stamp(trouble.At)))
		}
		rows = append(rows, row{fields: fields, hidden: s.state(m) != "running", render: func() markup { return rendered }})
	}
	return s.listing(f, "instanceStatusSet", 1000, rows)
}

func (s *Server) clusterARN() string {
	return "arn:aws:eks:" + Region + ":" + AccountID + ":cluster/" + s.account.Cluster.Name
}

func (s *Server) serveManagedResource(w http.ResponseWriter, r *http.Request) {
	s.answer(w, r, "GetManagedResource", func() (string, *apiError) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.PathValue("arn") != s.clusterARN() {
			return "", &apiError{http.StatusNotFound, "ResourceNotFoundException", "The resource is not managed."}
		}
		var shifts []string
		for _, shift := range s.account.ZonalShifts {
			status := "APPLIED"
			if shift.NotApplied {
				status = "NOT_APPLIED"
			}
			shifts = append(shifts, fmt.Sprintf(`{"appliedStatus":%q,"awayFrom":%s,"expiryTime":%d}`, status, encode(shift.ZoneID), shift.Expires.Unix()))
		}
		return `{"zonalShifts":[` + strings.Join(shifts, ",") + "]}", nil
	}, jsonError)
}
