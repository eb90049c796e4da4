package informers

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
)

// quietNodes has no nodes, and a watch that stays open.
type quietNodes struct{ watcher *watch.FakeWatcher }

func (quietNodes) List(context.Context, metav1.ListOptions) (*corev1.NodeList, error) {
	return &corev1.NodeList{}, nil
}

func (q quietNodes) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return q.watcher, nil
}

func TestAWatchWhoseBookmarksStopIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := New(clock.RealClock{}, slog.New(slog.DiscardHandler)), quietNodes{watch.NewFake()}
		go newFeed(c, "nodes", server, c.nodes, trimNode).follow(t.Context())
		time.Sleep(time.Hour)
		assert.Empty(t, c.StaleResources(), "a server need not send bookmarks")

		for range 2 {
			server.watcher.Action(watch.Bookmark, &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}})
			time.Sleep(2 * time.Minute)
			assert.Empty(t, c.StaleResources())
			time.Sleep(2 * time.Minute)
			assert.Equal(t, []string{"nodes"}, c.StaleResources())
		}
	})
}
