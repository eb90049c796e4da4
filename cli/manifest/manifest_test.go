package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

const (
	containers = "containers: [{name: c, resources: {limits: {cpu: 2}}}]"
	template   = "template: {spec: {" + containers + "}}"
)

func object(version, kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", version, kind, metadata, rest)
}

func pod(metadata, spec string) string {
	return object("v1", "Pod", metadata, "spec: {"+spec+containers+"}")
}

func workload(kind, metadata, spec string) string {
	version := "apps/v1"
	if kind == "Job" {
		version = "batch/v1"
	}
	return object(version, kind, metadata, "spec: {"+spec+template+"}")
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf(", labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: u, controller: true}]", kind, name)
}

func read(text string) (*manifest.Manifests, error) {
	return manifest.Read([]string{"-"}, strings.NewReader(text), scheduler.NewParser(), manifest.Options{})
}

func snapshotOf(t *testing.T, text string) (*scheduler.Snapshot, string) {
	t.Helper()
	input, err := read(text)
	require.NoError(t, err)
	snapshot := applied(t, input)
	return snapshot, strings.Join(input.Warnings, "\n")
}

// applied returns an empty cluster with the input applied to it. Its nodes and the pods to buy for are in order of name.
func applied(t *testing.T, input *manifest.Manifests) *scheduler.Snapshot {
	t.Helper()
	options := tuning.DefaultOptions()
	s := state.New(state.Config{Cluster: informers.New(clock.RealClock{}, options.Planner), Options: &options, Clock: clock.RealClock{}})
	input.ApplyTo(s.Cluster, true)
	for _, pool := range s.Cluster.Pools() {
		resolved, err := state.Resolve(t.Context(), sim.New(sim.Options{}), pool.Spec, s.Cluster.ClassOf(pool.Spec))
		s.SetResolved(pool.Spec, resolved, err)
	}
	snapshot := s.Demand()
	slices.SortFunc(snapshot.Pending, func(a, b *scheduler.Pod) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(snapshot.Nodes, func(a, b *scheduler.Node) int { return strings.Compare(a.Name, b.Name) })
	return snapshot
}

var demands = map[string][2]string{
	"one replica by default": {workload("Deployment", "name: a", ""), "a-0"},
	"scaled to zero":         {workload("ReplicaSet", "name: a", "replicas: 0, "), ""},
	"ordinals":               {workload("StatefulSet", "name: a", "replicas: 2, ordinals: {start: 5}, "), "a-5 a-6"},
	"parallelism":            {workload("Job", "name: a", "parallelism: 2, completions: 9, "), "a-0 a-1"},
	"last completion":        {workload("Job", "name: a", "parallelism: 2, completions: 9, ") + "status: {succeeded: 8}", "a-0"},
	"suspended":              {workload("Job", "name: a", "suspend: true, "), ""},
	"finished pod":           {pod("name: a", "") + "status: {phase: Failed}", ""},
	"daemon's pod":           {pod("name: a"+ownedBy("DaemonSet", "d"), ""), ""},
	"generated names":        {pod("generateName: a-", "") + pod("generateName: a-", ""), "a-0 a-1"},
	"later object wins":      {workload("Deployment", "name: a", "replicas: 5, ") + workload("Deployment", "name: a", ""), "a-0"},
	"shared name":            {workload("Job", "name: a", "") + workload("StatefulSet", "name: a", ""), "a-0 a-job-0"},
	"dump of a cluster": {
		workload("Deployment", "name: a", "replicas: 3, ") + workload("ReplicaSet", "name: a-abc"+ownedBy("Deployment", "a"), "replicas: 2, ") +
			pod("name: a-abc-x"+ownedBy("ReplicaSet", "a-abc"), "nodeName: node, ") + pod("name: a-abc-z"+ownedBy("ReplicaSet", "a-abc"), ""),
		"a-2 a-abc-z",
	},
	"listed member":          {workload("StatefulSet", "name: a", "replicas: 2, ") + pod("name: a-0"+ownedBy("StatefulSet", "a"), "nodeName: node, "), "a-1"},
	"typed list":             {`{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "a"}, "spec": {"containers": [{"args": ["${HOME}"]}]}}]}`, "a"},
	"slip in an unused kind": {object("v1", "Service", "labels: {a: b, a: b}", "") + pod("name: a", ""), "a"},
	"other kinds": {
		object("v1", "Service", "name: a", "") + object("batch.volcano.sh/v1alpha1", "Job", "name: a", "odd: 1") + pod("name: a", ""), "a",
	},
}

func TestPendingPods(t *testing.T) {
	for name, c := range demands {
		names, _ := pendingIn(t, c[0])
		require.Equal(t, c[1], names, name)
	}
}

func pendingIn(t *testing.T, text string) (pods, warnings string) {
	t.Helper()
	snapshot, warnings := snapshotOf(t, text)
	var names []string
	for _, pending := range snapshot.Pending {
		names = append(names, pending.Name)
	}
	return strings.Join(names, " "), warnings
}

func TestServerDefaultsAreFilledIn(t *testing.T) {
	snapshot, warnings := snapshotOf(t, pod("name: a", "")+pod("name: b", "resources: {limits: {cpu: 3, memory: 1Gi}}, ")+
		workload("StatefulSet", "name: db, namespace: data", "volumeClaimTemplates: [{metadata: {name: disk}}], ")+
		object("scheduling.k8s.io/v1", "PriorityClass", "name: usual", "value: 7\nglobalDefault: true")+
		object("storage.k8s.io/v1", "StorageClass", `name: gp3, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`, ""))
	require.Empty(t, warnings)
	plain, whole := snapshot.Pending[0].Requests(), snapshot.Pending[1].Requests()
	require.Equal(t, []int64{2, 2, 1 << 30}, []int64{plain.Cpu().Value(), whole.Cpu().Value(), whole.Memory().Value()})
	require.Equal(t, "default", snapshot.Pending[0].Namespace)
	require.EqualValues(t, 7, snapshot.Pending[2].Priority)
	require.Equal(t, []string{"disk-db-0"}, snapshot.Pending[2].Claims)
	require.Equal(t, "gp3", *snapshot.VolumeClaims[types.NamespacedName{Namespace: "data", Name: "disk-db-0"}].Spec.StorageClassName)
	require.Equal(t, "data", snapshot.Namespaces["data"]["kubernetes.io/metadata.name"])
}

func TestNodesAreJoinedWithTheirClaimsAndPods(t *testing.T) {
	const spec = "spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: c}}\n"
	snapshot, _ := snapshotOf(t, pod("name: a", "nodeName: node, ")+pod("name: b", "nodeName: gone, ")+
		object("v1", "Node", "name: node", "spec: {providerID: x}\nstatus: {capacity: {cpu: 4, pods: 10}}")+
		object("karpenter.sh/v1", "NodeClaim", "name: joined", spec+"status: {providerID: x}")+object("karpenter.sh/v1", "NodeClaim", "name: coming", spec))
	require.Len(t, snapshot.Nodes, 2)
	node, room := snapshot.Nodes[1], snapshot.Nodes[1].Allocatable()
	require.Equal(t, "joined", node.Claim.Name)
	require.Len(t, node.Pods, 1)
	require.EqualValues(t, 4, room.Cpu().Value())
	require.Equal(t, "coming", snapshot.Nodes[0].Name)
}

func TestNodeClassWithAVariableStillSizesMachines(t *testing.T) {
	snapshot, warnings := snapshotOf(t, object("karpenter.sh/v1", "NodePool", "name: p", "")+
		object("karpenter.k8s.aws/v1", "EC2NodeClass", "name: p", nodeClassSpec("${ALIAS}", "kubelet: {maxPods: 5}")))
	require.Equal(t, "standard input: line 10: spec.amiSelectorTerms[0].alias: ${ALIAS} was not expanded", warnings)
	require.EqualValues(t, 5, snapshot.Pools[0].InstanceTypes[0].Allocatable.Pods().Value())
}

func TestAVariableExcusesOnlyItsOwnField(t *testing.T) {
	class := func(alias, reserved string) string {
		return object("karpenter.k8s.aws/v1", "EC2NodeClass", "name: p", nodeClassSpec(alias, "kubelet: {kubeReserved: {memory: "+reserved+"}}, userData: 'mkfs ${DEV}'"))
	}
	_, warnings := snapshotOf(t, class("al2023@latest", "2Gi"))
	require.Empty(t, warnings)
	for _, alias := range []string{"al2023@latest", "${ALIAS}"} {
		_, err := read(class(alias, "2GB"))
		require.ErrorContains(t, err, "kubeReserved")
		require.NotContains(t, err.Error(), "${")
	}
}

func nodeClassSpec(alias, rest string) string {
	return `spec: {role: r, subnetSelectorTerms: [{id: subnet-1}], securityGroupSelectorTerms: [{id: sg-1}], amiSelectorTerms: [{alias: "` + alias + `"}], ` + rest + "}"
}

func TestWhatIsLeftOutIsSaid(t *testing.T) {
	for text, want := range map[string]string{
		pod("name: b", "runtimeClassName: kata, "):                                                                                         `the RuntimeClass "kata" is not in the input`,
		hpa("v2", "Deployment", "minReplicas: 2"):                                                                                          "since Deployment default/a is not in the input",
		object("v1", "ResourceQuota", "name: q", "spec: {scopes: [BestEffort]}"):                                                           "has scopes",
		object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "name: v", ""):                                                            "may change what pods request",
		object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "name: k", ""):                                                           "is not rendered",
		object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "name: m", "webhooks: [{rules: [{resources: [pods]}]}]"): "may change pods",
		object("carpenter.sh/v1", "NodePool", "name: p", ""):                                                                               "a NodePool of carpenter.sh/v1 is left out",
		object("v1", "Node", "name: node", ""):                                                                                             "Node node: takes no pods",
		pod("name: b", "priorityClassName: high, "):                                                                                        `PriorityClass "high" is not in the input`,
		pod("name: a", ""): "line 7: Pod default/a: replaces the one in standard input, line 2",
		object("karpenter.sh/v1", "NodePool", "name: p", "spec: {template: {spec: {nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: c}}}}"): "another product's",
	} {
		_, warnings := snapshotOf(t, pod("name: a", "")+text)
		require.Contains(t, warnings, want)
	}
}

