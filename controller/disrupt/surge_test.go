package disrupt_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func surging(readyAfter int32) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{api.AnnotationSurge: "true"}
		pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{InitialDelaySeconds: readyAfter}
	}
}

func web(r *rig.Rig) appsv1.DeploymentSpec {
	return sandbox.Get[*appsv1.Deployment](r.Cluster, "default", "web").Spec
}

func awaitSurge(r *rig.Rig) {
	r.Await("the Deployment has a second replica", 5*time.Minute, func() bool { return *web(r).Replicas == 2 })
}

func TestASingleReplicasSuccessorIsReadyBeforeItGoes(t *testing.T) {
	for _, variant := range []string{"plain", "restart", "terminationGracePeriod"} {
		t.Run(variant, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				pool, pdb := rig.Pool("default", small), rig.PDB("web", 0)
				pdb.Spec.MaxUnavailable, pdb.Spec.MinAvailable = nil, new(intstr.FromInt(1))
				if r.Add(pdb); variant == "terminationGracePeriod" {
					pool.Spec.Template.Spec.TerminationGracePeriod = "1h"
				}
				old := serve(r, pool, 1, surging(30))
				r.Pass(time.Minute)
				seen, before := watch(r, 1), web(r)
				relabel(r, "version", "2")
				if awaitSurge(r); variant == "restart" {
					r.Restart()
				}
				r.Pass(3 * time.Minute)
				assert.Zero(t, left(r, old))
				assert.Equal(t, 1, seen().fewestReady)
				assert.Equal(t, before, web(r))
				assert.Equal(t, []int{1, 2}, []int{len(r.Pods("web")), r.Launches()})
				requireAtRest(r)
			})
		})
	}
}

func TestASurgeThatTimesOutKeepsThePodAndIsTakenBack(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *core.Options) { o.SurgeWait = time.Minute }}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), 1, surging(300))
		r.Pass(6 * time.Minute)
		before := web(r)
		relabel(r, "version", "2")
		awaitSurge(r)
		r.Pass(90 * time.Second)
		assert.Contains(t, r.Events("DisruptionCalledOff"), "was Ready within 1m0s")
		assert.Equal(t, before, web(r))
		assert.Empty(t, r.Evicted())
		assert.Equal(t, old, nodeNames(r))
	})
}

func TestASurgeIsTakenBackThoughItsNodeVanishedWhileJoinerWasDown(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), 1, surging(30))
		relabel(r, "version", "2")
		awaitSurge(r)
		r.Stop()
		r.EditNode(old[0], func(node *corev1.Node) { node.Finalizers = nil })
		r.Remove(r.Node(old[0]))
		r.Start()
		r.Pass(time.Minute)
		assert.EqualValues(t, 1, *web(r).Replicas)
	})
}

func TestASurgeLeavesAnotherNumberOfReplicasAlone(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), 1, surging(30))
		relabel(r, "version", "2")
		awaitSurge(r)
		r.Scale("web", 3)
		r.Pass(3 * time.Minute)
		assert.Zero(t, left(r, old))
		old = nodeNames(r)
		relabel(r, "version", "3")
		r.Pass(5 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.EqualValues(t, 3, *web(r).Replicas)
	})
}
