package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
)

// Queues is the workqueue.MetricsProvider of every queue.
type Queues struct {
	depth, longest *prometheus.GaugeVec
	adds, retries  *prometheus.CounterVec
	wait, work     *prometheus.HistogramVec
}

func newQueues(m *Metrics) *Queues {
	return &Queues{
		depth:   m.gauge("queue_depth", "Keys that wait for a worker.", "queue"),
		longest: m.gauge("queue_longest_running_seconds", "How long the slowest worker has been on its key.", "queue"),
		adds:    m.counter("queue_adds_total", "Keys added.", "queue"),
		retries: m.counter("queue_delayed_adds_total", "Keys added with a delay, for a deadline or a retry.", "queue"),
		wait:    m.histogram("queue_wait_seconds", "How long a key waited for a worker.", quick, "queue"),
		work:    m.histogram("queue_work_seconds", "How long a worker took for a key.", quick, "queue"),
	}
}

func (q *Queues) NewDepthMetric(name string) workqueue.GaugeMetric {
	return q.depth.WithLabelValues(name)
}

func (q *Queues) NewAddsMetric(name string) workqueue.CounterMetric {
	return q.adds.WithLabelValues(name)
}

func (q *Queues) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return q.wait.WithLabelValues(name)
}

func (q *Queues) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return q.work.WithLabelValues(name)
}

func (q *Queues) NewRetriesMetric(name string) workqueue.CounterMetric {
	return q.retries.WithLabelValues(name)
}

func (q *Queues) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.longest.WithLabelValues(name)
}

// NewUnfinishedWorkSecondsMetric is not exported to Prometheus: the longest run tells the same.
func (q *Queues) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric { return unset{} }

type unset struct{}

func (unset) Set(float64) {}
