package informers

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// maxFailing is how long a resource's lists and watches may fail before its cache counts as stale.
	maxFailing = time.Minute
	// maxSilence is the same for a watch that stays open and delivers nothing. An API server that sends
	// bookmarks at all sends one every minute.
	maxSilence = 3 * time.Minute
)

// nodeStateResources are those from which a node is judged dead or unused. While one of them cannot be
// read, such deadlines wait. No other resource has a bearing on them.
var nodeStateResources = []string{"nodes", "nodeclaims", "pods"}

// watchHealth is how one resource's lists and watches fare. The cluster's lock guards it.
type watchHealth struct {
	// failingSince is zero unless the latest list or watch failed.
	failingSince time.Time
	lastHeard    time.Time
	hasBookmarks bool
}

func (h watchHealth) stale(now time.Time) bool {
	return !h.failingSince.IsZero() && now.Sub(h.failingSince) > maxFailing || h.hasBookmarks && now.Sub(h.lastHeard) > maxSilence
}

// noteRequest takes the outcome of a list, or of the start of a watch.
func (c *Cluster) noteRequest(resource string, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	health, now := c.watches[resource], c.clock.Now()
	if err == nil {
		health.failingSince = time.Time{}
	} else if health.failingSince.IsZero() {
		health.failingSince = now
	}
	if err != nil && slices.Contains(nodeStateResources, resource) {
		c.steadySince = now
	}
	c.watches[resource] = health
}

// noteMissing clears the record of a resource whose CRD is not installed, which is no failure.
func (c *Cluster) noteMissing(resource string) { c.locked(func() { delete(c.watches, resource) }) }

func (c *Cluster) noteForbidden(resource string, err error) {
	c.locked(func() {
		if c.forbidden.Delete(resource); apierrors.IsForbidden(err) {
			c.forbidden.Insert(resource)
		}
	})
}

// Forbidden names the resources that may not be listed, and so count as having no objects.
func (c *Cluster) Forbidden() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return sets.List(c.forbidden)
}

// noteHeard takes a list or an event that has arrived.
func (c *Cluster) noteHeard(resource string, periodicBookmark bool) {
	c.locked(func() {
		c.watches[resource] = watchHealth{lastHeard: c.clock.Now(), hasBookmarks: periodicBookmark || c.watches[resource].hasBookmarks}
	})
}

// monitored notes a watch's events as they pass, because an informer shows its handlers no bookmarks.
func (c *Cluster) monitored(resource string, source watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		<-proxy.StopChan()
		source.Stop()
	}()
	go func() {
		defer close(events)
		for event := range source.ResultChan() {
			if object, ok := event.Object.(metav1.Object); ok {
				// The bookmark that ends a streamed list promises no others.
				c.noteHeard(resource, event.Type == watch.Bookmark && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "")
			}
			select {
			case events <- event:
			case <-proxy.StopChan():
			}
		}
	}()
	return proxy
}

// StaleResources names the resources whose cache has stopped following the cluster.
func (c *Cluster) StaleResources() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var stale []string
	for resource, health := range c.watches {
		if health.stale(c.clock.Now()) {
			stale = append(stale, resource)
		}
	}
	slices.Sort(stale)
	return stale
}
