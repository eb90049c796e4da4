package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"joiner.dev/joiner/test/scenario"
)

func TestAPodOfAnyPriorityGetsANodeUnlessACutoffIsSet(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("placeholder", 4, "1", scenario.Priority(-1000)))
	placed(t, c)
	c.Options.PriorityCutoff = -10
	assert.Empty(t, c.Solve().Nodes)
}
