package leader_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/sandbox"
)

type replica struct {
	*leader.Elector
	client  *sandbox.Client
	leading atomic.Bool
	stop    func()
}

func start(t *testing.T, cluster *sandbox.Cluster, name string, disabled bool) *replica {
	r := &replica{client: cluster.Client(name)}
	options := leader.Options{Disabled: disabled, Namespace: "kube-system", Identity: name, Duration: 15 * time.Second}
	r.Elector = leader.New(options, r.client.Clientset(), clock.RealClock{}, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(t, r.Run(ctx, func(ctx context.Context) error {
			r.leading.Store(true)
			<-ctx.Done()
			r.leading.Store(false)
			return nil
		}))
	}()
	r.stop = func() { cancel(); <-done }
	t.Cleanup(r.stop)
	synctest.Wait()
	return r
}

func TestALeaderThatIsCutOffStopsWritingBeforeAnotherStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := sandbox.New(sandbox.Options{})
		first, second := start(t, cluster, "first", false), start(t, cluster, "second", false)
		require.NoError(t, first.Check())
		first.client.Cut()
		for range 300 {
			time.Sleep(100 * time.Millisecond)
			require.False(t, first.Check() == nil && second.Check() == nil)
		}
		assert.False(t, first.leading.Load())
		assert.True(t, second.leading.Load())

		first.client.Restore()
		second.stop()
		time.Sleep(5 * time.Second)
		assert.True(t, first.leading.Load(), "a released lease is taken at once, by a process that had lost it")
	})
}

func TestNothingActsWhileALeaseOfTheSameNameIsLiveElsewhere(t *testing.T) {
	for _, disabled := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			cluster := sandbox.New(sandbox.Options{})
			require.NoError(t, cluster.Create(&coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: leader.LeaseName},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(60))},
			}))
			r := start(t, cluster, "joiner", disabled)
			time.Sleep(59 * time.Second)
			assert.False(t, r.leading.Load())
			time.Sleep(4 * time.Second)
			assert.True(t, r.leading.Load())
		})
	}
}

func TestATermEndsWhenARivalTakesALeaseElsewhere(t *testing.T) {
	for _, disabled := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			cluster := sandbox.New(sandbox.Options{})
			r := start(t, cluster, "joiner", disabled)
			time.Sleep(time.Minute)
			require.True(t, r.leading.Load())
			require.NoError(t, cluster.Create(&coordinationv1.Lease{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: leader.LeaseName},
				Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("karpenter"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(60))},
			}))
			time.Sleep(3 * time.Second)
			assert.False(t, r.leading.Load())
			require.Error(t, r.Check())
			time.Sleep(time.Minute)
			assert.True(t, r.leading.Load())
			require.NoError(t, r.Check())
		})
	}
}
