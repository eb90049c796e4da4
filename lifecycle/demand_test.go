package lifecycle_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestAPodKeepsItsNodeWhileItsVolumeIsMade(t *testing.T) {
	for name, test := range map[string]struct{ nominated, selected, volume string }{
		"nominated":       {nominated: "chosen"},
		"half bound":      {nominated: "chosen", volume: "disk"},
		"claim says node": {selected: "chosen"},
	} {
		t.Run(name, func(t *testing.T) {
			c := scenario.New(scenario.Pool("main", scenario.Type("small", 2, 8, 0.1, "a")))
			c.AddNode("chosen", scenario.MachineOf(c.Pools[0], "small", "a"))
			c.Classes = append(c.Classes, &storagev1.StorageClass{
				ObjectMeta: metav1.ObjectMeta{Name: "disks"}, Provisioner: scenario.Driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			})
			claim := &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: "data", Namespace: "default"},
				Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new("disks"), VolumeName: test.volume},
			}
			if test.selected != "" {
				claim.Annotations = map[string]string{volume.AnnSelectedNode: test.selected}
			}
			c.Claims = append(c.Claims, claim)
			c.Add(scenario.Pods("db", 1, "1", scenario.Mounts("data"), func(p *corev1.Pod) { p.Status.NominatedNodeName = test.nominated }))
			snapshot := c.Snapshot()
			snapshot.Pending = lifecycle.Demand(snapshot, func(scheduler.NodeInput) bool { return true })
			plan := scheduler.Solve(snapshot, c.Options)
			require.Len(t, plan.Existing, 1)
			assert.Equal(t, "chosen", plan.Existing[0].Node.Name)
			assert.Empty(t, plan.Nodes)
		})
	}
}
