package crds

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/test/controlplane"
	"joiner.dev/joiner/test/rig"
)

const validNode = `{nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}`

var validSpecs = map[string]string{
	api.KindNodeClaim: validNode,
	api.KindNodePool:  `{template: {spec: ` + validNode + `}}`,
	api.KindEC2NodeClass: `{role: nodes, amiSelectorTerms: [{alias: al2023@latest}], subnetSelectorTerms: [{id: subnet-1}],
		securityGroupSelectorTerms: [{id: sg-1}]}`,
}

type testCase struct {
	kind, patch string
	valid       bool
}

func allCases() (cases []testCase) {
	add := func(kind, format string, good, bad []string) {
		for i, patch := range append(good[:len(good):len(good)], bad...) {
			cases = append(cases, testCase{kind, fmt.Sprintf(format, patch), i < len(good)})
		}
	}
	var everyLabel []string
	for _, name := range api.AWSLabels {
		everyLabel = append(everyLabel, `{requirements: [{key: karpenter.k8s.aws/`+name+`, operator: Exists}]}`)
		add(api.KindNodePool, `{template: {metadata: {labels: {karpenter.k8s.aws/%s: a}}}}`, []string{name}, nil)
	}
	add(api.KindNodePool, "{template: {spec: %s}}", append(everyLabel, goodNodes...), badNodes)
	add(api.KindNodeClaim, "%s", goodNodes, badNodes)
	add(api.KindNodeClaim, "%s", []string{`{requirements: [{key: karpenter.sh/nodepool, operator: In, values: [a]}]}`}, nil)
	add(api.KindNodePool, "%s", goodPools, badPools)
	add(api.KindEC2NodeClass, "%s", goodClasses, badClasses)
	return cases
}

func merge(base, patch map[string]any) map[string]any {
	for key, value := range patch {
		inner, isMap := value.(map[string]any)
		if old, ok := base[key].(map[string]any); ok && isMap {
			value = merge(old, inner)
		}
		base[key] = value
	}
	maps.DeleteFunc(base, func(_ string, value any) bool { return value == nil })
	return base
}

func (c testCase) object(t *testing.T) *unstructured.Unstructured {
	var spec, patch map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(validSpecs[c.kind]), &spec))
	require.NoError(t, yaml.Unmarshal([]byte(c.patch), &patch), c.patch)
	object := &unstructured.Unstructured{Object: map[string]any{"spec": merge(spec, patch)}}
	object.SetGroupVersionKind(api.Resources[c.kind].GroupVersion().WithKind(c.kind))
	object.SetName("case")
	return object
}

func decode[T awsv1.EC2NodeClass | v1.NodePool](t *testing.T, object *unstructured.Unstructured) *T {
	text, err := object.MarshalJSON()
	require.NoError(t, err)
	typed := new(T)
	require.NoError(t, yaml.UnmarshalStrict(text, typed))
	return typed
}

func TestPlanAndTheDaemonJudgeEachCase(t *testing.T) {
	for _, c := range allCases() {
		var problem string
		switch c.kind {
		case api.KindNodePool:
			problem = api.FromNodePool(decode[v1.NodePool](t, c.object(t))).Problem
		case api.KindEC2NodeClass:
			problem = api.FromEC2NodeClass(decode[awsv1.EC2NodeClass](t, c.object(t))).Problem
		default:
			continue // A claim stands for a machine, so Joiner refuses none that is stored.
		}
		assert.Equal(t, c.valid, problem == "", "%s %s: %s", c.kind, c.patch, problem)
	}
}

// TestOnARealAPIServer judges the cases by Karpenter's own CRDs, and stops there, if KARPENTER_CRDS lists their files.
func TestOnARealAPIServer(t *testing.T) {
	theirs := filepath.SplitList(os.Getenv("KARPENTER_CRDS"))
	cluster := controlplane.Start(t, controlplane.Options{NoScheduler: true, NoControllerManager: true, CRDs: theirs})
	t.Run("each case is judged", func(t *testing.T) { checkCases(t, cluster, len(theirs) > 0) })
	if len(theirs) > 0 {
		return
	}
	t.Run("what Joiner ships and stores is accepted and can be updated", func(t *testing.T) { checkShippedAndStoredObjects(t, cluster.For(t)) })
	t.Run("an object stored under laxer CRDs can be reported on and deleted", func(t *testing.T) { checkObjectsOfLaxerCRDs(t, cluster.For(t)) })
}

