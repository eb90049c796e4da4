package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

// asCommand makes the test binary run as the command itself.
const asCommand = "RUN_AS_FAKE_EC2"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	m.Run()
}

func control(t *testing.T, method, url, body string) (status int, reply []byte) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, reply
}

func connectProvider(t *testing.T, address string) *aws.Provider {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	config := aws.DefaultConfig()
	config.ClusterName, config.Endpoint = "test", address
	provider, err := aws.New(config, clock.RealClock{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return provider
}

func launchSpec(alias, family string) cloud.LaunchSpec {
	tags := map[string]string{fakeec2.DiscoveryTag: "test"}
	class := api.FromEC2NodeClass(&awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{
		Role: fakeec2.Role, AMIFamily: family, AMISelectorTerms: []awsv1.AMISelectorTerm{{Alias: alias}}, Kubelet: &awsv1.Kubelet{MaxPods: new(int32(12))},
		SubnetSelectorTerms: []awsv1.SubnetSelectorTerm{{Tags: tags}}, SecurityGroupSelectorTerms: []awsv1.SecurityGroupSelectorTerm{{Tags: tags}},
	}})
	return cloud.LaunchSpec{
		Pool:    (&api.Pool{Ref: api.Ref{Kind: api.KindNodePool, Name: "default"}}).WithClass(class),
		Choices: []api.Choice{{InstanceType: "c6a.large", CapacityType: api.OnDemand, Zones: []string{"us-east-1a", "us-east-1b"}}},
		Labels:  map[string]string{"family": family}, Taints: []corev1.Taint{{Key: api.TaintNotReady, Effect: corev1.TaintEffectNoSchedule}},
	}
}

func TestMachinesJoinARealClusterFromTheirUserData(t *testing.T) {
	cluster := controlplane.Start(t, controlplane.Options{NoCRDs: true, NoScheduler: true, NoControllerManager: true})
	port := controlplane.FreePorts(t, 1)[0]
	address := fmt.Sprintf("http://127.0.0.1:%d", port)
	process := controlplane.Spawn(t, []string{asCommand + "=1"}, os.Args[0], "--kubeconfig", cluster.Kubeconfig, "--port", fmt.Sprint(port), "--boot-time", "0")
	require.Eventually(t, func() bool { return strings.Contains(process.Output(), address) }, time.Minute, 10*time.Millisecond)
	provider := connectProvider(t, address)

	status, _ := control(t, http.MethodPut, address+"/fake/faults", `[{"action": "CreateFleet", "times": 1, "loseReply": true}]`)
	require.Equal(t, http.StatusNoContent, status)
	status, _ = control(t, http.MethodPut, address+"/fake/shortages", `[{"zone": "us-east-1a"}]`)
	require.Equal(t, http.StatusNoContent, status)
	status, _ = control(t, http.MethodPut, address+"/fake/faults", `[{"acton": "CreateFleet"}]`)
	require.Equal(t, http.StatusBadRequest, status)

	// The Custom family is given no user data here, so its machine has no way to join.
	launched := map[string]string{}
	for _, c := range [][2]string{{"al2023@latest", "Custom"}, {"al2023@latest", "AL2023"}, {"al2@latest", "AL2"}, {"bottlerocket@latest", "Bottlerocket"}} {
		request, err := provider.Prepare(t.Context(), launchSpec(c[0], c[1]))
		require.NoError(t, err)
		outcome, err := provider.Launch(t.Context(), api.Launch{ID: c[1], Started: time.Now(), Claims: []string{"claim"}, Request: request})
		require.NoError(t, err)
		launched[c[1]] = outcome.Machines[0].ProviderID
	}
	var nodes []corev1.Node
	require.Eventually(t, func() bool {
		list, err := cluster.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		nodes = list.Items
		return err == nil && len(nodes) == 3
	}, time.Minute, 20*time.Millisecond)
	for _, node := range nodes {
		require.Equal(t, launched[node.Labels["family"]], node.Spec.ProviderID)
		require.Equal(t, "us-east-1b", node.Labels[corev1.LabelTopologyZone])
		require.Equal(t, api.TaintNotReady, node.Spec.Taints[0].Key)
		require.EqualValues(t, 12, node.Status.Allocatable.Pods().Value())
	}

	status, _ = control(t, http.MethodPost, address+"/fake/interrupt", fmt.Sprintf(`{"id": %q, "kind": "MachineStopping"}`, launched["AL2"]))
	require.Equal(t, http.StatusNoContent, status)
	_, listing := control(t, http.MethodGet, address+"/fake/machines", "")
	var machines []fakeec2.Machine
	require.NoError(t, json.Unmarshal(listing, &machines))
	require.Len(t, machines, 3)
	require.NotEmpty(t, machines[0].JoinError)
}
