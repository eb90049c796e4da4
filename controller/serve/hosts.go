package serve

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// OnlyAs answers requests for localhost, an IP address or one of the names. Any other name may be one
// that a web page has pointed at this machine, in order to read the answer (DNS rebinding).
func OnlyAs(names []string, next http.Handler) http.Handler {
	names = append(slices.Clone(names), "localhost")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		_, notAnAddress := netip.ParseAddr(host)
		if notAnAddress != nil && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) }) {
			http.Error(w, "ask for localhost or an IP address, or add this name to --status-hosts", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