func checkCases(t *testing.T, cluster *controlplane.Cluster, karpenters bool) {
	clients, err := informers.NewClients(cluster.Config)
	require.NoError(t, err)
	for _, c := range allCases() {
		if karpenters && strings.HasPrefix(c.patch, "{kubelet:") {
			continue // Newer releases of Karpenter leave these to the controller.
		}
		_, err := clients.Custom(c.kind).Create(t.Context(), c.object(t), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: "Strict"})
		if c.valid {
			assert.NoError(t, err, c.patch)
		} else {
			assert.True(t, apierrors.IsInvalid(err), "%s %s: %v", c.kind, c.patch, err)
		}
	}
}

// ownClaims returns the claims that the controller makes for a NodePool and a Provisioner.
func ownClaims(t *testing.T) (manifests string) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		templates, err := os.ReadFile("../compat/testdata/templates.yaml")
		require.NoError(t, err)
		require.NoError(t, r.Apply(strings.ReplaceAll(string(templates), "kind: NodePool\nmetadata: {name: default}",
			"kind: NodePool\nmetadata: {name: default, annotations: {joiner.dev/min-nodes: '1'}}")))
		require.NoError(t, r.Apply(`---
{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: plain}}`))
		r.Add(rig.Deployment("web", 1, "1"))
		r.Pass(time.Minute)
		require.Len(t, r.Claims(), 2)
		for _, claim := range r.Claims() {
			claim.SetGroupVersionKind(v1.GroupVersion.WithKind(api.KindNodeClaim))
			claim.ResourceVersion, claim.UID = "", ""
			text, err := json.Marshal(claim)
			require.NoError(t, err)
			manifests += "\n---\n" + string(text)
		}
	})
	return manifests
}

// updateAll makes the writes by which Joiner reports on an object and sees it off.
func updateAll(t *testing.T, cluster *controlplane.Cluster) {
	const ready = `{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`
	names := strings.Fields(cluster.Kubectl("get", "nodepools,nodeclaims,ec2nodeclasses", "-o", "name"))
	require.NotEmpty(t, names)
	cluster.Kubectl(append([]string{"patch", "--type=merge", "--subresource=status", "--patch", ready}, names...)...)
	cluster.Kubectl(append([]string{"patch", "--type=merge", "--patch", `{"metadata": {"annotations": {"a": "b"}, "finalizers": null}}`}, names...)...)
	cluster.Kubectl(append([]string{"delete", "--timeout=1m"}, names...)...)
}

func checkShippedAndStoredObjects(t *testing.T, cluster *controlplane.Cluster) {
	cluster.Apply(ownClaims(t))
	for _, path := range []string{"../../examples", "../compat/testdata/templates.yaml", "../compat/testdata/launching.yaml"} {
		cluster.Kubectl("apply", "-f", path)
		updateAll(t, cluster)
	}
}

func checkObjectsOfLaxerCRDs(t *testing.T, cluster *controlplane.Cluster) {
	clients, err := informers.NewClients(cluster.Config)
	require.NoError(t, err)
	const (
		misspelt = `{requirements: [{key: karpenter.k8s.aws/instance-catgory, operator: Exists}]}`
		lax      = `[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec", "value": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}]`
	)
	cases := []testCase{
		{kind: api.KindNodePool, patch: `{replicas: 1, weight: 1, template: {spec: ` + misspelt + `}}`},
		{kind: api.KindNodeClaim, patch: misspelt},
		{kind: api.KindEC2NodeClass, patch: `{amiFamily: AL2, tags: {karpenter.sh/nodepool: a}}`},
	}
	for _, c := range cases {
		cluster.Kubectl("patch", "crd", api.Resources[c.kind].GroupResource().String(), "--type=json", "--patch", lax)
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			_, err := clients.Custom(c.kind).Create(t.Context(), c.object(t), metav1.CreateOptions{})
			assert.NoError(collect, err)
		}, time.Minute, 50*time.Millisecond)
	}
	cluster.Kubectl("replace", "-f", "../../deploy/crds")
	for _, c := range cases {
		require.Eventually(t, func() bool {
			_, err := clients.Custom(c.kind).Create(t.Context(), c.object(t), metav1.CreateOptions{})
			return apierrors.IsInvalid(err)
		}, time.Minute, 50*time.Millisecond)
	}
	updateAll(t, cluster)
}
