package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/test/rig"
)

func TestNoNodeIsBoughtUntilThereIsCapacityForAPodsVolume(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		capacity := func(name, size string) *storagev1.CSIStorageCapacity {
			return &storagev1.CSIStorageCapacity{
				ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}, StorageClassName: "disks",
				NodeTopology: &metav1.LabelSelector{}, Capacity: new(resource.MustParse(size)),
			}
		}
		r.Add(rig.Pool("default", "c6a.large"), capacity("little", "1Gi"),
			&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "example.com"}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)}},
			&storagev1.StorageClass{
				ObjectMeta: metav1.ObjectMeta{Name: "disks"}, Provisioner: "example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			},
			&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data", Namespace: "default"}, Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: new("disks"),
				Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}},
			}},
			rig.Deployment("db", 1, "1", func(pod *corev1.PodTemplateSpec) {
				pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
				}}}
			}))
		r.Pass(time.Minute)
		assert.Zero(t, r.Launches())
		assert.Contains(t, r.Events("VolumeUnavailable"), "has capacity for")
		r.Add(capacity("plenty", "1Ti"))
		r.AwaitRunning("db", 1, time.Minute+upSoon)
	})
}
