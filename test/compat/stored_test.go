package compat

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	"joiner.dev/joiner/api/document"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/rig"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestKeysKeepTheirSpelling(t *testing.T) {
	for spelling, key := range map[string]string{
		"joiner.dev/slots": api.AnnotationSlots, "joiner.dev/order": api.AnnotationOrder, "joiner.dev/launch": api.AnnotationLaunch,
		"joiner.dev/price": api.AnnotationPrice, "joiner.dev/opened": api.AnnotationOpened, "joiner.dev/purpose": api.AnnotationPurpose,
		"joiner.dev/adopted": api.AnnotationAdopted, "joiner.dev/deadline": api.AnnotationDeadline, "joiner.dev/move": api.AnnotationMove,
		"joiner.dev/received": api.AnnotationReceived, "joiner.dev/drained": api.AnnotationDrained, "joiner.dev/surge": api.AnnotationSurge,
		"joiner.dev/avoided": api.TaintAvoided, "joiner.dev/steered": api.AnnotationSteered, "joiner.dev/replacement": api.AnnotationReplacement,
		"joiner.dev/gang": api.AnnotationGang, "joiner.dev/drivers": api.AnnotationDrivers, "joiner.dev/custom-user-data": api.AnnotationCustomUserData,
		"joiner.dev/released": api.LabelReleased, "joiner.dev/released-at": api.AnnotationReleased,
		"joiner.dev/template-hash": api.AnnotationTemplateHash, "karpenter.sh/emptiness-timestamp": api.AnnotationEmptySince,
		"joiner.dev/pause-disruption": api.AnnotationPause, "joiner.dev/disruption-windows": api.AnnotationWindows,
		"joiner.dev/min-nodes": api.AnnotationMinNodes, "joiner.dev/headroom": api.AnnotationHeadroom,
		"karpenter.sh/not-ready": api.TaintNotReady, "karpenter.sh/disrupted": api.TaintDisrupted, "joiner.dev/queued": api.TaintQueued,
		"karpenter.sh/termination": api.Finalizer, "karpenter.k8s.aws/termination": api.ClassFinalizer,
		"karpenter.sh/nodepool": api.LabelNodePool, "karpenter.sh/provisioner-name": api.LabelProvisioner,
		"karpenter.sh/registered": api.LabelRegistered, "karpenter.sh/initialized": api.LabelInitialized,
		"Unhealthy": string(api.Unhealthy), "Empty": string(api.Empty), "Expired": string(api.Expired), "Drifted": string(api.Drifted),
		"Surplus": string(api.Surplus), "Underutilized": string(api.Underutilized),
		"Settling": string(api.Settling), "Launching": string(api.Launching), "Draining": string(api.Draining),
		"2026-03-01T12:00:00Z": api.EncodeTime(time.Date(2026, 3, 1, 12, 0, 0, 5, time.UTC)),
	} {
		assert.Equal(t, spelling, key)
	}
}

// keeps requires that a record is read with every value that it has. Fields may have been added.
func keeps[R api.Record](t *testing.T, stored string) {
	t.Helper()
	record, err := api.Decode[R](stored)
	require.NoError(t, err)
	var before, after struct{ Value any }
	require.NoError(t, json.Unmarshal([]byte(stored), &before))
	require.NoError(t, json.Unmarshal([]byte(api.Encode(record)), &after))
	assert.Equal(t, before.Value, trimmedTo(before.Value, after.Value))
}

// trimmedTo drops the fields of a JSON value that the model lacks.
func trimmedTo(model, value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := model.(map[string]any)
		for name := range value {
			if value[name] = trimmedTo(fields[name], value[name]); fields[name] == nil {
				delete(value, name)
			}
		}
	case []any:
		items, _ := model.([]any)
		for i := range min(len(items), len(value)) {
			value[i] = trimmedTo(items[i], value[i])
		}
	}
	return value
}

