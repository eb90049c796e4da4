package moves_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/test/scenario"
)

func emptyNodes(count int) *cluster {
	c := clusterOf(pool("default", four))
	for i := range count {
		c.node(fmt.Sprint("node", i), "four")
	}
	return c
}

func TestTheTightestActiveBudgetForTheReasonHolds(t *testing.T) {
	for name, test := range map[string]struct {
		budgets []v1.Budget
		want    int
	}{
		"none":                   {nil, 12},
		"a percentage rounds up": {[]v1.Budget{{Nodes: "10%"}}, 2},
		"the lower of two":       {[]v1.Budget{{Nodes: "50%"}, {Nodes: "3"}}, 3},
		"another reason":         {[]v1.Budget{{Nodes: "4"}, {Nodes: "0", Reasons: []v1.DisruptionReason{v1.Drifted}}}, 4},
		"this reason":            {[]v1.Budget{{Nodes: "4"}, {Nodes: "1", Reasons: []v1.DisruptionReason{v1.Empty}}}, 1},
		"in its schedule":        {[]v1.Budget{{Nodes: "0", Schedule: "0 9 * * mon-fri", Duration: "8h"}}, 0},
		"after its schedule":     {[]v1.Budget{{Nodes: "0", Schedule: "0 9 * * mon-fri", Duration: "2h"}}, 12},
	} {
		t.Run(name, func(t *testing.T) {
			c := emptyNodes(12)
			c.spec().Budgets = test.budgets
			assert.Len(t, removed(c.decide()), test.want)
		})
	}
}

func TestNodesThatAreLeavingUseUpTheBudget(t *testing.T) {
	c := emptyNodes(5)
	c.spec().Budgets = []v1.Budget{{Nodes: "3"}}
	c.Nodes[0].DeletionTimestamp = &c.Nodes[0].CreationTimestamp
	c.Nodes[1].Annotations[api.AnnotationMove] = api.Encode(api.Move{Cause: api.Empty})
	assert.Len(t, removed(c.decide()), 1)
}

func TestAWindowIsReadInItsTimeZone(t *testing.T) {
	c := emptyNodes(1)
	c.spec().Settings.Windows = "0 22 * * * for 2h in Europe/Berlin"
	for hours, open := range map[int]bool{7: false, 8: true, 9: true, 10: false} {
		assert.Equal(t, open, len(moves.Decide(c.at(now.Add(time.Duration(hours)*time.Hour))).Moves) > 0, "%d hours after noon UTC", hours)
	}
}

func TestTwoPDBsOnOnePodBlockADriftAndAreBothNamed(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.claim(c.node("node", "four", pods("web", 1, "1")), v1.ConditionDrifted)
	require.Len(t, c.decide().Moves, 1)
	c.pdb("first", "web", 1)
	c.pdb("second", "web", 1)
	decision := c.decide()
	assert.Empty(t, decision.Moves)
	assert.Contains(t, decision.Blocked[0].Why, "first and second")
}

func TestADriftKeepsPodsThatNeedTheSameZoneTogether(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.AddVolume("default", "data", "c")
	a, b := pods("a", 1, "3", scenario.Mounts("data")), pods("b", 1, "3", scenario.Joins(scenario.Term(scenario.Zone, "a")))
	c.claim(c.nodeOf(scenario.MachineOf(c.Pools[0], "four", "c"), "a", a), v1.ConditionDrifted)
	c.claim(c.nodeOf(scenario.MachineOf(c.Pools[0], "four", "c"), "b", b), v1.ConditionDrifted)
	c.claim(c.node("current", "four", pods("fixed", 1, "1", annotated(api.AnnotationDoNotDisrupt, "true"))))
	decision := c.decide()
	require.Len(t, bought(decision), 2)
	for _, planned := range decision.Moves[0].Replacements {
		assert.Equal(t, []string{"c"}, planned.Order().Choices[0].Zones)
	}
}

func TestADriftBuysForThePodsThatKubeSchedulerWouldStrand(t *testing.T) {
	c := clusterOf(pool("default", four, eight))
	c.spec().Policy = v1.WhenEmpty
	c.node("room-for-3", "eight", pods("fixed", 1, "5"))
	c.node("room-for-4", "eight", pods("fixed", 1, "4"))
	c.claim(c.node("drifted", "eight", pods("three", 1, "3"), pods("two", 2, "2")), v1.ConditionDrifted)
	assert.Equal(t, []string{"four"}, bought(c.decide()))
}