var faults = [][2]string{
	{"# nothing\n", "no pool, workload or node"},
	{"just words", "line 1: expected an object"},
	{"apiVersion: v1\nknd: Pod", "line 1: kind: is required"},
	{"apiVersion: v1\nkind: List\nitem: []", `line 3: item: unknown field (did you mean items?)`},
	{"apiVersion: v1\nkind: List\nitems: {}", "line 3: items: expected a list"},
	{workload("Deploymnet", "name: a", ""), `line 2: kind: apps/v1 has no kind "Deploymnet"`},
	{object("karpenter.sh/v1", "Nodepool", "name: a", ""), `has no kind "Nodepool"`},
	{object("karpenter.sh/v1beta1", "NodePool", "name: a", ""), "a NodePool must be karpenter.sh/v1, not karpenter.sh/v1beta1"},
	{object("app/v1", "Deployment", "name: a", ""), "a Deployment must be apps/v1"},
	{object("karpenter.sh/v1", "NodePool", "name: a", "spec: {disruption: {consolidateAfter: soon}}"), "line 2: NodePool a: spec.disruption.consolidateAfter"},
	{workload("Deployment", "name: a", "replica: 2, "), `line 5: spec.replica: unknown field (did you mean replicas?)`},
	{workload("Deployment", "name: a", "replicas: -1, "), "spec.replicas: must not be negative"},
	{workload("Deployment", "name: a", "replicas: 2000000000, "), "line 2: Deployment default/a: spec.replicas: this makes 2000000000 pods, more than the limit"},
	{workload("StatefulSet", "name: a", "replicas: 200000, ") + workload("Job", "name: b", "parallelism: 200000, "), "spec.parallelism: this makes 400000 pods"},
	{pod("name: a", "nodeSelector: {a: b\u00a0}, "), `spec.nodeSelector: "a": "b\u00a0" is not a valid label`},
	{object("karpenter.sh/v1alpha5", "Provisioner", "name: a", "spec: {provider: {tags: {a: b, a: c}}}"), "line 5: spec.provider.tags.a: duplicate key"},
	{object("policy/v1", "PodDisruptionbudget", "name: a", ""), `has no kind "PodDisruptionbudget"`},
	{object("storage.k8s.io/v1", "Storageclass", "name: a", ""), `has no kind "Storageclass"`},
	{pod("name: a", "initContainers: [{restartPolicy: always}], "), `spec.initContainers[0].restartPolicy: "always" is not one of`},
	{pod("name: a", "initContainers: [{ports: [{protocol: tcp}]}], "), `spec.initContainers[0].ports[0].protocol: "tcp" is not one of`},
	{pod("name: a", "topologySpreadConstraints: [{nodeTaintsPolicy: honor}], "), `nodeTaintsPolicy: "honor" is not one of`},
	{"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", "kubectl kustomize DIRECTORY | joiner plan -f -"},
	{hpa("v1", "Deployment", "minReplicas: 9"), "spec: 9 to 5 is not a range of replicas"},
	{hpa("v2", "Deployment", "minReplica: 2"), "spec.minReplica: unknown field (did you mean minReplicas?)"},
	{workload("Deployment", "name: a", "") + scaledObject("minReplicaCount: 400000, maxReplicaCount: 400000"), "this makes 400000 pods"},
	{limitRange("{type: container}"), `spec.limits[0].type: "container" is not one of`},
	{object("v1", "ReplicationController", "name: a", ""), "spec.template: is required"},
	{custom("Rollout", "replicas: many, "+template), `line 5: spec.replicas: expected a number of pods, found "many"`},
	{custom("Set", "replicas: 2000000000, groups: [{count: 2000000000, "+template+"}, {count: 2000000000, "+template+"}]"), "more than the limit"},
	{custom("Set", "groups: [{template: {spec: {containers: [{resources: {limits: {cpu: 2GB}}}]}}}]"), "spec.groups[0].template.spec.containers[0].resources.limits.cpu: expected a quantity"},
	{pod("", ""), "metadata.name: is required"},
	{pod(`name: "${NAME}"`, ""), "line 4: metadata.name: ${NAME} was not expanded"},
	{pod("name: a", `nodeSelector: {zone: "${ZONE}"}, `), "line 5: spec.nodeSelector.zone: ${ZONE} was not expanded"},
	{pod("name: a", "tolerations: [{effect: NoSchedul}], "), `spec.tolerations[0].effect: "NoSchedul" is not one of`},
	{pod("name: a", "initContainers: [{resources: {requests: {cpus: 1}}}], "), `spec.initContainers[0].resources.requests: "cpus" is not one of`},
	{pod("name: a", "initContainers: [{resources: {limits: {hugepages-2Mi: 2Mi, gpu: 1}}}], "), `resources.limits: "gpu" is not one of`},
	{
		pod("name: a", "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: in}]}]}}}, "),
		`nodeSelectorTerms[0].matchExpressions[0].operator: "in" is not one of`,
	},
	{
		pod("name: a", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{preference: {matchFields: [{key: a, operator: Exists}]}}]}}, "),
		`[0].preference.matchFields[0].operator: "Exists" is not one of`,
	},
	{object("v1", "Pod", "name: a", ""), "spec.containers: at least one is required"},
}

