package leader

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/sandbox"
)

func TestOnlyTheHolderReleasesTheLease(t *testing.T) {
	client := sandbox.New(sandbox.Options{}).Client("joiner").Clientset()
	lockOf := func(identity string) *timedLock {
		return &timedLock{elector: New(Options{}, client, clock.RealClock{}, slog.New(slog.DiscardHandler)), Interface: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: LeaseName},
			Client:    client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		}}
	}
	write := func(lock *timedLock, holder string) (result string) {
		_, _, err := lock.Get(t.Context())
		require.NoError(t, err)
		require.NoError(t, lock.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder}))
		record, _, err := lock.Get(t.Context())
		require.NoError(t, err)
		return record.HolderIdentity
	}
	frozen, successor := lockOf("frozen"), lockOf("successor")
	require.NoError(t, frozen.Create(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "frozen"}))
	assert.Equal(t, "successor", write(successor, "successor"))
	assert.Equal(t, "successor", write(frozen, ""))
	assert.Empty(t, write(successor, ""))
}
