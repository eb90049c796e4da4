package evict_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func single(changes ...func(*corev1.PodTemplateSpec)) *appsv1.Deployment {
	return rig.Deployment("web", 1, "1", append(changes, rig.ReadyAfter(30))...)
}

func generation(r *rig.Rig) int64 {
	return sandbox.Get[*appsv1.Deployment](r.Cluster, "default", "web").Generation
}

func mounting(r *rig.Rig, mode corev1.PersistentVolumeAccessMode) func(*corev1.PodTemplateSpec) {
	r.Add(
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data"}},
		&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "data", Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "data", AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
		})
	return func(pod *corev1.PodTemplateSpec) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
}

func wishing(surge string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) { pod.Annotations = map[string]string{api.AnnotationSurge: surge} }
}

func recreating(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return d
}

func TestASingleReplicaMovesWithoutAGapWhereTwoCopiesMayRun(t *testing.T) {
	for name, test := range map[string]struct {
		deployment func(*rig.Rig) *appsv1.Deployment
		fewest     int
	}{
		"by default":            {func(*rig.Rig) *appsv1.Deployment { return single() }, 1},
		"spread over zones":     {func(*rig.Rig) *appsv1.Deployment { return single(rig.Spread(corev1.LabelTopologyZone)) }, 1},
		"with a shared volume":  {func(r *rig.Rig) *appsv1.Deployment { return single(mounting(r, corev1.ReadWriteMany)) }, 1},
		"asked for by its pod":  {func(*rig.Rig) *appsv1.Deployment { return recreating(single(wishing("true"))) }, 1},
		"not with its own disk": {func(r *rig.Rig) *appsv1.Deployment { return single(mounting(r, corev1.ReadWriteOnce)) }, 0},
		"not under Recreate":    {func(*rig.Rig) *appsv1.Deployment { return recreating(single()) }, 0},
		"not if it opts out":    {func(*rig.Rig) *appsv1.Deployment { return single(wishing("false")) }, 0},
		"not with maxSurge 0": {func(*rig.Rig) *appsv1.Deployment {
			d := single()
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%")), MaxUnavailable: new(intstr.FromInt(1))}
			return d
		}, 0},
		"under minAvailable 1": {func(r *rig.Rig) *appsv1.Deployment {
			pdb := rig.PDB("web", 0)
			pdb.Spec.MaxUnavailable, pdb.Spec.MinAvailable = nil, new(intstr.FromInt(1))
			r.Add(pdb)
			return single()
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", small), test.deployment(r))
				fewest, before := r.WatchReady(), generation(r)
				relabel(r, "version", "2")
				r.Pass(rig.BootTime)
				assert.Empty(t, r.Evicted(), "its place is not ready")
				awaitGone(r, old, 40*time.Second)
				r.AwaitReady(time.Minute)
				assert.Equal(t, []int{test.fewest, 1, 2}, []int{fewest("web"), len(r.Pods("web")), r.Launches()})
				assert.Equal(t, before, generation(r))
			})
		})
	}
}

func TestASingleReplicaThatTurnsReadyDuringItsDrainBuysOneNode(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", small), single(rig.Spread(corev1.LabelTopologyZone), func(pod *corev1.PodTemplateSpec) {
			pod.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "1m"}
		}))
		r.AwaitRunning("web", 1, time.Minute)
		old := []string{r.Nodes()[0].Name}
		r.Remove(r.Claims()[0])
		awaitGone(r, old, 3*time.Minute)
		r.AwaitReady(time.Minute)
		assert.Equal(t, 2, r.Launches())
	})
}

func TestMaxUnavailableOfZeroStillMeansNever(t *testing.T) {
	for _, when := range []string{"before", "during the surge"} {
		t.Run(when, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", small), single())
				pod := r.Pods("web")[0]
				if r.Remove(r.Nodes()[0]); when != "before" {
					awaitRelease(r)
				}
				r.Add(rig.PDB("web", 0))
				r.Pass(20 * time.Minute)
				assert.Equal(t, 1, left(r, old))
				require.Len(t, r.Pods("web"), 1)
				assert.Equal(t, []any{pod.UID, pod.Labels, pod.OwnerReferences}, []any{r.Pods("web")[0].UID, r.Pods("web")[0].Labels, r.Pods("web")[0].OwnerReferences})
			})
		})
	}
}

