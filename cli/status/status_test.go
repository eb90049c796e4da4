package status_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli/status"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/test/rig"
)

func ask(page status.Page, method, url string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	page.Handler().ServeHTTP(reply, httptest.NewRequest(method, url, nil))
	return reply
}

func TestPageOnlyReadsAndOnlyUnderItsOwnNames(t *testing.T) {
	page := status.Page{Acting: func() *controller.Controller { return nil }, Hosts: []string{"joiner.example"}}
	for host, want := range map[string]int{
		"127.0.0.1:8470": 200, "localhost:9000": 200, "[::1]:8470": 200, "JOINER.example": 200,
		"other.example:8470": 421, "localhost.other.example": 421, "127.0.0.1.other.example": 421,
	} {
		require.Equal(t, want, ask(page, http.MethodGet, "http://"+host+"/").Code, host)
	}
	require.Equal(t, http.StatusMethodNotAllowed, ask(page, http.MethodPost, "http://localhost/").Code)
	require.Contains(t, ask(page, http.MethodGet, "http://localhost/").Body.String(), "stands by")
}

func TestPageShowsNodesReasonsAndDecisions(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default")
		pool.Spec.Template.Spec.ExpireAfter = "5m"
		r.Add(pool, rig.Deployment("web", 1, "1", rig.Protected),
			rig.Deployment("odd", 1, "1", func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{"team": "<b>"} }))
		r.Pass(6 * time.Minute)
		page := status.Page{Acting: func() *controller.Controller { return r.Joiner }, Clock: clock.RealClock{}}
		body := ask(page, http.MethodGet, "http://localhost/").Body.String()
		for _, want := range []string{r.Nodes()[0].Name, "default/web: 1 pod", "&lt;b&gt;", "<td>Launched</td>", "<td>Expired</td>", "do-not-disrupt"} {
			require.Contains(t, body, want)
		}
	})
}

func TestPageSaysWhenItShowsAnAssumedSpotPrice(t *testing.T) {
	for _, capacityType := range []string{api.OnDemand, api.Spot} {
		rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
			pool := rig.Pool("default")
			pool.Spec.Template.Spec.Requirements[0] = rig.In(api.LabelCapacityType, capacityType)
			r.Add(pool, rig.Deployment("web", 1, "1"))
			r.Pass(time.Minute)
			for _, assumed := range []bool{false, true} {
				page := status.Page{Acting: func() *controller.Controller { return r.Joiner }, Clock: clock.RealClock{}, SpotPricesAssumed: assumed}
				body := ask(page, http.MethodGet, "http://localhost/").Body.String()
				require.Equal(t, assumed && capacityType == api.Spot, strings.Contains(body, "Spot prices are assumed"), capacityType)
			}
		})
	}
}

func TestHistorySurvivesARestartAndARollout(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		page := status.Page{Acting: func() *controller.Controller { return r.Joiner }, Clock: clock.RealClock{}}
		r.Add(rig.Pool("default", "m5.large"), rig.Deployment("web", 12, "1500m"))
		r.AwaitRunning("web", 12, time.Minute)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"revision": "2"} })
		r.Pass(20 * time.Minute)
		require.Len(t, r.Evicted(), 12)
		require.Regexp(t, `Evicted: its node sim-\w+ is being removed \(Drifted\) by the move \w+`, r.Events("Evicted"))
		require.Contains(t, r.Events("WaitingForNode"), "Waiting for the NodeClaim default-")
		r.Restart()
		r.Pass(time.Minute)

		var doc status.Document
		require.NoError(t, json.Unmarshal(ask(page, http.MethodGet, "http://localhost/status.json").Body.Bytes(), &doc))
		launches, rows, costs := 0, 0, 0.0
		for _, entry := range doc.History.Entries {
			if entry.Reason == "Launched" {
				launches, rows = launches+1+entry.Earlier, rows+1
			}
		}
		require.Equal(t, []int{24, 5}, []int{launches, rows})
		require.Contains(t, doc.History.Entries[0].Message, "for 1 pod of default/web-", "the oldest entry is still there")
		require.Greater(t, len(doc.History.Prices), 2)
		for _, row := range doc.Costs {
			costs += row.PricePerHour
		}
		require.Len(t, doc.Nodes, 12)
		require.InDelta(t, doc.PricePerHour, costs, 1e-9)
	})
}
