package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"joiner.dev/joiner/controller/queue"
)

// reconcileMetrics count the results of the queues' work, under controller-runtime's names.
type reconcileMetrics struct{ results, errors *prometheus.CounterVec }

func newReconcileMetrics(d definer) reconcileMetrics {
	return reconcileMetrics{
		results: d.counter("controller_runtime_reconcile_total", "Keys worked on, by result: success, requeue_after or error.", "controller", "result"),
		errors:  d.counter("controller_runtime_reconcile_errors_total", "Keys whose work failed and is retried.", "controller"),
	}
}

// CountReconciles wraps the work of the named queue.
func CountReconciles[K comparable](m *Metrics, name string, reconcile queue.Reconcile[K]) queue.Reconcile[K] {
	results := m.reconciles.results
	succeeded, requeued := results.WithLabelValues(name, "success"), results.WithLabelValues(name, "requeue_after")
	failed := counters{results.WithLabelValues(name, "error"), m.reconciles.errors.WithLabelValues(name)}
	return func(ctx context.Context, key K) (time.Time, error) {
		next, err := reconcile(ctx, key)
		switch {
		case err != nil && !errors.Is(err, queue.ErrDone) && ctx.Err() == nil:
			failed.Inc()
		case next.IsZero():
			succeeded.Inc()
		default:
			requeued.Inc()
		}
		return next, err
	}
}

// CountPasses wraps the work of the named loop.
func (m *Metrics) CountPasses(name string, pass queue.Pass) queue.Pass {
	counted := CountReconciles(m, name, func(ctx context.Context, _ struct{}) (time.Time, error) { return pass(ctx) })
	return func(ctx context.Context) (time.Time, error) { return counted(ctx, struct{}{}) }
}
