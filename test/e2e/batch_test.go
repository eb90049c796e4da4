package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/test/controlplane"
)

// The manual's examples, and a pod with an extended resource that only a DeviceClass serves.
func TestGPUJobsGetTheirNodesAndKubeSchedulerAllocates(t *testing.T) {
	t.Parallel()
	const gate = "--feature-gates=DRAExtendedResource=true"
	root := controlplane.Root(t)
	cluster := controlplane.Start(t, controlplane.Options{
		CRDs:           []string{filepath.Join(root, "deploy", "crds"), filepath.Join(root, "deploy", "crds", "autoscaling")},
		APIServerFlags: []string{gate}, ControllerFlags: []string{gate}, SchedulerFlags: []string{gate},
	})
	w := &world{Cluster: cluster, t: t, flags: []string{"--kubeconfig", cluster.Kubeconfig, "--cloud", "sim", "--sim-boot-time", "1s"}}
	w.start()
	w.Apply(nodePool("default", "g4dn.xlarge", "sim.joiner.dev/fault: no-device-plugin", ""))
	w.Apply(`---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: classic},
  spec: {extendedResourceName: nvidia.com/gpu, selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com'"}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: classic, labels: {app: classic}}, spec: {containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]}}`)
	w.Kubectl("create", "-f", filepath.Join(root, "examples", "gpu-job.yaml"))
	w.await("the pods run", patience, func() bool { return strings.Count(w.Kubectl("get", "pods"), "Running") == 3 })
	assert.Equal(t, 3, strings.Count(w.Kubectl("get", "resourceclaims"), "allocated,reserved"))

	manual, err := os.ReadFile(filepath.Join(root, "docs", "batch.md"))
	require.NoError(t, err)
	w.Apply(regexp.MustCompile("(?s)apiVersion: v1\nkind: PodTemplate[^`]*").FindString(string(manual)))
	w.Kubectl("wait", "--for=condition=Provisioned", "provisioningrequest/four-workers", "--timeout", patience.String())
	assert.Len(t, w.machines(), 7)
	w.Kubectl("delete", "provisioningrequest", "four-workers")
	w.await("the unused nodes are given back", patience, func() bool { return len(w.machines()) == 3 })
	assert.Contains(t, w.Kubectl("get", "configmap", "joiner-state", "--namespace", "kube-system", "-o", "jsonpath={.data.devices}"), "NVIDIA L4")
}
