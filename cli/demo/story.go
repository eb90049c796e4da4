package demo

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
)

//go:embed cluster.yaml
var manifests string

// services are the Deployments that must stay up. The report is batch work, and ends.
var services = []string{"api", "cache", "checkout", "web"}

// story does what a cluster's users would. Every launch and removal is the controller's own choice.
type story struct {
	cluster *sandbox.Cluster
	cloud   *sim.Provider
	*narrator
}

type chapter struct {
	name, plot string
	begin      func() error
}

func (s *story) tell(ctx context.Context) error {
	ready := newAvailability()
	s.cluster.Observe(func(change sandbox.Change) {
		before, _ := change.Old.(*corev1.Pod)
		after, _ := change.New.(*corev1.Pod)
		ready.observe(before, after)
	})
	s.write("Joiner's real controller, on a cluster in memory and simulated machines. The cluster has no nodes yet.\n")
	var results []result
	for i, c := range []chapter{
		{"Scale-up", "four services and a large report fit nowhere.", func() error { return s.cluster.Apply(manifests) }},
		{"Release", "api rolls out a new version.", s.release},
		{"Repack", "the report ends, and leaves a few small pods on a large machine.", func() error { return s.scale(map[string]int{"report": 0}) }},
		{"Node rollout", "the cloud publishes a new image. checkout has one replica, and no service has a PodDisruptionBudget.", s.publishImage},
	} {
		s.write(fmt.Sprintf("\n%d. %s: %s\n", i+1, c.name, c.plot))
		if err := c.begin(); err != nil {
			return err
		}
		if err := s.awaitRest(ctx); err != nil {
			return err
		}
		results = append(results, result{chapter: c.name, nodes: len(s.cloud.Instances()), bill: s.bill(), fewestReady: ready.restart()})
	}
	s.write("\n" + summarize(results) + "\nNext, try: joiner plan -f examples/nodepool.yaml -f examples/web.yaml\n")
	return nil
}

func (s *story) scale(replicas map[string]int) error {
	for name, count := range replicas {
		if err := sandbox.Edit(s.cluster, "default", name, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(count)) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) release() error {
	return sandbox.Edit(s.cluster, "default", "api", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "api:2" })
}

func (s *story) publishImage() error {
	return sandbox.Edit(s.cluster, namespace, sim.ControlsName, func(c *corev1.ConfigMap) { c.Data[sim.KeyImage] = "ami-2" })
}

func (s *story) workloadPods() []*corev1.Pod {
	return slices.DeleteFunc(sandbox.List[*corev1.Pod](s.cluster), func(pod *corev1.Pod) bool { return pod.Namespace != "default" })
}

// bill is what the live machines cost in USD per hour.
func (s *story) bill() (price float64) {
	for _, machine := range s.cloud.Instances() {
		price += machine.Price
	}
	return price
}
