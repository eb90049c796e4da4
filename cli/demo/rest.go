package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
)

const (
	chapterTimeout = time.Minute
	restPoll       = 50 * time.Millisecond
	// restPolls outlast the pool's consolidateAfter and a pass over the nodes, so that Joiner has had its turn.
	restPolls = 30
)

// awaitRest waits until the cluster has been settled for a while, and says what it costs then.
func (s *story) awaitRest(ctx context.Context) error {
	quiet := 0
	err := wait.PollUntilContextTimeout(ctx, restPoll, chapterTimeout, false, func(context.Context) (bool, error) {
		if quiet++; !s.settled() {
			quiet = 0
		}
		return quiet == restPolls, nil
	})
	if cause := context.Cause(ctx); cause != nil {
		return fmt.Errorf("the demo was stopped: %w", cause)
	}
	if err != nil {
		return fmt.Errorf("the cluster did not come to rest in %s", chapterTimeout)
	}
	s.say(fmt.Sprintf("Pods Ready: %d. Nodes: %d, for %.4f USD/h.", len(s.workloadPods()), len(s.cloud.Instances()), s.bill()))
	return nil
}

// settled reports whether every Deployment is rolled out, and every machine is an open node in use on the latest image.
func (s *story) settled() bool {
	// A version is its container image, which no two Deployments share.
	lacking, used := map[string]int32{}, map[string]bool{}
	for _, d := range sandbox.List[*appsv1.Deployment](s.cluster) {
		lacking[d.Spec.Template.Spec.Containers[0].Image] = *d.Spec.Replicas
	}
	for _, pod := range s.workloadPods() {
		if !serves(pod) {
			return false
		}
		lacking[pod.Spec.Containers[0].Image]--
		used[pod.Spec.NodeName] = true
	}
	for _, count := range lacking {
		if count != 0 {
			return false
		}
	}
	image := sandbox.Get[*corev1.ConfigMap](s.cluster, namespace, sim.ControlsName).Data[sim.KeyImage]
	return !slices.ContainsFunc(s.cloud.Instances(), func(machine sim.Instance) bool {
		node := sandbox.Get[*corev1.Node](s.cluster, "", machine.NodeName())
		return node == nil || !used[node.Name] || machine.ImageID != image ||
			slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	})
}
