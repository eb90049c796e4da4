package sim_test

import (
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
)

func TestMachinesHaveTheSizeOfTheirClassAfterARestartToo(t *testing.T) {
	options := sim.Options{Client: sandbox.New(sandbox.Options{}).Client("cloud").Clientset(), Namespace: "kube-system"}
	first, second, large := sim.New(options), sim.New(options), spec
	large.Pool = spec.Pool.WithClass(&api.NodeClass{Spec: awsv1.EC2NodeClassSpec{
		AMIFamily: "Bottlerocket", Kubelet: &awsv1.Kubelet{MaxPods: new(int32(110))},
		BlockDeviceMappings: []awsv1.BlockDeviceMapping{{DeviceName: "/dev/xvdb", EBS: &awsv1.EBS{VolumeSize: "200Gi"}}},
	}})
	_, err := launch(t.Context(), first, large, "a", 1)
	require.NoError(t, err)
	_, err = second.Machines(t.Context())
	require.NoError(t, err)
	for _, provider := range []*sim.Provider{first, second} {
		room := provider.Instances()[0].Type.Allocatable
		require.Equal(t, []string{"2223Mi", "179Gi"}, []string{room.Memory().String(), room.StorageEphemeral().String()})
	}
}

// EC2 does not offer the second machine's type in its zone, and the third's does not exist.
const storedMachines = `{"a": {"At": "2000-01-01T00:00:00Z", "Request": {"provisioner": {"Kind": "NodePool", "Name": "default"}, "kubelet": {"maxPods": 50}}, "Instances": [
{"ProviderID": "sim:///us-east-1a/i-00000000000100000", "ID": "i-00000000000100000", "InstanceType": "c6a.large", "Zone": "us-east-1a", "CapacityType": "spot"},
{"ProviderID": "sim:///us-east-1a/i-00000000000200000", "ID": "i-00000000000200000", "InstanceType": "trn1.2xlarge", "Zone": "us-east-1a", "CapacityType": "spot"},
{"ProviderID": "sim:///us-east-1a/i-00000000000300000", "ID": "i-00000000000300000", "InstanceType": "c5.8xlarge", "Zone": "us-east-1a", "CapacityType": "spot"}]}}`

func TestStoredMachinesThatTheCatalogDoesNotOfferKeepRunning(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte(storedMachines))
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	client := sandbox.New(sandbox.Options{}).Client("cloud").Clientset()
	_, err = client.CoreV1().ConfigMaps("kube-system").Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: sim.ConfigMapName}, BinaryData: map[string][]byte{"launches.v1.json.gz": packed.Bytes()},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	provider := sim.New(sim.Options{Client: client, Namespace: "kube-system"})
	machines, err := provider.Machines(t.Context())
	require.NoError(t, err)
	require.Len(t, machines, 3)
	for _, instance := range provider.Instances()[:2] {
		require.EqualValues(t, 50, instance.Type.Allocatable.Pods().Value(), instance.InstanceType)
	}
}
