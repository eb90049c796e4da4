package controlplane

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestObjectsOutliveTheAPIServer(t *testing.T) {
	cluster := Start(t, Options{NoScheduler: true, NoControllerManager: true})
	require.Contains(t, cluster.Kubectl("get", "crds"), "nodeclaims.karpenter.sh")
	cluster.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept}")
	get := func() error {
		_, err := cluster.Client.CoreV1().ConfigMaps("default").Get(t.Context(), "kept", metav1.GetOptions{})
		return err
	}

	cluster.StopAPIServer()
	require.Error(t, get())
	cluster.StartAPIServer()
	require.NoError(t, get())
}

func TestProgramEndsWhenItsTestDies(t *testing.T) {
	process := Spawn(t, nil, "sleep", "1000")
	// The kernel does the same to the descriptors of a killed process.
	require.NoError(t, process.lifeline.Close())
	require.ErrorContains(t, process.Wait(), "killed")
}

func TestAFreePortIsNotGivenOutAgain(t *testing.T) {
	given := sets.New[int]()
	for range 500 {
		given.Insert(FreePorts(t, 1)...)
	}
	require.Equal(t, 500, given.Len())
}