func TestFaultsAreNamed(t *testing.T) {
	for _, fault := range faults {
		_, err := read(fault[0])
		require.ErrorContains(t, err, fault[1])
	}
}

func TestDirectoryGivesItsManifests(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml": pod("name: a", ""), "b.YML": pod("name: b", ""), "catalog.json": `{"zones": []}`, "notes.txt": "[", "._a.yaml": "\x00",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	input, err := manifest.Read([]string{dir}, nil, scheduler.NewParser(), manifest.Options{})
	require.NoError(t, err)
	require.Len(t, applied(t, input).Pending, 2)
	require.Len(t, input.Warnings, 1)
	require.Contains(t, input.Warnings[0], "catalog.json: skipped")
}

func TestDirectoriesAreReadAsKubectlReadsThem(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	write("a.yaml", pod("name: a", ""))
	write("x/y/b.yaml", pod("name: b, namespace: own", ""))
	for options, want := range map[manifest.Options]string{
		{}: "default/a", {Recursive: true, Namespace: "shop"}: "shop/a own/b", {Namespace: "shop", OnlyNamespace: true}: "shop/a",
	} {
		input, err := manifest.Read([]string{dir}, nil, scheduler.NewParser(), options)
		require.NoError(t, err)
		var names []string
		for _, pending := range applied(t, input).Pending {
			names = append(names, pending.Namespace+"/"+pending.Name)
		}
		require.Equal(t, want, strings.Join(names, " "))
		require.Equal(t, options.Recursive, len(input.Warnings) == 0)
	}
	_, err := manifest.Read([]string{dir}, nil, scheduler.NewParser(), manifest.Options{Recursive: true, Namespace: "shop", OnlyNamespace: true})
	require.ErrorContains(t, err, `Pod own/b: its namespace is not "shop"`)

	write("x/a-patch.yaml", "kind: Deployment")
	write("x/Kustomization", "resources: [y/b.yaml]")
	for _, path := range []string{dir, filepath.Join(dir, "x", "Kustomization")} {
		_, err = manifest.Read([]string{path}, nil, scheduler.NewParser(), manifest.Options{Recursive: true})
		require.ErrorContains(t, err, "kubectl kustomize "+filepath.Join(dir, "x")+" | joiner plan -f -")
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range demands {
		f.Add(c[0])
	}
	for _, c := range operators {
		f.Add(c[0])
	}
	for _, fault := range faults {
		f.Add(fault[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		input, err := read(text)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		seen := map[string]bool{}
		for _, pending := range applied(t, input).Pending {
			name := pending.Namespace + "/" + pending.Name
			require.False(t, seen[name], "%s is pending twice", name)
			seen[name] = true
		}
	})
}

func TestAVolumeWithoutAStatusIsAvailableUnlessAClaimNamesIt(t *testing.T) {
	snapshot, _ := snapshotOf(t, object("v1", "PersistentVolume", "name: disk", "spec: {}")+
		object("v1", "PersistentVolume", "name: taken", "spec: {}")+object("v1", "PersistentVolumeClaim", "name: data", "spec: {volumeName: taken}"))
	require.EqualValues(t, "Bound", snapshot.Volumes["taken"].Status.Phase)
	require.EqualValues(t, "Available", snapshot.Volumes["disk"].Status.Phase)
}

func TestAStatefulSetsPodIsLabelledWithItsNameAndIndex(t *testing.T) {
	snapshot, _ := snapshotOf(t, workload("StatefulSet", "name: db", "ordinals: {start: 5}, "))
	require.Subset(t, snapshot.Pending[0].Labels, map[string]string{"statefulset.kubernetes.io/pod-name": "db-5", "apps.kubernetes.io/pod-index": "5"})
}
