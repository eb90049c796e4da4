package sim_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/store"
	"joiner.dev/joiner/test/controlplane"
)

// machine is a g4dn.xlarge in a sandbox, launched just now, that registers as "n" after 20 seconds.
type machine struct {
	*sandbox.Cluster
	fleet  *sim.Fleet
	client *sandbox.Client
	id     string
}

func withMachine(t *testing.T, quirks sim.Quirks, story func(*testing.T, machine)) {
	synctest.Test(t, func(t *testing.T) {
		m := machine{Cluster: sandbox.New(sandbox.Options{})}
		m.client = m.Client("kubelet")
		m.fleet = sim.NewFleet(sim.Options{Client: m.client.Clientset(), BootTime: 20 * time.Second, ReadyTime: 5 * time.Second})
		quirks.NodeName = "n"
		m.fleet.SetQuirks(func(sim.Instance) sim.Quirks { return quirks })
		go m.Run(t.Context())
		go func() { _ = m.fleet.RunKubelets(t.Context()) }()
		m.id = m.start("first").ID
		story(t, m)
	})
}

func (m machine) start(launchID string) sim.Instance {
	instances, _ := m.fleet.Start(launchID, 1, sim.Request{Labels: spec.Labels, Taints: spec.Taints, Choices: []api.Choice{
		{InstanceType: "g4dn.xlarge", CapacityType: api.OnDemand, Zones: []string{"us-east-1b"}},
	}})
	return instances[0]
}

func (m machine) node() *corev1.Node          { return sandbox.Get[*corev1.Node](m, "", "n") }
func (m machine) pod(name string) *corev1.Pod { return sandbox.Get[*corev1.Pod](m, "default", name) }

func (m machine) taints() (keys []string) {
	for _, taint := range m.node().Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return keys
}

func ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == "Ready" && c.Status == "True" })
}

func boundPod(name, node, cpu string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
		Name: "c", Image: "c", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
	}}}}
}

func TestNodeRegistersThenTurnsReady(t *testing.T) {
	withMachine(t, sim.Quirks{}, func(t *testing.T, m machine) {
		pass(19 * time.Second)
		require.Nil(t, m.node())
		pass(2 * time.Second)
		require.False(t, ready(m.node()))
		require.Empty(t, sandbox.List[*storagev1.CSINode](m))
		require.Subset(t, m.node().Labels, map[string]string{api.LabelNodePool: "default", sim.LabelPrice: "0.526", corev1.LabelTopologyZone: "us-east-1b"})
		require.NotContains(t, m.node().Labels, "node-role.kubernetes.io/worker")
		pass(time.Hour)
		require.True(t, ready(m.node()))
		require.Equal(t, []string{api.TaintNotReady}, m.taints())
		require.Len(t, sandbox.List[*storagev1.CSINode](m), 1)

		require.NoError(t, m.Delete(m.node()))
		pass(time.Hour)
		require.Nil(t, m.node(), "a kubelet registers once")
		require.Empty(t, sandbox.List[*storagev1.CSINode](m))
	})
}

func TestBrokenMachines(t *testing.T) {
	withMachine(t, sim.Quirks{NeverJoin: true}, func(t *testing.T, m machine) {
		pass(time.Hour)
		require.Nil(t, m.node())
	})
	withMachine(t, sim.Quirks{NeverReady: true, NoDevices: true, Allocatable: corev1.ResourceList{"cpu": resource.MustParse("1")}}, func(t *testing.T, m machine) {
		pass(time.Hour)
		require.False(t, ready(m.node()))
		require.NotContains(t, m.node().Status.Allocatable, corev1.ResourceName("nvidia.com/gpu"))
		require.EqualValues(t, 1, m.node().Status.Allocatable.Cpu().Value())
	})
}

