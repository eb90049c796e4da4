package scale

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkReports runs the built binary against 5,000 nodes and 150,000 pods, with the load as it was bought for and
// halved. The API server makes its objects up on the same cores, so the command's own CPU time is reported too.
func BenchmarkReports(b *testing.B) {
	for load, cpu := range map[string]string{"full": "560m", "halved": "280m"} {
		_, cluster := newLargeCluster(b, 5000, cpu)
		kube := httptest.NewServer(cluster)
		binary, kubeconfig := build(b, kube.URL)
		for _, command := range []string{"plan", "plan -o html", "cost --by workload", "explain nodes"} {
			b.Run(load+"/"+command, measure(binary, append(strings.Fields(command), "--kubeconfig", kubeconfig)))
		}
		kube.Close()
		dump := filepath.Join(b.TempDir(), "cluster.yaml")
		require.NoError(b, os.WriteFile(dump, dumpOf(5000, cpu), 0o600))
		for _, command := range []string{"plan", "cost --by workload"} {
			b.Run(load+"/dump/"+command, measure(binary, append(strings.Fields(command), "-f", dump)))
		}
	}
}

func measure(binary string, args []string) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			run := exec.Command(binary, args...)
			// The benchmark's own settings for the garbage collector are not the user's.
			run.Env = []string{}
			output, err := run.CombinedOutput()
			require.NoError(b, err, "%s", output[max(0, len(output)-2000):])
			b.ReportMetric((run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds(), "CPU-s")
			b.ReportMetric(float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
		}
	}
}

// dumpOf has little more than the fields that bear on a plan, so that so many pods fit in one file.
func dumpOf(nodes int, cpu string) []byte {
	dump := bytes.NewBufferString(dumpedPool)
	for i := range nodes {
		fmt.Fprintf(dump, dumpedNode, nodeName(i), instanceType, 'a'+i%3)
	}
	for i := range nodes * (podsPerNode - len(daemons)) {
		fmt.Fprintf(dump, dumpedPod, fmt.Sprint("service-", i/replicas), i, i/replicas%100, "ReplicaSet", cpu, 500+i/replicas%400, nodeName(i%nodes))
	}
	for i := range nodes * len(daemons) {
		fmt.Fprintf(dump, dumpedPod, daemons[i/nodes], i, 0, "DaemonSet", "100m", 128, nodeName(i%nodes))
	}
	return dump.Bytes()
}

const dumpedPool = `apiVersion: v1
kind: List
items:
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: default}
  spec:
    template:
      spec:
        requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [` + instanceType + `]}
`

const dumpedNode = `- apiVersion: v1
  kind: Node
  metadata:
    labels:
      karpenter.sh/capacity-type: on-demand
      karpenter.sh/nodepool: default
      node.kubernetes.io/instance-type: %[2]s
      topology.kubernetes.io/zone: us-east-1%[3]c
    name: %[1]s
  status:
    allocatable:
      cpu: 15890m
      memory: 27Gi
      pods: "234"
    conditions:
    - status: "True"
      type: Ready
`

const dumpedPod = `- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels:
      app: %[1]s
    name: %[1]s-%[2]d
    namespace: team-%[3]d
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: %[4]s
      name: %[1]s
      uid: %[1]s
    uid: %[1]s-%[2]d
  spec:
    containers:
    - image: %[1]s
      name: main
      resources:
        requests:
          cpu: %[5]s
          memory: %[6]dMi
    nodeName: %[7]s
  status:
    conditions:
    - status: "True"
      type: Ready
    phase: Running
`
