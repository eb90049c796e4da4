package manifest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func hpa(version, kind, spec string) string {
	return object("autoscaling/"+version, "HorizontalPodAutoscaler", "name: h", "spec: {scaleTargetRef: {kind: "+kind+", name: a}, maxReplicas: 5, "+spec+"}")
}

func scaledObject(spec string) string {
	return object("keda.sh/v1alpha1", "ScaledObject", "name: s", "spec: {scaleTargetRef: {name: a}, triggers: [{type: cron}], "+spec+"}")
}

func custom(kind, spec string) string {
	return object("example.com/v1", kind, "name: a", "spec: {"+spec+"}")
}

func cronJob(spec string) string {
	return object("batch/v1", "CronJob", "name: a", "spec: {"+spec+"jobTemplate: {spec: {parallelism: 2, "+template+"}}}")
}

func controlledBy(version, kind, name string) string {
	return ", ownerReferences: [{apiVersion: " + version + ", kind: " + kind + ", name: " + name + ", uid: u, controller: true}]"
}

func TestAutoscalersBoundReplicas(t *testing.T) {
	deployment := func(spec string) string { return workload("Deployment", "name: a", spec) }
	for text, want := range map[string]int{
		deployment("") + hpa("v1", "Deployment", "minReplicas: 3"):                                                    3,
		hpa("v2", "StatefulSet", "minReplicas: 3") + workload("StatefulSet", "name: a", "replicas: 2, "):              3,
		deployment("replicas: 4, ") + hpa("v2", "Deployment", "minReplicas: 3"):                                       4,
		deployment("replicas: 9, ") + hpa("v2", "Deployment", ""):                                                     5,
		deployment("replicas: 0, ") + hpa("v2", "Deployment", "minReplicas: 3"):                                       0,
		deployment("") + hpa("v2", "StatefulSet", "minReplicas: 3"):                                                   1,
		custom("Rollout", template) + hpa("v2", "Rollout", "minReplicas: 3"):                                          3,
		deployment("replicas: 0, ") + scaledObject("minReplicaCount: 2"):                                              2,
		deployment("replicas: 200, ") + scaledObject(""):                                                              100,
		deployment("") + strings.Replace(scaledObject(""), "name: s", "name: s, annotations: {"+pausedAt+`: "7"}`, 1): 7,
	} {
		snapshot, _ := snapshotOf(t, text)
		assert.Len(t, snapshot.Pending, want, text)
	}
}

const pausedAt = "autoscaling.keda.sh/paused-replicas"

var ray = custom("RayCluster", "headGroupSpec: {"+template+"}, workerGroupSpecs: [{groupName: gpu, replicas: 1, minReplicas: 2, "+template+
	"}, {groupName: tpu, replicas: 1, numOfHosts: 2, "+template+"}]")

