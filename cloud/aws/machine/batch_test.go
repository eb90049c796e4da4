package machine

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallersGatherWhileACallIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		var sizes []int
		b := newBatcher(func(_ context.Context, ids []string) map[string]result[string] {
			if ids[0] != "elsewhere" {
				<-release
				sizes = append(sizes, len(ids))
			}
			results := map[string]result[string]{}
			for _, id := range ids {
				results[id] = result[string]{value: "about " + id}
			}
			return results
		})
		ask := func(zone, id string) {
			answer, err := b.do(t.Context(), zone, id)
			if assert.NoError(t, err) {
				assert.Equal(t, "about "+id, answer)
			}
		}
		impatient, giveUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		callers.Go(func() {
			_, err := b.do(impatient, "slow", "first")
			assert.ErrorIs(t, err, context.Canceled)
		})
		synctest.Wait()
		for i := range 250 {
			callers.Go(func() { ask("slow", fmt.Sprint(i)) })
		}
		giveUp()
		ask("other", "elsewhere")
		synctest.Wait()
		close(release)
		callers.Wait()
		require.Equal(t, []int{1, 200, 50}, sizes)
	})
}
