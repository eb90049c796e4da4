package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/test/rig"
)

// addDatabase adds a pod that kube-scheduler has to bind, on a pool of its own whose node is the first to come up.
func addDatabase(r *rig.Rig, othersLater time.Duration, taints ...corev1.Taint) {
	r.Cloud.SetQuirks(func(machine sim.Instance) sim.Quirks {
		if machine.Type.Name == "r5a.large" {
			return sim.Quirks{}
		}
		return sim.Quirks{BootTime: rig.BootTime + othersLater}
	})
	memory := rig.Pool("memory", "r5a.large")
	memory.Spec.Template.Spec.Taints = taints
	r.Add(memory, rig.Pool("default", "c6a.large"),
		&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: "ebs.csi.aws.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		},
		&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("disk")},
		},
		rig.Deployment("web", 2, "1500m"))
	r.Pass(100 * time.Millisecond)
	r.Add(rig.Deployment("db", 1, "1500m", rig.OnPool("memory"), func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}
	}))
}

func TestANodeLeftToKubeSchedulerWaitsForPodsThatWouldTakeItsRoom(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		addDatabase(r, 10*time.Second)
		r.AwaitRunning("db", 1, upSoon+12*time.Second)
		r.AwaitRunning("web", 2, time.Second)
		assert.Equal(t, 3, r.Launches())
	})
}

func TestANodeLeftToKubeSchedulerDoesNotWaitForPodsThatCannotUseIt(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		addDatabase(r, 20*time.Second, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
		r.AwaitRunning("db", 1, upSoon)
		assert.Zero(t, r.Running("web"))
	})
}