var operators = map[string][2]string{
	"CronJob":               {cronJob(""), "a-0 a-1"},
	"suspended CronJob":     {cronJob("suspend: true, "), ""},
	"CronJob in mid-run":    {cronJob("") + workload("Job", "name: a-29"+controlledBy("batch/v1", "CronJob", "a"), "parallelism: 2, "), "a-0 a-1"},
	"ReplicationController": {object("v1", "ReplicationController", "name: a", "spec: {replicas: 2, "+template+"}"), "a-0 a-1"},
	"Ray":                   {ray, "a-gpu-0 a-gpu-1 a-head-0 a-tpu-0 a-tpu-1"},
	"Ray with pods": {
		ray + pod("name: a-tpu-worker-x"+controlledBy("example.com/v1", "RayCluster", "a"), "nodeName: node, ") +
			pod("name: other"+controlledBy("example.com/v1", "RayCluster", "a"), "nodeName: node, "), "a-gpu-0 a-gpu-1 a-tpu-1",
	},
	"Kubeflow":      {custom("TFJob", "tfReplicaSpecs: {PS: {"+template+"}, Worker: {replicas: 2, "+template+"}}"), "a-ps-0 a-worker-0 a-worker-1"},
	"suspended job": {custom("TFJob", "runPolicy: {suspend: true}, tfReplicaSpecs: {PS: {"+template+"}}"), ""},
	"finished job":  {custom("TFJob", template) + `status: {conditions: [{type: Succeeded, status: "True"}]}`, ""},
	"JobSet":        {custom("JobSet", "replicatedJobs: [{name: w, replicas: 2, template: {spec: {parallelism: 3, completions: 2, "+template+"}}}]"), "a-0 a-1 a-2 a-3"},
	"LeaderWorkerSet": {
		custom("LeaderWorkerSet", "replicas: 2, leaderWorkerTemplate: {size: 2, leaderT"+template[1:]+", workerT"+template[1:]+"}"),
		"a-leader-0 a-leader-1 a-worker-0 a-worker-1",
	},
	"ScaledJob": {custom("ScaledJob", "minReplicaCount: 2, jobTargetRef: {"+template+"}"), "a-0 a-1"},
	"no leader": {custom("LeaderWorkerSet", "leaderWorkerTemplate: {size: 2, workerT"+template[1:]+"}"), "a-0 a-1"},
	"Volcano beside a Job": {
		workload("Job", "name: a", "") + object("batch.volcano.sh/v1alpha1", "Job", "name: a", "spec: {tasks: [{replicas: 2, "+template+"}]}"),
		"a-0 a-job-0 a-job-1",
	},
	"bare pod spec":    {custom("Runner", "count: 2, podSpec: {"+containers+"}"), "a-0 a-1"},
	"custom DaemonSet": {object("apps.kruise.io/v1alpha1", "DaemonSet", "name: a", "spec: {"+template+"}"), ""},
	"Rollout": {
		custom("Rollout", "replicas: 2, strategy: {canary: {steps: [{setCanaryScale: {replicas: 1}}]}}, "+template) +
			pod("name: a-x-y"+controlledBy("apps/v1", "ReplicaSet", "a-x"), "nodeName: node, "), "a-1",
	},
	"workloadRef": {
		custom("Rollout", "replicas: 2, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: b, scaleDown: onsuccess}") + workload("Deployment", "name: b", ""),
		"a-0 a-1",
	},
	"PodTemplate": {custom("Request", "podSets: [{count: 2, podTemplateRef: {name: t}}]") + object("v1", "PodTemplate", "name: t", template), "a-0 a-1"},
	"no workloads": {
		custom("ClusterPolicy", "rules: [{pattern: {spec: {"+template+"}}}]") + custom("Certificate", "secretName: s") +
			object("apiregistration.k8s.io/v1", "APIService", "name: s", "spec: {version: v1}") + pod("name: b", ""), "b",
	},
}

func TestOperatorsPodsAreFoundByTheirTemplates(t *testing.T) {
	for name, c := range operators {
		names, warnings := pendingIn(t, c[0])
		assert.Equal(t, c[1], names, name)
		assert.Empty(t, warnings, name)
	}
}

func TestPodsThatCannotBeCountedAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		custom("Prometheus", "replicas: 2, containers: [{name: sidecar}]"):          "Prometheus a: has no pod template",
		custom("SparkApplication", "executor: {cores: 4}"):                          "SparkApplication a: has no pod template",
		custom("Rollout", "workloadRef: {name: b}"):                                 "since Deployment default/b is not in the input",
		custom("Flink", "taskManager: {replicas: 4}, "+template):                    "spec.taskManager.replicas: no pod template goes with this count",
		custom("Search", "podTemplate: {spec: {containers: [{name: c}]}}"):          "its operator completes this template",
		custom("Function", "template: {spec: {timeoutSeconds: 5, "+containers+"}}"): "spec.template.spec.timeoutSeconds: unknown field",
	} {
		_, warnings := snapshotOf(t, text+pod("name: b", ""))
		assert.Contains(t, warnings, want)
	}
}
