package demo

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
)

//go:embed cluster.yaml
var manifests string

const chapterTimeout = 20 * time.Second

type story struct {
	cluster *sandbox.Cluster
	cloud   *sim.Provider
	*narrator
	// replicas is what each Deployment was last scaled to.
	replicas map[string]int
}

func (s *story) tell(ctx context.Context) error {
	s.replicas = map[string]int{}
	if err := s.cluster.Apply(manifests); err != nil {
		return err
	}
	s.write("Joiner's real controller, on a cluster in memory and simulated machines. The cluster has no nodes yet.\n")
	for i, chapter := range []struct {
		title    string
		replicas map[string]int
		before   func()
		after    func()
	}{
		{title: "Scale-up: 30 pods of api and 6 of cache fit nowhere.", replicas: map[string]int{"api": 30, "cache": 6}},
		{title: "Zone spread: 9 pods of web must be even over the zones.", replicas: map[string]int{"web": 9}, after: s.showSpread},
		{title: "A node that never joins: the next machine is broken.", replicas: map[string]int{"report": 1}, before: s.breakNextMachine},
		{title: "Scale-down: all but web are scaled to zero.", replicas: map[string]int{"api": 0, "cache": 0, "report": 0}},
	} {
		s.write(fmt.Sprintf("\n%d. %s\n", i+1, chapter.title))
		if chapter.before != nil {
			chapter.before()
		}
		if err := s.scale(ctx, chapter.replicas); err != nil {
			return err
		}
		if chapter.after != nil {
			chapter.after()
		}
	}
	s.showNodes()
	return nil
}

// scale sets replica counts, and waits until those pods run and every node is open and in use.
func (s *story) scale(ctx context.Context, replicas map[string]int) error {
	maps.Copy(s.replicas, replicas)
	for name, count := range replicas {
		if err := sandbox.Edit(s.cluster, "default", name, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(count)) }); err != nil {
			return err
		}
	}
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, chapterTimeout, false, func(context.Context) (bool, error) { return s.atRest(), nil })
	if cause := context.Cause(ctx); cause != nil {
		return fmt.Errorf("the demo was stopped: %w", cause)
	}
	if err != nil {
		return fmt.Errorf("the cluster did not come to rest in %s", chapterTimeout)
	}
	s.say(fmt.Sprintf("Pods running: %d. Nodes: %d, for %.4f USD/h.", len(s.workloadPods()), len(s.cloud.Instances()), s.price()))
	return nil
}

func (s *story) workloadPods() []*corev1.Pod {
	return slices.DeleteFunc(sandbox.List[*corev1.Pod](s.cluster), func(pod *corev1.Pod) bool { return pod.Namespace != "default" })
}

func (s *story) atRest() bool {
	lacking, used := maps.Clone(s.replicas), map[string]bool{}
	for _, pod := range s.workloadPods() {
		if pod.Status.Phase != corev1.PodRunning {
			return false
		}
		lacking[pod.Labels["app"]]--
		used[pod.Spec.NodeName] = true
	}
	maps.DeleteFunc(lacking, func(_ string, count int) bool { return count == 0 })
	nodes := sandbox.List[*corev1.Node](s.cluster)
	return len(lacking) == 0 && len(nodes) == len(s.cloud.Instances()) &&
		!slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !used[node.Name] || len(node.Spec.Taints) > 0 })
}

func (s *story) breakNextMachine() {
	var broken atomic.Bool
	s.cloud.SetQuirks(func(sim.Instance) sim.Quirks { return sim.Quirks{NeverJoin: !broken.Swap(true)} })
}

func (s *story) price() (price float64) {
	for _, machine := range s.cloud.Instances() {
		price += machine.Price
	}
	return price
}

func (s *story) showSpread() {
	byZone := map[string]int{}
	for _, pod := range s.workloadPods() {
		if pod.Labels["app"] == "web" {
			byZone[sandbox.Get[*corev1.Node](s.cluster, "", pod.Spec.NodeName).Labels[corev1.LabelTopologyZone]]++
		}
	}
	var counts []string
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		counts = append(counts, strconv.Itoa(byZone[zone])+" in "+zone)
	}
	s.say("Pods of web: " + strings.Join(counts, ", ") + ".")
}

func (s *story) showNodes() {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nNODE\tTYPE\tZONE\tCAPACITY\tPODS\tUSD/H")
	nodes, pods := sandbox.List[*corev1.Node](s.cluster), map[string]int{}
	for _, pod := range s.workloadPods() {
		pods[pod.Spec.NodeName]++
	}
	for _, node := range nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\n", node.Name, node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelTopologyZone],
			node.Labels[api.LabelCapacityType], pods[node.Name], node.Labels[sim.LabelPrice])
	}
	table.Flush()
	s.write(fmt.Sprintf("%s\n%d nodes for %.4f USD per hour. Next, try: joiner plan -f examples/nodepool.yaml -f examples/web.yaml\n",
		text.String(), len(nodes), s.price()))
}
