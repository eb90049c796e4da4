package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/test/controlplane"
)

const leftBehind = `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: left, finalizers: [` + api.Finalizer + `]}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: left}
  requirements: []
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: left, finalizers: [` + api.ClassFinalizer + `]}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
`

func TestManualsCleanUpStrandsNothing(t *testing.T) {
	manual, err := os.ReadFile("../../docs/eks.md")
	require.NoError(t, err)
	script := regexp.MustCompile("(?s)```sh\n(release\\(\\).*?)```").FindSubmatch(manual)
	require.NotNil(t, script)

	cluster := controlplane.Start(t, controlplane.Options{NoScheduler: true, NoControllerManager: true})
	cluster.Apply(leftBehind)
	nodes := cluster.Client.CoreV1().Nodes()
	node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}, ObjectMeta: metav1.ObjectMeta{
		Name: "left", Labels: map[string]string{api.LabelNodePool: "default"}, Finalizers: []string{"example.com/other", api.Finalizer},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: api.KindNodeClaim, Name: "left", UID: "uid"}},
	}}
	for _, key := range []string{api.TaintNotReady, api.TaintUnregistered, api.TaintQueued, api.TaintAvoided, api.TaintDisrupted, "example.com/own"} {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	_, err = nodes.Create(t.Context(), node, metav1.CreateOptions{})
	require.NoError(t, err)

	cluster.Kubectl("run", "steered", "--image=pause", "--annotations="+api.AnnotationSteered+"=true", "--annotations="+corev1.PodDeletionCost+"=-1")
	cluster.Kubectl("run", "own", "--image=pause", "--annotations="+corev1.PodDeletionCost+"=7")
	cluster.Kubectl("run", "released", "--image=pause", "--labels="+api.LabelReleased+"=hash")

	command := exec.CommandContext(t.Context(), "bash", "-ec", string(script[1]))
	command.Env = []string{
		"KUBECONFIG=" + cluster.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + filepath.Dir(controlplane.Tool(t, "kubectl")) + ":" + os.Getenv("PATH"),
	}
	out, err := command.CombinedOutput()
	require.NoError(t, err, string(out))

	require.Equal(t, `own{"`+corev1.PodDeletionCost+`":"7"}steered`,
		cluster.Kubectl("get", "pods", "-o", "jsonpath={range .items[*]}{.metadata.name}{.metadata.annotations}{end}"))
	cluster.Kubectl("delete", "nodeclaims,ec2nodeclasses", "--all", "--timeout=1m")
	node, err = nodes.Get(t.Context(), node.Name, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, []string{"example.com/other"}, node.Finalizers)
	require.Empty(t, node.OwnerReferences)
	require.False(t, node.Spec.Unschedulable)
	var taints []string
	for _, taint := range node.Spec.Taints {
		// The API server gives each new Node this one.
		if taint.Key != corev1.TaintNodeNotReady {
			taints = append(taints, taint.Key)
		}
	}
	require.Equal(t, []string{"example.com/own"}, taints)
}
