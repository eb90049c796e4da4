package manifest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

func limitRange(items string) string {
	return object("v1", "LimitRange", "name: l", "spec: {limits: ["+items+"]}")
}

func podWith(spec string) string { return object("v1", "Pod", "name: a", "spec: {"+spec+"}") }

func TestLimitRangesCompleteOrRejectPods(t *testing.T) {
	const bare, limited, large = "containers: [{name: c}]", containers, "containers: [{name: c, resources: {requests: {cpu: 5}}}]"
	for _, c := range []struct{ item, spec, cpu, warning string }{
		{"Container, defaultRequest: {cpu: 1}, default: {cpu: 3}", bare, "1", ""},
		{"Container, defaultRequest: {cpu: 1}", limited, "2", ""},
		{"Container, default: {cpu: 3}, max: {cpu: 4}", bare, "3", ""},
		{"Container, min: {cpu: 1}, max: {cpu: 4}", bare, "4", ""},
		{"Container, min: {cpu: 1}", bare, "1", ""},
		{"Container, default: {cpu: 3}", "initContainers: [{name: i}], " + limited, "3", ""},
		{"Container, default: {cpu: 3}", large, "", "container c has a request of 5 and a limit of 3 for cpu"},
		{"Container, max: {cpu: 1}", limited, "", "the maximum is 1 in the LimitRange l"},
		{"Container, min: {cpu: 3}", limited, "", "the minimum is 3"},
		{"Container, default: {cpu: 20}, maxLimitRequestRatio: {cpu: 2}", large, "", "at most 2 times"},
		{"Pod, max: {cpu: 9}", large, "", "no limit for cpu"},
	} {
		snapshot, warnings := snapshotOf(t, podWith(c.spec)+limitRange("{type: "+c.item+"}"))
		if c.warning != "" {
			assert.Empty(t, snapshot.Pending, c)
			assert.Contains(t, warnings, c.warning)
			continue
		}
		require.Empty(t, warnings, c)
		requests := snapshot.Pending[0].Requests()
		assert.Equal(t, c.cpu, requests.Cpu().String(), c)
	}
}

func TestALimitRangeSparesOtherNamespacesAndPodsThatExist(t *testing.T) {
	names, _ := pendingIn(t, limitRange("{type: Container, max: {cpu: 1}}")+pod("name: a, namespace: other", "")+pod("name: b, uid: u", "")+pod("name: c", ""))
	assert.Equal(t, "a b", names)
}

func TestALimitRangeReplacesNoPodByItself(t *testing.T) {
	limits, web := limitRange("{type: Container, default: {memory: 1Gi}}"), workload("Deployment", "name: a", "")
	for _, before := range []string{web, limits + web} {
		cluster := informers.New(clock.RealClock{}, scheduler.DefaultOptions())
		for _, text := range []string{before, limits + web} {
			input, err := read(text)
			require.NoError(t, err)
			input.ApplyTo(cluster, true)
			require.Empty(t, input.Warnings)
		}
		require.Len(t, cluster.Snapshot().Pending, 1)
	}
}

const kata = "---\n{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 1}}," +
	" scheduling: {nodeSelector: {sandbox: kata}, tolerations: [{key: sandbox, operator: Exists}]}}\n"

func TestDaemonSetsPodsAreAdmittedToo(t *testing.T) {
	agent := object("apps/v1", "DaemonSet", "name: d", "spec: {template: {spec: {containers: [{name: c}]}}}")
	load := nodePool("") + agent + pod("name: a", "")
	plain, sized := planOf(t, load).Nodes[0], planOf(t, load+limitRange("{type: Container, defaultRequest: {cpu: 8}}")).Nodes[0]
	assert.Greater(t, sized.Offering.Price, plain.Offering.Price)
}

func TestARuntimeClassSizesAndPlacesItsPods(t *testing.T) {
	sandboxed := kata + pod("name: a", "runtimeClassName: kata, ")
	snapshot, _ := snapshotOf(t, sandboxed)
	requests := snapshot.Pending[0].Requests()
	assert.EqualValues(t, 3, requests.Cpu().Value())

	plan := planOf(t, sandboxed+roomyNode("one", "", "")+roomyNode("two, labels: {sandbox: kata}", "taints: [{key: sandbox, effect: NoSchedule}]", ""))
	require.Len(t, plan.Existing, 1)
	assert.Equal(t, "two", plan.Existing[0].Node.Name)

	names, warnings := pendingIn(t, kata+pod("name: a", "runtimeClassName: kata, nodeSelector: {sandbox: none}, "))
	assert.Empty(t, names)
	assert.Contains(t, warnings, "it selects sandbox=none, and the RuntimeClass kata selects kata")
}