func TestNodeWaitsForItsDaemons(t *testing.T) {
	withMachine(t, sim.Quirks{
		DevicePlugin: "agent",
		Taints:       []corev1.Taint{{Key: "brief", Effect: "NoSchedule"}},
		Agents:       []sim.Agent{{TaintKey: "brief", After: time.Minute}},
	}, func(t *testing.T, m machine) {
		pass(79 * time.Second)
		require.Contains(t, m.taints(), "brief")
		pass(2 * time.Second)
		require.NotContains(t, m.taints(), "brief")
		require.NotContains(t, m.node().Status.Allocatable, corev1.ResourceName("nvidia.com/gpu"))

		require.NoError(t, m.Apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: {tolerations: [{operator: Exists}]}}}}`))
		pass(time.Second)
		require.True(t, ready(m.node()))
		require.Contains(t, m.node().Status.Allocatable, corev1.ResourceName("nvidia.com/gpu"))
		require.Equal(t, []string{api.TaintNotReady}, m.taints())
	})
}

func TestPodsAreAdmittedAsByAKubelet(t *testing.T) {
	withMachine(t, sim.Quirks{}, func(t *testing.T, m machine) {
		pass(time.Minute)
		pods := []*corev1.Pod{boundPod("a", "n", "3"), boundPod("b", "n", "1"), boundPod("c", "n", "0"), boundPod("d", "n", "0"), boundPod("e", "n", "920m")}
		pods[0].Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
		pods[2].Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, HostIP: "10.0.0.1"}}
		pods[3].Spec.NodeSelector = map[string]string{"a": "b"}
		for _, pod := range pods {
			require.NoError(t, m.Create(pod))
		}
		pass(time.Minute)
		var states []string
		for _, pod := range sandbox.List[*corev1.Pod](m) {
			states = append(states, string(pod.Status.Phase)+pod.Status.Reason)
		}
		require.Equal(t, []string{"Running", "FailedOutOfcpu", "FailedNodePorts", "FailedNodeAffinity", "Running"}, states)
		require.Equal(t, len(pods), m.client.Counts()[sandbox.Call{Verb: "update", Resource: "pods/status"}])
	})
}

func TestPodsTakeTheirTime(t *testing.T) {
	withMachine(t, sim.Quirks{}, func(t *testing.T, m machine) {
		pass(time.Minute)
		slow, job := boundPod("slow", "n", "1"), boundPod("job", "n", "1")
		slow.Spec.TerminationGracePeriodSeconds = new(int64(300))
		slow.Spec.Containers[0].ReadinessProbe = &corev1.Probe{InitialDelaySeconds: 30}
		slow.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 120}}}
		job.Annotations = map[string]string{sim.AnnotationRunFor: "30s"}
		require.NoError(t, m.Create(slow, job))
		pass(29 * time.Second)
		require.False(t, store.Ready(m.pod("slow")))
		require.Equal(t, corev1.PodRunning, m.pod("job").Status.Phase)
		pass(time.Second)
		require.True(t, store.Ready(m.pod("slow")))
		require.Equal(t, corev1.PodSucceeded, m.pod("job").Status.Phase)

		require.NoError(t, m.Delete(slow))
		pass(119 * time.Second)
		require.NotNil(t, m.pod("slow"))
		pass(time.Second)
		require.Nil(t, m.pod("slow"))
	})
}

func TestNodeComesBack(t *testing.T) {
	for name, outage := range map[string][2]func(machine){
		"after a partition":    {func(m machine) { m.fleet.Partition(m.id, true) }, func(m machine) { m.fleet.Partition(m.id, false) }},
		"under a reused name":  {func(m machine) { m.fleet.Stop(m.id) }, func(m machine) { m.start("second") }},
		"after an API failure": {func(m machine) { m.client.Cut() }, func(m machine) { m.client.Restore() }},
	} {
		withMachine(t, sim.Quirks{}, func(t *testing.T, m machine) {
			pass(time.Minute)
			require.NoError(t, m.Create(boundPod("p", "n", "1")))
			pass(time.Second)
			outage[0](m)
			pass(time.Minute)
			require.False(t, ready(m.node()) || store.Ready(m.pod("p")), name)
			outage[1](m)
			pass(3 * time.Minute)
			require.True(t, ready(m.node()) && store.Ready(m.pod("p")), name)
			require.Contains(t, m.node().Spec.ProviderID, m.id, name)
		})
	}
}

func TestKubeletsCarryOnAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := sandbox.New(sandbox.Options{})
		go cluster.Run(t.Context())
		options := sim.Options{Client: cluster.Client("cloud").Clientset(), Namespace: "kube-system"}
		first, second := sim.New(options), sim.New(options)
		_, err := second.Machines(t.Context())
		require.NoError(t, err)
		ctx, crash := context.WithCancel(t.Context())
		go func() { _ = first.RunKubelets(ctx) }()
		_, err = launch(ctx, first, spec, "a", 1)
		require.NoError(t, err)
		node := first.Instances()[0].NodeName()
		require.NoError(t, cluster.Create(boundPod("running", node, "1")))
		pass(200 * time.Millisecond)
		crash()
		pass(200 * time.Millisecond)

		require.NoError(t, cluster.Create(boundPod("late", node, "1")))
		go func() { _ = second.RunKubelets(t.Context()) }()
		pass(time.Hour)
		require.True(t, store.Ready(sandbox.Get[*corev1.Pod](cluster, "default", "running")))
		require.Equal(t, "OutOfcpu", sandbox.Get[*corev1.Pod](cluster, "default", "late").Status.Reason)
	})
}

func TestKubeletsServeARealControlPlane(t *testing.T) {
	cluster := controlplane.Start(t, controlplane.Options{NoCRDs: true})
	provider := sim.New(sim.Options{Client: cluster.Client, Namespace: "kube-system", ReadyTime: time.Second})
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- provider.RunKubelets(ctx) }()
	defer func() {
		cancel()
		require.NoError(t, <-stopped)
	}()
	open := spec
	open.Taints = nil
	_, err := launch(ctx, provider, open, "a", 1)
	require.NoError(t, err)
	node := provider.Instances()[0].NodeName()

	const patience = "--timeout=2m"
	cluster.Kubectl("run", "small", "--image=c")
	cluster.Kubectl("wait", "--for=condition=Ready", "pod/small", patience)
	_, err = cluster.Client.CoreV1().Pods("default").Create(ctx, boundPod("large", node, "2"), metav1.CreateOptions{})
	require.NoError(t, err)
	cluster.Kubectl("wait", "--for=jsonpath={.status.reason}=OutOfcpu", "pod/large", patience)
	cluster.Kubectl("delete", "pod/small", patience)
	cluster.Kubectl("get", "--namespace=kube-node-lease", "lease/"+node, "csinode/"+node)
}
