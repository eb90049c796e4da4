package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/test/scenario"
)

func TestAHostPortIsTakenForOneAddressUnlessItIsForAll(t *testing.T) {
	on := func(name, address string, count int) []*corev1.Pod {
		return scenario.Pods(name, count, "100m", scenario.Port(53), func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].HostIP = address })
	}
	c := scenario.New(sizes("main")).Add(on("a", "127.0.0.1", 1), on("b", "127.0.0.2", 1), on("c", "127.0.0.3", 1))
	assert.Len(t, placed(t, c).Nodes, 1)
	assert.Len(t, placed(t, c.Add(on("d", "127.0.0.4", 2))).Nodes, 2)
	assert.Len(t, placed(t, c.Add(on("all", "", 2))).Nodes, 4)
}