func TestAReleasedPodIsNeverLeftBehind(t *testing.T) {
	pause := func(r *rig.Rig) {
		r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = map[string]string{api.AnnotationPause: "true"} })
	}
	for name, test := range map[string]struct {
		then func(*rig.Rig)
		pods int
	}{
		"Joiner restarts":                       {func(r *rig.Rig) { r.Stop(); r.Pass(10 * time.Minute); r.Start() }, 1},
		"the move is called off":                {pause, 1},
		"that happens while Joiner is down":     {func(r *rig.Rig) { r.Stop(); pause(r); r.Start() }, 1},
		"the Deployment is scaled to nothing":   {func(r *rig.Rig) { r.Scale("web", 0) }, 0},
		"it is deleted, and Joiner never comes": {func(r *rig.Rig) { r.Stop(); r.Remove(single()) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				serve(r, rig.Pool("default", small), single())
				fewest := r.WatchReady()
				relabel(r, "version", "2")
				awaitRelease(r)
				test.then(r)
				r.Pass(time.Minute)
				assert.Empty(t, released(r))
				assert.Equal(t, []int{test.pods, test.pods}, []int{len(r.Pods("web")), fewest("web")})
			})
		})
	}
}

func TestASurgeWhoseSuccessorIsNeverReadyKeepsThePod(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), single())
		pod := r.Pods("web")[0]
		relabel(r, sim.LabelFault, "breaks-pods")
		r.Pass(7 * time.Minute)
		assert.Contains(t, r.Events("DisruptionCalledOff"), "no successor of the pod default/"+pod.Name)
		require.Len(t, r.Pods("web"), 1)
		assert.Equal(t, pod.UID, r.Pods("web")[0].UID)
		assert.Empty(t, released(r))
		relabel(r, "version", "3")
		awaitGone(r, old, 2*time.Minute)
	})
}

func TestAStoredSurgeIsScaledBackOrReported(t *testing.T) {
	for _, allowed := range []bool{true, false} {
		rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
			serve(r, rig.Pool("default", medium), single(), rig.Deployment("other", 3, "100m"))
			r.Stop()
			r.Scale("web", 2)
			_ = r.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "joiner-state"}})
			r.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "joiner-state"}, Data: map[string]string{
				"surges": `{"version":1,"value":{"default/web":{"pod":"a","podUID":"1","since":"2026-03-01T12:00:00Z"},
					"default/other":{"pod":"b","podUID":"2","since":"2026-03-01T12:00:00Z"},"default/gone":{}}}`,
			}})
			r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
				if request.Resource == "deployments/scale" && !allowed {
					return sandbox.Fault{Err: apierrors.NewForbidden(appsv1.Resource("deployments"), request.Name, errors.New("no right"))}
				}
				return sandbox.Fault{}
			})
			fewest := r.WatchReady()
			r.Start()
			if r.Pass(5 * time.Second); !allowed {
				assert.Contains(t, r.Events("SurgeLeft"), "kubectl -n default scale deployment web --replicas 1")
				r.Scale("web", 1)
			}
			r.Pass(2 * time.Minute)
			assert.Equal(t, []int{1, 1, 3}, []int{len(r.Pods("web")), fewest("web"), len(r.Pods("other"))})
			assert.JSONEq(t, `{"version":1,"value":{}}`, sandbox.Get[*corev1.ConfigMap](r.Cluster, "kube-system", "joiner-state").Data["surges"])
		})
	}
}

func TestASuccessorGetsAsLongToStartAsItsPodNeeded(t *testing.T) {
	for name, remove := range map[string]func(*rig.Rig){
		"drift":   func(r *rig.Rig) { relabel(r, "version", "2") },
		"deleted": func(r *rig.Rig) { r.Remove(r.Nodes()[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", small), rig.Deployment("web", 1, "1", rig.ReadyAfter(400)))
				fewest := r.WatchReady()
				remove(r)
				awaitGone(r, old, 8*time.Minute)
				assert.Equal(t, []int{1, 2}, []int{fewest("web"), r.Launches()})
			})
		})
	}
}
