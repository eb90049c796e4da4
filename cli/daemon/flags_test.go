package daemon

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
)

func parse(args ...string) (*Settings, error) { return ParseSettings(cli.Command{}, args, nil) }

func TestKarpentersVariablesAreHonoured(t *testing.T) {
	t.Setenv("FEATURE_GATES", "NodeRepair=false,ReservedCapacity=true,SpotToSpotConsolidation=false,NodeOverlay=false,StaticCapacity=false,CapacityBuffer=false")
	t.Setenv("MIN_VALUES_POLICY", "BestEffort")
	t.Setenv("SCHEDULER_CONFIG", "podTopologySpread:\n  defaultConstraints:\n  - {maxSkew: 2, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}")
	s, err := parse("--node-repair")
	require.NoError(t, err)
	planner := s.controller.Planner
	require.True(t, planner.NoSpotToSpot && planner.NoStaticCapacity && planner.BestEffortMinValues && s.controller.Repair)
	require.False(t, planner.NoReservations)
	require.Equal(t, "rack", planner.DefaultSpread[0].TopologyKey)

	s, err = parse("--feature-gates", "NodeRepair=true, ReservedCapacity=false,")
	require.NoError(t, err)
	planner = s.controller.Planner
	require.True(t, s.controller.Repair && planner.NoReservations)
	require.False(t, planner.NoSpotToSpot || planner.NoStaticCapacity)
}

func TestUnsupportedSettingsAreRefusedByName(t *testing.T) {
	spread := func(constraints string) string {
		return "--scheduler-config={podTopologySpread: {defaultConstraints: [" + constraints + "]}}"
	}
	const valid = "maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule"
	for _, test := range [][2]string{
		{"--feature-gates=Drift=false", "Drift=false is not supported"},
		{"--feature-gates=SpotToSpot=false", "the gate SpotToSpot is not known"},
		{"--feature-gates=NodeRepair", "NodeRepair must be followed by"},
		{"--min-values-policy=Loose", "must be Strict or BestEffort"},
		{"--scheduler-config=config.yaml", "must be YAML or JSON text"},
		{"--scheduler-config={profiles: []}", `unknown field "profiles"`},
		{spread("{topologyKey: rack}"), "[0].maxSkew"},
		{spread("{maxSkew: 1}"), "[0].topologyKey"},
		{spread("{maxSkew: 1, topologyKey: rack}"), "[0].whenUnsatisfiable"},
		{spread("{" + valid + ", labelSelector: {}}"), "[0].labelSelector"},
		{spread("{" + valid + ", matchLabelKeys: [a]}"), "[0].matchLabelKeys"},
		{spread("{" + valid + "}, {" + valid + "}"), "[1].topologyKey"},
	} {
		_, err := parse(test[0])
		require.ErrorContains(t, err, test[1])
	}
}

func TestVariableStandsInForAFlagThatIsNotGiven(t *testing.T) {
	t.Setenv("CLUSTER_NAME", "prod")
	t.Setenv("WORKERS", "3")
	t.Setenv("STATUS_PORT", "1")
	s, err := parse("--workers", "4")
	require.NoError(t, err)
	require.Equal(t, []int{4, 1}, []int{s.controller.Workers, s.status.port})
	require.Equal(t, "prod", s.aws.ClusterName)
	require.True(t, s.status.chosen)

	t.Setenv("WORKERS", "many")
	_, err = parse()
	require.ErrorContains(t, err, "in the variable WORKERS")
}

func TestTuningFlagsWorkButAreNotInTheHelp(t *testing.T) {
	var help strings.Builder
	_, err := ParseSettings(cli.Command{}, []string{"--help"}, &help)
	require.ErrorIs(t, err, pflag.ErrHelp)
	require.Contains(t, help.String(), "--cluster-name")
	for _, name := range tuningFlags {
		require.NotContains(t, help.String(), "--"+name)
		_, err := parse("--" + name)
		require.ErrorContains(t, err, "needs an argument")
	}
}