func TestMovesThatStartTogetherEachBuyForTheirOwnPods(t *testing.T) {
	c := clusterOf(pool("default", four))
	for _, name := range []string{"a", "b"} {
		node := c.node(name, "four", pods(name, 1, "3"))
		c.claim(node, v1.ConditionDrifted)
		node.Annotations[api.AnnotationMove] = api.Encode(api.Move{ID: name, Cause: api.Drifted, Phase: api.Settling, Nodes: []string{name}})
	}
	proposal, problem := moves.Confirm(c.at(now), api.Move{ID: "a", Cause: api.Drifted, Nodes: []string{"a"}})
	require.Empty(t, problem)
	require.Len(t, proposal.Replacements, 1)
	assert.Equal(t, proposal.Pods, proposal.Replacements[0].Pods)
}

func inMove(node *corev1.Node, cause api.Cause, phase api.Phase) {
	node.Annotations[api.AnnotationMove] = api.Encode(api.Move{ID: "move", Cause: cause, Phase: phase, Since: now, Nodes: []string{node.Name}})
	node.Spec.Taints = []corev1.Taint{lifecycle.NoSchedule(api.TaintDisrupted)}
}

func (c *cluster) replacement(name, instanceType string) {
	c.claim(c.node(name, instanceType)).Annotations = map[string]string{api.AnnotationMove: "move"}
}

func (c *cluster) drifted(count int) {
	for i := range count {
		c.claim(c.node(fmt.Sprint("drifted", i), "four", pods("web", 1, "1")), v1.ConditionDrifted)
	}
}

func TestReplacementsDoNotWidenAPercentageBudget(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.spec().Budgets = []v1.Budget{{Nodes: "10%"}}
	c.drifted(10)
	inMove(c.Nodes[0], api.Drifted, api.Draining)
	c.replacement("new", "four")
	assert.Empty(t, removed(c.decide()))
}

func TestAnotherMovesReplacementIsNotConsolidated(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.drifted(1)
	inMove(c.Nodes[0], api.Drifted, api.Draining)
	c.replacement("new", "four")
	assert.Empty(t, removed(c.decide()))
	assert.Contains(t, c.explain("new"), "waits for the pods of a move")
}

func TestAnEmptyNodeThatIsKeptStillDriftsAndExpires(t *testing.T) {
	for cause, change := range map[api.Cause]func(*cluster){
		api.Drifted: func(c *cluster) { c.claim(c.Nodes[0], v1.ConditionDrifted) },
		api.Expired: func(c *cluster) { c.claim(c.Nodes[0]).Spec.ExpireAfter = "24h" },
	} {
		t.Run(string(cause), func(t *testing.T) {
			c := emptyNodes(1)
			c.spec().Settings.MinNodes = 1
			change(c)
			decision := c.decide()
			require.Equal(t, []string{"four"}, bought(decision))
			assert.Equal(t, cause, decision.Moves[0].Cause)
			assert.Empty(t, decision.Blocked)
		})
	}
}

func TestABudgetAgainstDriftAloneStopsNoConsolidation(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.spec().Budgets = []v1.Budget{{Nodes: "0", Reasons: []v1.DisruptionReason{v1.Drifted}}}
	c.drifted(2)
	decision := c.decide()
	require.Len(t, removed(decision), 1)
	assert.Equal(t, api.Underutilized, decision.Moves[0].Cause)
	assert.Empty(t, bought(decision))
	assert.Empty(t, decision.Queued)
	assert.Len(t, decision.Blocked, 1)
}

func TestADriftMovesAPodWhoseEphemeralVolumeIsLocal(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.drifted(1)
	claim := c.AddVolume("default", c.Pods[0].Name+"-scratch", "a")
	claim.OwnerReferences = []metav1.OwnerReference{{UID: c.Pods[0].UID, Controller: new(true)}}
	c.Volumes[0].Spec.NodeAffinity.Required.NodeSelectorTerms[0] = scenario.NodeTerm(scenario.Host, corev1.NodeSelectorOpIn, "drifted0")
	c.Classes = append(c.Classes, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: "local", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	template := &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("local")}}
	c.Pods[0].Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}}}
	assert.Equal(t, []string{"four"}, bought(c.decide()))
}

func TestADriftWaitsWhileKubeSchedulerWouldPutAPodOutOfItsFollowersReach(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.spec().Policy = v1.WhenEmpty
	c.AddVolume("default", "data", "c")
	a, b := pods("a", 1, "1", scenario.Mounts("data"), scenario.Joins(scenario.Term(scenario.Zone, "b"))), pods("b", 1, "1")
	c.claim(c.nodeOf(scenario.MachineOf(c.Pools[0], "four", "c"), "both", a, b), v1.ConditionDrifted)
	replacements := c.decide().Moves[0].Replacements
	require.Len(t, replacements, 1)
	assert.Equal(t, []string{"c"}, replacements[0].Order().Choices[0].Zones)

	c.node("open", "four", pods("fixed", 1, "1"))
	assert.Empty(t, removed(c.decide()))
	assert.Contains(t, c.explain("both"), "default/a-0-both could be parted")
}
