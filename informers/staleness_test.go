package informers

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestAWatchWhoseBookmarksStopIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, server := emptyCluster(), &nodeServer{}
		<-server.inform(t, c)
		synctest.Wait()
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
