package informers

import (
	"slices"
	"time"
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

func (h *watchHealth) stale(now time.Time) bool {
	return !h.failingSince.IsZero() && now.Sub(h.failingSince) > maxFailing || h.hasBookmarks && now.Sub(h.lastHeard) > maxSilence
}

func (c *Cluster) newWatchHealth(resource string) *watchHealth {
	health := &watchHealth{}
	c.locked(func() { c.watches[resource] = health })
	return health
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
