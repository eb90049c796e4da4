// Package controlplane gives a test a real Kubernetes control plane on free loopback ports.
package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options change the control plane. The zero value gives all components and Joiner's CRDs.
type Options struct {
	// CRDs are files or directories to install instead of deploy/crds.
	CRDs   []string
	NoCRDs bool

	NoScheduler         bool
	NoControllerManager bool
	// These are added to the usual flags.
	ControllerFlags, APIServerFlags, SchedulerFlags []string
}

// Cluster is a running control plane. It ends with its test.
type Cluster struct {
	// Kubeconfig is the path of a file that gives full rights, as Config and Client do.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface

	t         testing.TB
	options   Options
	state     string
	apiServer *Process
}

// Start returns a control plane that is ready for pods. Like Tool, it skips the test if a program is missing.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	Tool(t, "kubectl")
	c := &Cluster{t: t, options: options, state: t.TempDir()}
	c.Kubeconfig = filepath.Join(c.state, "kubeconfig")
	args := []string{"init", c.state}
	for _, port := range FreePorts(t, 3) {
		args = append(args, strconv.Itoa(port))
	}
	output, err := exec.Command(c.script(), args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	require.NoError(t, err)
	c.Config.QPS = -1
	c.Client, err = kubernetes.NewForConfig(c.Config)
	require.NoError(t, err)

	c.run("etcd", nil)
	c.StartAPIServer()
	c.installCRDs()
	if !options.NoScheduler {
		c.run("kube-scheduler", options.SchedulerFlags)
	}
	if options.NoControllerManager {
		c.Kubectl("create", "serviceaccount", "default")
	} else {
		c.await(c.run("kube-controller-manager", options.ControllerFlags), "/api/v1/namespaces/default/serviceaccounts/default")
	}
	return c
}

// For shares the control plane with a subtest, which then is the one that fails on an error.
func (c Cluster) For(t testing.TB) *Cluster {
	c.t = t
	return &c
}

func (c *Cluster) script() string { return filepath.Join(Root(c.t), "hack", "control-plane.sh") }

func (c *Cluster) run(component string, flags []string) *Process {
	c.t.Helper()
	path := "PATH=" + os.Getenv("PATH") + string(os.PathListSeparator) + filepath.Dir(Tool(c.t, component))
	return Spawn(c.t, []string{path}, c.script(), append([]string{"run", c.state, component}, flags...)...)
}

// StopAPIServer kills the API server. Its data stays.
func (c *Cluster) StopAPIServer() { c.apiServer.Stop() }

// StartAPIServer starts a stopped API server on its old port, and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.t.Helper()
	c.apiServer = c.run("kube-apiserver", c.options.APIServerFlags)
	c.await(c.apiServer, "/readyz")
	c.await(c.apiServer, "/api/v1/namespaces/default")
}

// await waits until the API server has something at the path, which the process is to bring about.
func (c *Cluster) await(process *Process, path string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	var last error
	for ctx.Err() == nil && !process.Exited() {
		err := c.Client.CoreV1().RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
		if err == nil {
			return
		}
		// The deadline's own error would hide the cause.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		time.Sleep(100 * time.Millisecond)
	}
	c.t.Fatalf("waiting for %s: %v", path, last)
}

func (c *Cluster) installCRDs() {
	c.t.Helper()
	if c.options.NoCRDs {
		return
	}
	paths := c.options.CRDs
	if len(paths) == 0 {
		paths = []string{filepath.Join(Root(c.t), "deploy", "crds")}
	}
	for _, path := range paths {
		c.Kubectl("create", "-f", path)
	}
	c.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
}

// Kubectl runs kubectl and returns its standard output. An error fails the test.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	output, err := c.TryKubectl("", args...)
	require.NoError(c.t, err)
	return output
}

// Apply applies manifests. An error fails the test.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	_, err := c.TryKubectl(manifests, "apply", "-f", "-")
	require.NoError(c.t, err)
}

// TryKubectl runs kubectl on the given input. An error holds what kubectl complained of.
func (c *Cluster) TryKubectl(input string, args ...string) (string, error) {
	c.t.Helper()
	own := []string{"--kubeconfig", c.Kubeconfig, "--cache-dir", filepath.Join(c.state, "cache")}
	cmd := exec.Command(Tool(c.t, "kubectl"), append(own, args...)...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, complaints.String())
	}
	return string(output), err
}
