package scale

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/controlplane"
	"joiner.dev/joiner/test/rig"
)

const nodeClass = `
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: node-role
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: test}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: test}}]
`

// TestIdleDaemonOnALargeCluster runs the built binary, with its defaults, against an API server and an AWS
// account that live in the test's process. It takes twelve minutes, and reads /proc.
func TestIdleDaemonOnALargeCluster(t *testing.T) {
	nodes, err := strconv.Atoi(os.Getenv("SCALE_NODES"))
	if err != nil {
		t.Skip("set SCALE_NODES=5000 to measure the daemon")
	}
	// The span is two periods of the rarest idle work: a search for consolidation, and a listing of the machines.
	const warmUp, watched = time.Minute, 10 * time.Minute
	account, cluster := newLargeCluster(t, nodes, "560m")
	daemon, metrics := startDaemon(t, account, cluster)
	began := time.Now()
	require.Eventually(t, func() bool { return sum(scrape(metrics), "joiner_nodes") == float64(nodes) }, 10*time.Minute, time.Second)
	t.Logf("acting after %s and %.1f s of CPU", time.Since(began).Round(time.Second), sum(scrape(metrics), "process_cpu_seconds_total"))
	// Steering marks a few nodes and their pods at the start, at its own pace. The lease is written all the time.
	require.Eventually(t, func() bool { return len(cluster.takeWrites()) <= 1 }, 10*time.Minute, warmUp)

	before, since := sum(scrape(metrics), "process_cpu_seconds_total"), time.Now()
	time.Sleep(watched)
	after := scrape(metrics)
	share := (sum(after, "process_cpu_seconds_total") - before) / time.Since(since).Seconds()
	writes, peak := cluster.takeWrites(), peakMemory(t, daemon.Pid)
	t.Logf("%d nodes, %d pods: peak %.0f MiB, resident %.0f MiB, idle CPU %.2f%% of a core, writes %v",
		nodes, nodes*podsPerNode, peak/(1<<20), sum(after, "process_resident_memory_bytes")/(1<<20), 100*share, writes)
	assert.InDelta(t, nodes, sum(after, "joiner_nodes"), 0)
	assert.Less(t, peak, float64(1<<30))
	assert.Less(t, share, 0.02)
	for write := range writes {
		assert.Contains(t, write, "/leases/")
	}
}

// newLargeCluster takes the CPU request of each pod. The nodes are full at 560m.
func newLargeCluster(t testing.TB, nodes int, cpu string) (*fakeec2.Server, *apiServer) {
	account, err := fakeec2.New(fakeec2.Options{})
	require.NoError(t, err)
	small := sandbox.New(sandbox.Options{})
	pool := rig.Pool("default", instanceType)
	pool.Spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	require.NoError(t, small.Apply(nodeClass))
	require.NoError(t, small.Create(pool, rig.DaemonSet(daemons[0], "100m"), rig.DaemonSet(daemons[1], "100m")))
	for i := 0; i < nodes*podsPerNode/replicas; i += 4 {
		budget := rig.PDB(fmt.Sprint("service-", i), 1)
		budget.Namespace, budget.Status.DisruptionsAllowed = fmt.Sprint("team-", i%100), 1
		require.NoError(t, small.Create(budget))
	}
	for i := range 100 {
		require.NoError(t, small.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}}))
	}

	class := api.FromEC2NodeClass(sandbox.Get[*awsv1.EC2NodeClass](small, "", "default"))
	o := &objects{pool: api.FromNodePool(sandbox.Get[*v1.NodePool](small, "", pool.Name)).WithClass(class), born: dayOld(), cpu: cpu}
	for i := range nodes {
		machine, err := account.Plant(fakeec2.Machine{
			InstanceType: instanceType, Zone: fakeec2.Region + string(rune('a'+i%3)),
			Tags: map[string]string{"kubernetes.io/cluster/test": "owned", "eks:eks-cluster-name": "test", api.LabelNodePool: pool.Name, "Name": "test/default"},
		}, nil)
		require.NoError(t, err)
		o.machines = append(o.machines, machine)
	}
	core, storage := corev1.SchemeGroupVersion, storagev1.SchemeGroupVersion
	return account, &apiServer{rest: small.Client("joiner"), writes: map[string]int{}, collections: map[string]collection{
		"pods":                   collectionOf(core, "Pod", nodes*podsPerNode, o.pod),
		"nodes":                  collectionOf(core, "Node", nodes, o.node),
		"persistentvolumes":      collectionOf(core, "PersistentVolume", nodes, o.volume),
		"persistentvolumeclaims": collectionOf(core, "PersistentVolumeClaim", nodes, o.volumeClaim),
		"csinodes":               collectionOf(storage, "CSINode", nodes, o.csiNode),
		"volumeattachments":      collectionOf(storage, "VolumeAttachment", nodes, o.attachment),
		"nodeclaims":             collectionOf(v1.GroupVersion, api.KindNodeClaim, nodes, o.claim),
	}}
}

// build returns the binary, and a kubeconfig for a server.
func build(t testing.TB, server string) (binary, kubeconfig string) {
	folder := t.TempDir()
	binary, kubeconfig = filepath.Join(folder, "joiner"), filepath.Join(folder, "kubeconfig")
	output, err := exec.Command("go", "build", "-o", binary, "joiner.dev/joiner").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server), 0o600))
	return binary, kubeconfig
}

// startDaemon returns the process and the address of its metrics, beside which are its profiles.
func startDaemon(t *testing.T, account, cluster http.Handler) (*os.Process, string) {
	aws, kube := httptest.NewServer(account), httptest.NewServer(cluster)
	t.Cleanup(aws.Close)
	t.Cleanup(kube.Close)
	binary, kubeconfig := build(t, kube.URL)
	ports := controlplane.FreePorts(t, 3)
	daemon := exec.Command(binary, "--kubeconfig", kubeconfig, "--cluster-name", "test", "--aws-endpoint", aws.URL, "--enable-profiling", "--log-format", "text",
		"--bind-address", "127.0.0.1", "--metrics-port", strconv.Itoa(ports[0]), "--health-probe-port", strconv.Itoa(ports[1]), "--status-port", strconv.Itoa(ports[2]))
	daemon.Env, daemon.Stderr = fakeec2.Environment(), t.Output()
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait() // It was killed.
	})
	return daemon.Process, fmt.Sprintf("http://127.0.0.1:%d/metrics", ports[0])
}

// scrape returns "" while the daemon does not answer.
func scrape(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func sum(metrics, name string) (total float64) {
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			total += value
		}
	}
	return total
}

// peakMemory returns the most that a process has had resident, in bytes.
func peakMemory(t *testing.T, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	require.NoError(t, err)
	return kib * 1024
}
