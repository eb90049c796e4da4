package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefaultConstraintsShapeThePlan(t *testing.T) {
	const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}}`
	plan, _ := planned(t, "---\n"+web)
	require.Len(t, plan.Nodes, 1)
	plan, _ = planned(t, "---\n"+web, "--scheduler-config",
		"{podTopologySpread: {defaultConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}")
	require.Len(t, plan.Nodes, 3)
}

func TestAStaticPoolNamesTheGateThatSwitchesItOff(t *testing.T) {
	pool := strings.Replace(example(t, "nodepool.yaml"), "limits:\n    cpu: 1000", "replicas: 2", 1)
	_, _, err := runPlan(t, pool, "-f", "-", "--feature-gates", "StaticCapacity=false")
	require.ErrorContains(t, err, "StaticCapacity=false")
}
