package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

// TestTakingOverFromKarpenter runs on Karpenter's own CRDs if KARPENTER_CRDS lists their files.
func TestTakingOverFromKarpenter(t *testing.T) {
	t.Parallel()
	cluster := controlplane.Start(t, controlplane.Options{CRDs: filepath.SplitList(os.Getenv("KARPENTER_CRDS"))})
	fake, err := fakeec2.New(fakeec2.Options{Sim: sim.Options{Client: cluster.Client, BootTime: time.Second, Log: slog.New(slog.DiscardHandler)}})
	require.NoError(t, err)
	server := httptest.NewServer(fake)
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(func() { stop(); server.CloseClientConnections(); server.Close() })
	go func() { _ = fake.Fleet.RunKubelets(ctx) }()
	w := joinFake(t, cluster, server.URL)

	w.Apply(nodePool("default", "c6a.large", "", ""))
	w.Kubectl("annotate", "nodepool", "default", "karpenter.sh/nodepool-hash=111", "karpenter.sh/nodepool-hash-version=v3")
	current, outdated, ancient := w.leftByKarpenter(fake, "111"), w.leftByKarpenter(fake, "222"), w.leftByKarpenter(fake, "")
	w.await("the nodes are up", patience, func() bool { return len(w.nodes()) == 3 })
	w.Apply(deployment("web", 3, ""))
	w.await("the pods run", patience, func() bool { return w.running("web") == 3 })

	renewed := time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	w.Apply(`---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: karpenter-leader-election},
		spec: {holderIdentity: karpenter-0, leaseDurationSeconds: 3600, renewTime: "` + renewed + `"}}`)
	d := w.start("--refresh-interval", "2s")
	w.await("Joiner waits for Karpenter", patience, func() bool { return strings.Contains(d.Output(), "karpenter-0 holds the lease") })
	assert.Len(t, w.claims(), 2)
	w.Kubectl("delete", "lease", "karpenter-leader-election")

	w.await("only the node that Karpenter would have replaced is replaced", patience, func() bool {
		return !slices.Contains(w.machines(), outdated) && w.running("web") == 3 && w.hasOpenNodes(3)
	})
	w.await("each claim has Joiner's baseline", patience, func() bool {
		return !slices.ContainsFunc(w.claims(), func(claim v1.NodeClaim) bool { return claim.Annotations[api.AnnotationTemplateHash] == "" })
	})
	assert.Subset(t, w.machines(), []string{current, ancient})
	assert.False(t, slices.ContainsFunc(w.claims(), func(claim v1.NodeClaim) bool { return claim.Is(v1.ConditionDrifted) }))
	assert.NotContains(t, d.Output(), "is invalid", "the CRDs accept all that Joiner writes")

	w.Kubectl("delete", "nodepool", "default")
	w.awaitNothing(patience)
}

// leftByKarpenter starts a machine as Karpenter would have, with a claim if there is a hash for it.
func (w *world) leftByKarpenter(fake *fakeec2.Server, hash string) (providerID string) {
	machine, err := fake.Plant(fakeec2.Machine{InstanceType: "c6a.large", Tags: map[string]string{
		"kubernetes.io/cluster/test": "owned", "eks:eks-cluster-name": "test", api.LabelNodePool: "default", api.LabelEC2NodeClass: "default",
	}}, map[string]string{api.LabelNodePool: "default", api.LabelRegistered: "true", api.LabelInitialized: "true"})
	require.NoError(w.t, err)
	if hash == "" {
		return machine.ProviderID
	}
	w.Apply(fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: default-%[1]s
  labels: {karpenter.sh/nodepool: default}
  annotations: {karpenter.sh/nodepool-hash: "%[1]s", karpenter.sh/nodepool-hash-version: v3}
  finalizers: [karpenter.sh/termination]
  ownerReferences: [{apiVersion: karpenter.sh/v1, kind: NodePool, name: default, uid: %[2]s}]
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
  requirements: []`, hash, w.Kubectl("get", "nodepool", "default", "-o", "jsonpath={.metadata.uid}")))
	var conditions []string
	for _, kind := range []string{v1.Launched, v1.Registered, v1.Initialized, v1.Ready, "Consolidatable"} {
		conditions = append(conditions, fmt.Sprintf(`{"type": %[1]q, "reason": %[1]q, "status": "True", "lastTransitionTime": %q}`, kind, api.EncodeTime(time.Now())))
	}
	w.Kubectl("patch", "nodeclaim", "default-"+hash, "--subresource", "status", "--type", "merge", "--patch",
		fmt.Sprintf(`{"status": {"providerID": %q, "conditions": [%s]}}`, machine.ProviderID, strings.Join(conditions, ", ")))
	return machine.ProviderID
}
