package sandbox

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
)

func (x *exchange) discover() *http.Response {
	switch strings.Trim(x.http.URL.Path, "/") {
	case "version":
		return x.replyJSON(version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.0-sandbox"})
	case "healthz", "livez", "readyz":
		return x.replyJSON("ok")
	case "api":
		return x.replyJSON(metav1.APIVersions{Versions: []string{"v1"}})
	case "apis":
		return x.replyJSON(metav1.APIGroupList{Groups: x.client.cluster.groups()})
	}
	list := metav1.APIResourceList{GroupVersion: x.groupVersion.String()}
	for _, r := range x.client.cluster.served {
		if r.GroupVersion() != x.groupVersion {
			continue
		}
		add := func(name string, verbs ...string) {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: name, Kind: r.Kind, Namespaced: r.Namespaced, Verbs: verbs})
		}
		add(r.Resource, "create", "delete", "get", "list", "patch", "update", "watch")
		if r.HasStatus() {
			add(r.Resource+"/status", "get", "patch", "update")
		}
	}
	if len(list.APIResources) == 0 {
		return x.notServed()
	}
	return x.replyJSON(list)
}

func (c *Cluster) groups() (groups []metav1.APIGroup) {
	for _, r := range c.served {
		if r.Group == "" {
			continue
		}
		served := metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		if i := slices.IndexFunc(groups, func(g metav1.APIGroup) bool { return g.Name == r.Group }); i < 0 {
			groups = append(groups, metav1.APIGroup{Name: r.Group, PreferredVersion: served, Versions: []metav1.GroupVersionForDiscovery{served}})
		} else if !slices.Contains(groups[i].Versions, served) {
			groups[i].Versions = append(groups[i].Versions, served)
		}
	}
	return groups
}
