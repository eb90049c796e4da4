package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyThousandsOfNodesSkipPasses(t *testing.T) {
	for nodes, want := range map[int]int{0: 1, 1999: 1, 2000: 2, 5000: 5, 50_000: 5} {
		assert.Equal(t, want, stride(nodes), "%d nodes", nodes)
	}
}
