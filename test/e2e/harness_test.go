package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "joiner-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-ldflags=-w", "-o", binaries+"/", "joiner.dev/joiner", "joiner.dev/joiner/hack/fake-ec2").CombinedOutput()
})

func binary(t *testing.T, name string) string {
	t.Helper()
	output, err := build()
	require.NoError(t, err, string(output))
	return filepath.Join(binaries, name)
}

// sized returns the second figure if FULL is set.
func sized[T any](quick, full T) T {
	if os.Getenv("FULL") != "" {
		return full
	}
	return quick
}

// world is a control plane and a cloud.
type world struct {
	*controlplane.Cluster
	t *testing.T
	// flags connect a daemon to both.
	flags []string
	// fake is the address of hack/fake-ec2, or empty on the simulated cloud.
	fake string
	// restarted marks an API server that has had a moment in which it knew no roles.
	restarted bool
}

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

// onSim gives the daemon full rights, as it runs the kubelets too.
func onSim(t *testing.T) *world {
	t.Parallel()
	cluster := controlplane.Start(t, controlplane.Options{})
	return &world{Cluster: cluster, t: t, flags: []string{"--kubeconfig", cluster.Kubeconfig, "--cloud", "sim", "--sim-boot-time", "1s"}}
}

// onAWS runs the fake as a process of its own, and gives the daemon the chart's role and no more.
func onAWS(t *testing.T) *world {
	t.Parallel()
	cluster := controlplane.Start(t, controlplane.Options{})
	port := strconv.Itoa(controlplane.FreePorts(t, 1)[0])
	controlplane.Spawn(t, nil, binary(t, "fake-ec2"), "--kubeconfig", cluster.Kubeconfig, "--port", port, "--read-lag", "2s", "--page-size", "100")
	return joinFake(t, cluster, "http://127.0.0.1:"+port)
}

func joinFake(t *testing.T, cluster *controlplane.Cluster, address string) *world {
	w := &world{Cluster: cluster, t: t, fake: address}
	w.flags = []string{
		"--kubeconfig", w.restrictedKubeconfig(), "--cluster-name", "test", "--aws-region", fakeec2.Region, "--aws-endpoint", address,
		"--aws-read-lag", "5s", "--interruption-queue", fakeec2.Queue,
	}
	w.await("the fake answers", time.Minute, func() bool { _, ok := fetch(address + "/fake/calls"); return ok })
	w.Apply(nodeClass)
	return w
}

func (w *world) restrictedKubeconfig() string {
	manifests, err := os.ReadFile(filepath.Join(controlplane.Root(w.t), "deploy", "joiner.yaml"))
	require.NoError(w.t, err)
	documents := slices.DeleteFunc(strings.Split(string(manifests), "\n---\n"), func(d string) bool { return strings.Contains(d, "\nkind: Deployment\n") })
	w.Apply(strings.Join(documents, "\n---\n"))
	config, err := clientcmd.LoadFromFile(w.Kubeconfig)
	require.NoError(w.t, err)
	for _, user := range config.AuthInfos {
		user.Token = strings.TrimSpace(w.Kubectl("create", "token", "joiner", "--namespace", "kube-system"))
	}
	path := filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(*config, path))
	return path
}

// daemon is one Joiner process.
type daemon struct {
	*controlplane.Process
	metrics, probes string
}

func (w *world) spawn(flags ...string) *daemon {
	ports := controlplane.FreePorts(w.t, 2)
	flags = slices.Concat(w.flags, flags, []string{
		"--bind-address", "127.0.0.1", "--metrics-port", strconv.Itoa(ports[0]), "--health-probe-port", strconv.Itoa(ports[1]), "--log-format", "text",
		"--status-page=false",
	})
	d := &daemon{
		Process: controlplane.Spawn(w.t, fakeec2.Environment(), binary(w.t, "joiner"), flags...),
		metrics: fmt.Sprintf("http://127.0.0.1:%d/metrics", ports[0]), probes: fmt.Sprintf("http://127.0.0.1:%d", ports[1]),
	}
	w.t.Cleanup(func() {
		if !w.restarted {
			require.NotContains(w.t, d.Output(), "is forbidden: User", "the role lacks a right")
		}
	})
	return d
}

func (w *world) start(flags ...string) *daemon {
	d := w.spawn(flags...)
	w.await("the daemon is ready", time.Minute, func() bool { _, ok := fetch(d.probes + "/readyz"); return ok })
	return d
}

// metric returns the value of one series, or 0.
func (d *daemon) metric(series string) float64 {
	text, _ := fetch(d.metrics)
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			number, _ := strconv.ParseFloat(strings.TrimSpace(value), 64)
			return number
		}
	}
	return 0
}

var httpClient = &http.Client{Transport: &http.Transport{}, Timeout: 10 * time.Second}

func fetch(url string) (body string, ok bool) {
	response, err := httpClient.Get(url)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err == nil && response.StatusCode == http.StatusOK
}

// tellFake calls one of the fake's control routes.
func (w *world) tellFake(method, route, body string) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.fake+route, strings.NewReader(body))
	require.NoError(w.t, err)
	response, err := httpClient.Do(request)
	require.NoError(w.t, err)
	defer response.Body.Close()
	require.Less(w.t, response.StatusCode, 300)
}

// machines returns the provider IDs of the live machines, as the cloud itself knows them.
func (w *world) machines() []string {
	if w.fake == "" {
		ids, _ := w.TryKubectl("", "get", "configmap", "joiner-sim-machines", "--namespace", "kube-system", "-o", "jsonpath={.data.machines}")
		return slices.Sorted(strings.FieldsSeq(ids))
	}
	text, ok := fetch(w.fake + "/fake/machines")
	require.True(w.t, ok)
	var machines []fakeec2.Machine
	require.NoError(w.t, json.Unmarshal([]byte(text), &machines))
	var ids []string
	for _, machine := range machines {
		ids = append(ids, machine.ProviderID)
	}
	slices.Sort(ids)
	return ids
}

func (w *world) await(what string, within time.Duration, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(within); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			state, _ := w.TryKubectl("", "get", "nodepools,nodeclaims,nodes,pods", "-o", "wide")
			taints, _ := w.TryKubectl("", "get", "nodes", "-o", "jsonpath={.items[*].spec.taints[*].key}")
			w.t.Fatalf("not within %s: %s\ntaints: %s\n%s", within, what, taints, state[:min(len(state), 6000)])
		}
	}
}
