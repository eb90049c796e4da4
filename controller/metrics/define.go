package metrics

import "github.com/prometheus/client_golang/prometheus"

// Description is one metric as the manual lists it.
type Description struct {
	Name, Type, Help string
	Labels           []string
}

// definer registers metrics and adds each to one table of the manual. A metric without labels starts at 0.
type definer struct {
	registry  *prometheus.Registry
	prefix    string
	reference *[]Description
}

func (d definer) describe(kind, name, help string, labels []string) string {
	*d.reference = append(*d.reference, Description{d.prefix + name, kind, help, labels})
	return d.prefix + name
}

type vector[T any] interface {
	prometheus.Collector
	WithLabelValues(...string) T
}

func register[T any, V vector[T]](d definer, metric V, labels []string) V {
	d.registry.MustRegister(metric)
	if len(labels) == 0 {
		metric.WithLabelValues()
	}
	return metric
}

func (d definer) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	options := prometheus.GaugeOpts{Name: d.describe("gauge", name, help, labels), Help: help}
	return register(d, prometheus.NewGaugeVec(options, labels), labels)
}

func (d definer) counter(name, help string, labels ...string) *prometheus.CounterVec {
	options := prometheus.CounterOpts{Name: d.describe("counter", name, help, labels), Help: help}
	return register(d, prometheus.NewCounterVec(options, labels), labels)
}

func (d definer) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: d.describe("histogram", name, help, labels), Help: help, Buckets: buckets}
	return register(d, prometheus.NewHistogramVec(options, labels), labels)
}

// summary has the quantiles that Karpenter's dashboards ask for.
func (d definer) summary(name, help string, labels ...string) *prometheus.SummaryVec {
	options := prometheus.SummaryOpts{
		Name: d.describe("summary", name, help, labels), Help: help,
		Objectives: map[float64]float64{0: 0.01, 0.5: 0.01, 0.9: 0.01, 0.99: 0.01, 1: 0.01},
	}
	return register(d, prometheus.NewSummaryVec(options, labels), labels)
}

// scraped defines a gauge whose values a collector computes at each scrape.
func (d definer) scraped(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(d.describe("gauge", name, help, labels), help, labels, nil)
}

// observers gives one observation to metrics of several names.
type observers []prometheus.Observer

func (all observers) Observe(value float64) {
	for _, observer := range all {
		observer.Observe(value)
	}
}
