package report_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestJSONTellsNewNodesFromExistingOnesAndRefusals(t *testing.T) {
	c := scenario.New(scenario.Pool("main", scenario.Type("small", 2, 8, 0.1, "a")))
	c.AddNode("old", scenario.MachineOf(c.Pools[0], "small", "a"))
	c.Add(scenario.Pods("web", 2, "2"), scenario.Pods("big", 1, "3"))
	var out strings.Builder
	require.NoError(t, report.Report{Plan: c.Solve(), Took: 2 * time.Millisecond}.JSON(&out))
	assert.JSONEq(t, `{
		"nodes": [{"name": "main-1", "provisioner": "main", "instanceType": "small", "zone": "a", "capacityType": "on-demand",
			"pricePerHour": 0.1, "priceParts": {"machine": 0.1}, "labels": {"karpenter.sh/nodepool": "main"}, "pods": ["default/web-1"]}],
		"existing": [{"name": "old", "pods": ["default/web-0"]}],
		"unschedulable": [{"pod": "default/big-0", "code": "TooLarge",
			"reason": "NodePool/main: needs 3 CPU; the largest allowed type, small, has 2 free; ask for less or allow larger types"}],
		"disruptions": [], "warnings": [], "pricePerHour": 0.1, "priceParts": {"machine": 0.1}, "solveSeconds": 0.002}`, out.String())
}

func TestAnEmptyPlanHasEmptyLists(t *testing.T) {
	var out strings.Builder
	require.NoError(t, report.Report{Plan: &scheduler.Plan{}}.JSON(&out))
	assert.JSONEq(t, `{"nodes": [], "existing": [], "unschedulable": [], "disruptions": [], "warnings": [], "pricePerHour": 0,
		"priceParts": {"machine": 0}, "solveSeconds": 0}`, out.String())
}
