package moves_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// now is a Wednesday.
var now = time.Date(2026, time.July, 15, 12, 0, 0, 0, time.UTC)

// Prices are in proportion to size.
var (
	one   = scenario.Type("one", 1, 8, 0.1, "a", "b", "c")
	four  = scenario.Type("four", 4, 32, 0.4, "a", "b", "c")
	eight = scenario.Type("eight", 8, 64, 0.8, "a", "b", "c")
)

// pool consolidates at once and without a budget.
func pool(name string, types ...cloud.InstanceType) scheduler.Pool {
	pool := scenario.Pool(name, types...)
	p := pool.Spec
	p.Policy, p.ConsolidateAfter, p.EmptyAfter = v1.WhenEmptyOrUnderutilized, new(time.Duration), new(time.Duration)
	return pool
}

type cluster struct {
	*scenario.Case
	pdbs      []*policyv1.PodDisruptionBudget
	workloads map[scheduler.WorkloadKey]*scheduler.Workload
}

func clusterOf(pools ...scheduler.Pool) *cluster { return &cluster{Case: scenario.New(pools...)} }

func (c *cluster) spec() *api.Pool { return c.Pools[0].Spec }

// node adds a day-old node of the first pool in zone a.
func (c *cluster) node(name, instanceType string, workloads ...[]*corev1.Pod) *corev1.Node {
	return c.nodeOf(scenario.MachineOf(c.Pools[0], instanceType, "a"), name, workloads...)
}

func (c *cluster) nodeOf(machine scenario.Machine, name string, workloads ...[]*corev1.Pod) *corev1.Node {
	node := c.AddNode(name, machine)
	node.CreationTimestamp, node.Annotations = metav1.NewTime(now.Add(-24*time.Hour)), map[string]string{}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, pod := range slices.Concat(workloads...) {
		pod.Name, pod.Spec.NodeName, pod.CreationTimestamp = pod.Name+"-"+name, name, node.CreationTimestamp
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		c.Pods = append(c.Pods, pod)
	}
	return node
}

// claim gives a node its claim.
func (c *cluster) claim(node *corev1.Node, conditions ...string) *v1.NodeClaim {
	claim := &v1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, CreationTimestamp: node.CreationTimestamp}}
	for _, kind := range append(conditions, v1.Initialized) {
		claim.Status.Conditions = append(claim.Status.Conditions, v1.Condition{Type: kind, Status: metav1.ConditionTrue})
	}
	c.NodeClaims = append(c.NodeClaims, claim)
	return claim
}

func (c *cluster) pdb(name, app string, allowed int32) {
	c.pdbs = append(c.pdbs, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: scenario.Term("", app).LabelSelector},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}

func (c *cluster) at(when time.Time) moves.Situation {
	snapshot := c.Snapshot()
	snapshot.Budgets, snapshot.Workloads = c.pdbs, c.workloads
	snapshot.Pending = append(snapshot.Pending, scheduler.HeadroomPods(snapshot, scheduler.NewParser(), c.Options)...)
	pools := map[api.Ref]*api.Pool{}
	for _, pool := range c.Pools {
		pools[pool.Spec.Ref] = pool.Spec
	}
	facts := func(node *scheduler.Node) *lifecycle.Facts {
		ref, _ := lifecycle.Owner(node.NodeInput)
		return &lifecycle.Facts{
			NodeInput: node.NodeInput, Pool: pools[ref], Template: &lifecycle.Template{}, Cluster: snapshot, Now: when,
			Timing: lifecycle.Timing{ExpiryDeadline: time.Hour},
		}
	}
	price := func(node *scheduler.Node) float64 { return node.Price(snapshot.TypeOf(node)) }
	return moves.Situation{
		Snapshot: snapshot, Planner: c.Options, Facts: facts, Price: price, Halted: func(api.Ref, api.Cause) string { return "" },
		Steer: true, ReadyTimeout: 5 * time.Minute, Now: when,
	}
}

func (c *cluster) decide() moves.Decision { return moves.Decide(c.at(now)) }

func (c *cluster) explain(name string) string {
	situation := c.at(now)
	nodes := situation.Snapshot.Nodes
	return moves.NewExplainer(situation).Explain(nodes[slices.IndexFunc(nodes, func(n *scheduler.Node) bool { return n.Name == name })])
}

func names(nodes []*scheduler.Node) (all []string) {
	for _, node := range nodes {
		all = append(all, node.Name)
	}
	return all
}

func removed(decision moves.Decision) (all []string) {
	for _, move := range decision.Moves {
		all = append(all, names(move.Nodes)...)
	}
	return all
}

func bought(decision moves.Decision) (all []string) {
	for _, move := range decision.Moves {
		for _, planned := range move.Replacements {
			all = append(all, planned.InstanceType.Name)
		}
	}
	return all
}

func annotated(key, value string) scenario.Option {
	return func(pod *corev1.Pod) { pod.Annotations = map[string]string{key: value} }
}

var pods = scenario.Pods
