package metrics

import (
	"net/http"
	"strconv"
	"strings"
)

// CountRequests wraps a Kubernetes client's transport.
func (m *Metrics) CountRequests(next http.RoundTripper) http.RoundTripper {
	return countedTransport{next, m}
}

type countedTransport struct {
	next    http.RoundTripper
	metrics *Metrics
}

func (t countedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	code := "error"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	t.metrics.kubeRequests.WithLabelValues(request.Method, resourceOf(request.URL.Path), code).Inc()
	return response, err
}

// resourceOf drops the names from a path: /api/v1/namespaces/a/pods/b/binding gives pods/binding.
func resourceOf(path string) string {
	_, rest, found := strings.Cut(path, "/api/")
	skip := 1
	if !found {
		_, rest, _ = strings.Cut(path, "/apis/")
		skip = 2
	}
	parts := strings.Split(rest, "/")
	if parts = parts[min(skip, len(parts)):]; len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	switch len(parts) {
	case 0:
		return ""
	case 1, 2:
		return parts[0]
	default:
		return parts[0] + "/" + parts[2]
	}
}