func TestStoredRecordsAreReadWhole(t *testing.T) {
	keeps[api.Slots](t, `{"version":1,"value":{"1-128xusmxm8az":3}}`)
	keeps[api.Order](t, `{"version":1,"value":{"choices":[{"type":"c6a.large","capacityType":"spot","zones":["us-east-1a"]}],
		"labels":{"kubernetes.io/arch":"amd64"},"allocatable":{"cpu":"1930m"},"capacity":{"cpu":"2"}}}`)
	keeps[api.Launch](t, `{"version":1,"value":{"id":"k3x","attempt":2,"started":"2026-03-01T12:00:00.5Z","claims":["default-a","default-b"],
		"request":{"the":"cloud's own"}}}`)
	keeps[api.Move](t, `{"version":1,"value":{"id":"m7q","cause":"Underutilized","phase":"Draining","since":"2026-03-01T12:00:00Z",
		"nodes":["node-1"],"replacements":["default-c"],"price":0.306,"saving":0.153,"moved":{"1-128xusmxm8az":2}}}`)
	keeps[api.Learned](t, `{"version":1,"value":{"NodePool/default":{"templateHash":"1:0123456789abcdef","types":{"c6a.large":{"memory":"2900Mi"}}}}}`)
	keeps[api.Learned](t, `{"version":1,"value":{"NodePool/default":{"templateHash":"1:0123456789abcdef",
		"reports":{"c6a.large":[{"claim":"default-a","registered":"2026-03-01T12:00:00Z","allocatable":{"memory":"2900Mi"}}]}}}}`)
	keeps[api.Backoffs](t, `{"version":1,"value":{"NodePool/default":{"revision":"0123456789abcdef","failures":2,
		"lastFailure":"2026-03-01T12:00:00.5Z","until":"2026-03-01T12:00:30.5Z","reason":"NeverJoined","message":"it did not join"}}}`)
	keeps[api.Misses](t, `{"version":1,"value":{"1-128xusmxm8az":{"count":3,"last":"2026-03-01T12:00:00Z","until":"2026-03-01T12:04:00Z"}}}`)
	keeps[api.Evictions](t, `{"version":1,"value":{"shop/Deployment/web":{"ready":4,"count":1,"successorsFrom":"2026-03-01T11:00:00Z",
		"ending":["1234"],"at":"2026-03-01T12:00:00Z","node":"node-1","pool":"NodePool/default","cause":"Drifted"}}}`)
	keeps[api.LearnedDevices](t, `{"version":1,"value":{"NodePool/gpu":{"g5.xlarge":[{"driver":"gpu.nvidia.com",
		"devices":[{"name":"gpu-0","attributes":{"type":{"string":"gpu"}},"capacity":{"memory":{"value":"22Gi"}}}]}]}}}`)
	keeps[api.History](t, `{"version":1,"value":{"entries":[{"time":"2026-03-01T12:00:00Z","warning":true,"subject":"Node/node-1","reason":"DrainBlocked",
		"message":"a pod stays","earlier":3,"since":"2026-03-01T11:00:00Z"}],"prices":[{"at":"2026-03-01T12:00:00Z","perHour":0.306}]}}`)
	keeps[api.Flags](t, `{"version":1,"value":{"max-nodes":"40"}}`)
	keeps[api.Surges](t, `{"version":1,"value":{"shop/web":{"pod":"web-5d4f-x","podUID":"1234","since":"2026-03-01T12:00:00Z"}}}`)
}

// A changed key would have the pods of every launch in flight bought for again at an upgrade.
func TestSlotKeysStayTheSame(t *testing.T) {
	keys := map[string]string{}
	require.NoError(t, document.Each([]byte(sample(t, "pods.yaml")), func(d document.Value) error {
		var pod corev1.Pod
		_, err := d.Decode(&pod)
		keys[pod.Name] = scheduler.NewParser().Pod(&pod).SlotKey()
		return err
	}))
	assert.Equal(t, map[string]string{"bare": "1-3nto8596qvdn", "replica": "1-8hgb9u3je14z", "member": "1-x5y7wks2f43"}, keys)
}

// A hash that changes under the same version would drift every node at an upgrade.
func TestAnUpgradeDriftsNoTemplate(t *testing.T) {
	cluster := sandbox.New(sandbox.Options{})
	require.NoError(t, cluster.Apply(sample(t, "templates.yaml")))
	pool := api.FromNodePool(sandbox.List[*v1.NodePool](cluster)[0])
	spec := api.FromProvisioner(sandbox.List[*v1alpha5.Provisioner](cluster)[0])
	for stored, p := range map[string]*api.Pool{
		"1:9d2881a4643a3cf4": pool.WithClass(api.FromEC2NodeClass(sandbox.List[*awsv1.EC2NodeClass](cluster)[0])),
		"1:f505b2d0e63cd218": spec.WithClass(api.FromAWSNodeTemplate(sandbox.List[*awsv1alpha1.AWSNodeTemplate](cluster)[0])),
	} {
		assert.False(t, api.ParseHash(stored).Differs(p.TemplateHash()), "%s was %s and is %s", p.Ref, stored, p.TemplateHash())
	}
}

func TestAStoredLaunchIsTakenUp(t *testing.T) {
	rig.Run(t, rig.Setup{Stopped: true}, func(r *rig.Rig) {
		require.NoError(t, r.Apply(sample(t, "launching.yaml")))
		r.Pass(5 * time.Second)
		r.Start()
		r.AwaitRunning("web", 1, time.Minute)
		assert.Equal(t, 1, r.Client.Counts()[sandbox.Call{Verb: "create", Resource: "pods/binding"}], "the pod has its slot")
		r.Pass(10 * time.Minute)
		require.Len(t, r.Cloud.Instances(), 1)
		assert.Equal(t, "do4m6oa5suwgiiqzgvanivd6td", r.Cloud.Instances()[0].LaunchID)
		assert.False(t, r.Claims()[0].Is(v1.ConditionDrifted))
	})
}

func TestStoredAllocatableIsPlannedWith(t *testing.T) {
	rig.Run(t, rig.Setup{Stopped: true}, func(r *rig.Rig) {
		require.NoError(t, r.Apply(strings.Join(strings.Split(sample(t, "launching.yaml"), "---")[:2], "---")))
		r.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "joiner-state"}, Data: map[string]string{
			"allocatable": `{"version":1,"value":{"NodePool/default":{"templateHash":"1:d016e00e382f4eb9","types":{"c6a.large":{"memory":"1900Mi"}}}}}`,
		}})
		r.Start()
		r.AwaitRunning("web", 1, time.Minute)
		assert.Equal(t, "m6a.large", r.Cloud.Instances()[0].InstanceType)
	})
}
