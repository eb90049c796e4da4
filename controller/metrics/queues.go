package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
)

// Queues is the workqueue.MetricsProvider of every queue. Each figure goes out under Joiner's name, and
// under the one that Karpenter has for it from its libraries.
type Queues struct {
	joiner, karpenter queueMetrics
	unfinished        *prometheus.GaugeVec
	reconcileSeconds  *prometheus.HistogramVec
}

type queueMetrics struct {
	depth, longest *prometheus.GaugeVec
	adds, retries  *prometheus.CounterVec
	wait, work     *prometheus.HistogramVec
}

func newQueues(joiner, karpenter definer) *Queues {
	const (
		depth   = "Keys that wait for a worker."
		longest = "How long the slowest worker has been on its key."
		adds    = "Keys added."
		retries = "Keys added with a delay, for a deadline or a retry."
		wait    = "How long a key waited for a worker."
		work    = "How long a worker took for a key."
	)
	return &Queues{
		joiner: queueMetrics{
			depth:   joiner.gauge("queue_depth", depth, "queue"),
			longest: joiner.gauge("queue_longest_running_seconds", longest, "queue"),
			adds:    joiner.counter("queue_adds_total", adds, "queue"),
			retries: joiner.counter("queue_delayed_adds_total", retries, "queue"),
			wait:    joiner.histogram("queue_wait_seconds", wait, quick, "queue"),
			work:    joiner.histogram("queue_work_seconds", work, quick, "queue"),
		},
		karpenter: queueMetrics{
			depth:   karpenter.gauge("workqueue_depth", depth, "name", "controller"),
			longest: karpenter.gauge("workqueue_longest_running_processor_seconds", longest, "name", "controller"),
			adds:    karpenter.counter("workqueue_adds_total", adds, "name", "controller"),
			retries: karpenter.counter("workqueue_retries_total", retries, "name", "controller"),
			wait:    karpenter.histogram("workqueue_queue_duration_seconds", wait, quick, "name", "controller"),
			work:    karpenter.histogram("workqueue_work_duration_seconds", work, quick, "name", "controller"),
		},
		unfinished:       karpenter.gauge("workqueue_unfinished_work_seconds", "How long all workers together have been on their keys.", "name", "controller"),
		reconcileSeconds: karpenter.histogram("controller_runtime_reconcile_time_seconds", work, karpenterBuckets, "controller"),
	}
}

func (q *Queues) NewDepthMetric(name string) workqueue.GaugeMetric {
	return gauges{q.joiner.depth.WithLabelValues(name), q.karpenter.depth.WithLabelValues(name, name)}
}

func (q *Queues) NewAddsMetric(name string) workqueue.CounterMetric {
	return counters{q.joiner.adds.WithLabelValues(name), q.karpenter.adds.WithLabelValues(name, name)}
}

func (q *Queues) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return observers{q.joiner.wait.WithLabelValues(name), q.karpenter.wait.WithLabelValues(name, name)}
}

func (q *Queues) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return observers{q.joiner.work.WithLabelValues(name), q.karpenter.work.WithLabelValues(name, name), q.reconcileSeconds.WithLabelValues(name)}
}

func (q *Queues) NewRetriesMetric(name string) workqueue.CounterMetric {
	return counters{q.joiner.retries.WithLabelValues(name), q.karpenter.retries.WithLabelValues(name, name)}
}

func (q *Queues) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return gauges{q.joiner.longest.WithLabelValues(name), q.karpenter.longest.WithLabelValues(name, name)}
}

func (q *Queues) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.unfinished.WithLabelValues(name, name)
}

type counters [2]prometheus.Counter

func (c counters) Inc() {
	c[0].Inc()
	c[1].Inc()
}

type gauges [2]prometheus.Gauge

func (g gauges) Inc() {
	g[0].Inc()
	g[1].Inc()
}

func (g gauges) Dec() {
	g[0].Dec()
	g[1].Dec()
}

func (g gauges) Set(value float64) {
	g[0].Set(value)
	g[1].Set(value)
}
