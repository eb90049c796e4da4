package live

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/cost"
	"joiner.dev/joiner/cli/daemon"
	"joiner.dev/joiner/cli/doctor"
	"joiner.dev/joiner/cli/explain"
	"joiner.dev/joiner/cli/plan"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

func TestMain(m *testing.M) {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

var commands = map[string]func(context.Context, []string, cli.Streams) error{"cost": cost.Run, "plan": plan.Run, "explain": explain.Run, "doctor": doctor.Run}

// joiner runs a command, and returns its output and its exit status. An error follows the output.
func joiner(t *testing.T, input string, args ...string) (string, int) {
	var out, complaints strings.Builder
	err := commands[args[0]](t.Context(), args[1:], cli.Streams{In: strings.NewReader(input), Out: &out, Err: &complaints})
	if cli.ExitCode(err) != 0 && cli.ExitCode(err) != 3 {
		fmt.Fprintln(&out, err)
	}
	t.Logf("joiner %s\n%s%s", strings.Join(args, " "), &complaints, &out)
	return out.String(), cli.ExitCode(err)
}

func requireAll(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		require.Regexp(t, pattern, text)
	}
}

func eventually(t *testing.T, look func() string, patterns ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		text := look()
		for _, pattern := range patterns {
			assert.Regexp(t, pattern, text)
		}
	}, 2*time.Minute, 200*time.Millisecond)
}

// log is what a daemon has written.
type log struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (l *log) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

// startDaemon runs the daemon on free loopback ports until stop is called or the test ends.
func startDaemon(t *testing.T, args ...string) (logged *log, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	logged, done := &log{}, make(chan error, 1)
	args = append([]string{"--bind-address", "127.0.0.1", "--metrics-port", "0", "--health-probe-port", "0", "--log-format", "text"}, args...)
	settings, err := daemon.ParseSettings(cli.Command{}, args, nil)
	require.NoError(t, err)
	go func() { done <- daemon.Run(ctx, settings, "test", settings.Logger(logged)) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
		t.Log(logged)
	})
	t.Cleanup(stop)
	return logged, stop
}

// auditedCluster is a real control plane with an account that may only read.
type auditedCluster struct {
	*controlplane.Cluster
	// reader is that account's kubeconfig, and audit the record of its requests.
	reader, audit string
}

func startCluster(t *testing.T, options controlplane.Options) *auditedCluster {
	c := &auditedCluster{audit: filepath.Join(t.TempDir(), "audit")}
	options.APIServerFlags = []string{"--audit-log-path", c.audit, "--audit-policy-file", filepath.Join(controlplane.Root(t), "test", "live", "testdata", "audit-policy.yaml")}
	c.Cluster = controlplane.Start(t, options)
	c.Kubectl("apply", "-f", "testdata/read-only.yaml")
	c.reader = c.kubeconfigOf(t, "default", "reader")
	return c
}

func (c *auditedCluster) kubeconfigOf(t *testing.T, namespace, account string) string {
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	require.NoError(t, err)
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(c.Kubectl("create", "token", "-n", namespace, account))}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}

// requireOnlyReads fails if the reader so much as tried to write.
func (c *auditedCluster) requireOnlyReads(t *testing.T) {
	t.Helper()
	record, err := os.ReadFile(c.audit)
	require.NoError(t, err)
	verbs := regexp.MustCompile(`"verb":"\w+"`).FindAllString(string(record), -1)
	slices.Sort(verbs)
	require.Contains(t, verbs, `"verb":"list"`)
	require.Subset(t, []string{`"verb":"get"`, `"verb":"list"`, `"verb":"watch"`}, slices.Compact(verbs))
}

// startAccount returns a fake AWS account whose machines join the cluster, and the flags that lead to it.
func startAccount(t *testing.T, c *auditedCluster) (*fakeec2.Server, []string) {
	fake, err := fakeec2.New(fakeec2.Options{Sim: sim.Options{Client: c.Client, BootTime: time.Second}})
	require.NoError(t, err)
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	var kubelets sync.WaitGroup
	kubelets.Go(func() { _ = fake.Fleet.RunKubelets(t.Context()) })
	t.Cleanup(kubelets.Wait)
	return fake, []string{"--cluster-name", "test", "--aws-endpoint", server.URL}
}

// requireOnlyQuestions fails if the account has had a call other than a read since it had the given ones.
func requireOnlyQuestions(t *testing.T, fake *fakeec2.Server, before map[string]int) {
	t.Helper()
	require.NotEqual(t, before, fake.Calls())
	for action, count := range fake.Calls() {
		if count != before[action] {
			require.Regexp(t, `^(Describe|Get|List)`, action)
		}
	}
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
---
`

// nodePool removes a node two seconds after it has emptied. The version is a label on its nodes.
func nodePool(name, version string) string {
	return fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 2s}
  template:
    metadata: {labels: {team: %[1]s, version: %q}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c6a.xlarge]}
---
`, name, version)
}

func deployment(name string, replicas int, cpu, nodeSelector string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {%[4]s}
      containers: [{name: main, image: none, resources: {requests: {cpu: %[3]s}}}]
---
`, name, replicas, cpu, nodeSelector)
}

func (c *auditedCluster) awaitRunning(t *testing.T, pods int) {
	t.Helper()
	eventually(t, func() string { return c.Kubectl("get", "pods", "-o", "jsonpath={.items[*].status.phase}") }, fmt.Sprintf(`^(Running ?){%d}$`, pods))
	eventually(t, func() string { return c.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec.taints}") }, `^\s*$`)
}

func (c *auditedCluster) nameOf(kind, selector string) string {
	return c.Kubectl("get", kind, "-l", selector, "-o", "jsonpath={.items[*].metadata.name}")
}

func daemonSet(name, cpu string) string {
	return strings.NewReplacer("Deployment", "DaemonSet", "  replicas: 1\n", "").Replace(deployment(name, 1, cpu, ""))
}