func TestAQuotaAdmitsPodsUntilItIsUsedUp(t *testing.T) {
	load := workload("Deployment", "name: a", "replicas: 2, ") + workload("StatefulSet", "name: b", "replicas: 2, ")
	for quota, want := range map[string][2]string{
		"spec: {hard: {pods: 4, services: 0}}":                           {"a-0 a-1 b-0 b-1", ""},
		"spec: {hard: {requests.cpu: 7}}":                                {"a-0 a-1 b-0", "1 of its new pods are left out, since the ResourceQuota q allows requests.cpu of only 7"},
		"spec: {hard: {limits.cpu: 7}}\nstatus: {used: {limits.cpu: 4}}": {"a-0", "2 of its new pods"},
		"spec: {hard: {memory: 1Ti}}":                                    {"", "container c does not state its memory"},
	} {
		names, warnings := pendingIn(t, load+object("v1", "ResourceQuota", "name: q", quota))
		assert.Equal(t, want[0], names, quota)
		assert.Contains(t, warnings, want[1])
	}
}

func TestPoliciesThatMayNotBeListedAreNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch path.Base(r.URL.Path) {
		case "limitranges":
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "l", "namespace": "default"}, "spec": {"limits": [{"type": "Pod", "min": {"memory": "0"}}]}}]}`)
		case "runtimeclasses":
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403, "message": "runtimeclasses is forbidden"}`)
		default:
			fmt.Fprint(w, `{}`)
		}
	}))
	defer server.Close()
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})
	for edit, pods := range map[string]int{"": 0, limitRange(""): 1} {
		input, err := read(pod("name: a", "") + edit)
		require.NoError(t, err)
		require.NoError(t, input.AddClusterPolicies(t.Context(), client))
		assert.Len(t, applied(t, input).Pending, pods)
		assert.Regexp(t, "RuntimeClass of the cluster .* could not be checked: .*forbidden", input.Warnings[0])
	}
}

func TestClaimsThatWaitForNoPodAreBound(t *testing.T) {
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}"
	class := func(provisioner, rest string) string {
		return object("storage.k8s.io/v1", "StorageClass", `name: disks, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`, "provisioner: "+provisioner+"\n"+rest)
	}
	volume := func(zone, size, rest string) string {
		return object("v1", "PersistentVolume", "name: "+zone+", labels: {topology.kubernetes.io/zone: us-east-1"+zone+"}",
			"spec: {accessModes: [ReadWriteOnce], capacity: {storage: "+size+"}, "+rest+"}")
	}
	const inClass, inB = "storageClassName: disks", "allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [us-east-1b]}]}]"
	for _, user := range []string{
		pod("name: a", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], ") + object("v1", "PersistentVolumeClaim", "name: data", claim),
		pod("name: a", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {"+claim+"}}}], "),
		object("apps/v1", "Deployment", "name: a", "spec: {template: {spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {"+claim+"}}}], "+containers+"}}}"),
		workload("StatefulSet", "name: a", "volumeClaimTemplates: [{metadata: {name: v}, "+claim+"}], "),
		custom("CloneSet", "volumeClaimTemplates: [{metadata: {name: v}, "+claim+"}], "+template),
	} {
		for storage, want := range map[string]string{
			class("ebs.csi.aws.com", inB): "us-east-1b",
			class("ebs.csi.aws.com", inB) + volume("a", "1Gi", inClass) + volume("b", "9Gi", inClass) + volume("c", "6Gi", inClass): "us-east-1c",
			volume("c", "6Gi", ""): "us-east-1c",
			volume("c", "6Gi", "") + object("v1", "PersistentVolumeClaim", "name: other", "spec: {volumeName: c}"): "",
			class("kubernetes.io/no-provisioner", ""):                                                              "",
		} {
			zone := ""
			if plan := planOf(t, nodePool("")+user+storage); len(plan.Nodes) > 0 {
				zone = plan.Nodes[0].Offering.Zone
			}
			assert.Equal(t, want, zone, user+storage)
		}
		_, warnings := snapshotOf(t, user+class("ebs.csi.aws.com", ""))
		assert.Contains(t, warnings, "picks a volume's zone before its pod has a node")
	}
}
