package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
)

// amounts are in cores, bytes or units.
type amounts map[corev1.ResourceName]float64

func amountsOf(list corev1.ResourceList) amounts {
	a := make(amounts, len(list))
	a.add(list)
	return a
}

func (a amounts) add(list corev1.ResourceList) {
	for name, quantity := range list {
		a[name] += quantity.AsApproximateFloat64()
	}
}

// byResourceType spells the names as Karpenter does. Two that become one are added up, as a repeated series fails the scrape.
func (a amounts) byResourceType() map[string]float64 {
	spelled := make(map[string]float64, len(a))
	for name, amount := range a {
		spelled[strings.ReplaceAll(strings.ToLower(string(name)), "-", "_")] += amount
	}
	return spelled
}

// send gives each amount to a gauge whose last label is resource_type.
func (a amounts) send(out chan<- prometheus.Metric, gauge *prometheus.Desc, labels ...string) {
	for name, amount := range a.byResourceType() {
		send(out, gauge, amount, append(labels, name)...)
	}
}
