package parity

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/plan"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// onBuiltinCatalog runs a test with a daemon that is yet to be started, and that buys from the catalog of an offline plan.
func onBuiltinCatalog(t *testing.T, test func(*rig.Rig)) {
	rig.Run(t, rig.Setup{Stopped: true, Cloud: sim.Options{Catalog: catalog.Builtin()}}, test)
}

func planOf(t *testing.T, manifests string) (document report.Document) {
	var out, warnings strings.Builder
	err := plan.Run(t.Context(), []string{"-f", "-", "-o", "json"}, cli.Streams{In: strings.NewReader(manifests), Out: &out, Err: &warnings})
	require.NoError(t, json.Unmarshal([]byte(out.String()), &document), "plan gave: %v", err)
	return document
}

// dump writes the objects of one kind as kubectl get would.
func dump[T sandbox.Object](r *rig.Rig, version schema.GroupVersion, kind string) (text string) {
	for _, object := range sandbox.List[T](r.Cluster) {
		object.GetObjectKind().SetGroupVersionKind(version.WithKind(kind))
		encoded, err := json.Marshal(object)
		require.NoError(r.T, err)
		text += "---\n" + string(encoded) + "\n"
	}
	return text
}

func dumpCluster(r *rig.Rig) string {
	core, apps := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion
	return dump[*v1.NodePool](r, v1.GroupVersion, api.KindNodePool) + dump[*awsv1.EC2NodeClass](r, awsv1.GroupVersion, api.KindEC2NodeClass) +
		dump[*v1.NodeClaim](r, v1.GroupVersion, api.KindNodeClaim) + dump[*corev1.Node](r, core, "Node") + dump[*corev1.Pod](r, core, "Pod") +
		dump[*appsv1.Deployment](r, apps, "Deployment") + dump[*appsv1.DaemonSet](r, apps, "DaemonSet") +
		dump[*policyv1.PodDisruptionBudget](r, policyv1.SchemeGroupVersion, "PodDisruptionBudget")
}

// requireSamePurchases applies manifests to an empty cluster, and compares the daemon's machines with a plan for the files.
func requireSamePurchases(r *rig.Rig, manifests string) {
	planned := planOf(r.T, manifests)
	var want, got []string
	for _, node := range planned.Nodes {
		want = append(want, node.Pool+" "+node.InstanceType+" "+node.CapacityType)
	}
	require.NoError(r.T, r.Apply(manifests))
	r.Pass(time.Second)
	r.Start()
	r.Pass(rig.BootTime / 2)
	for _, claim := range r.Claims() {
		pool, _ := api.Owner(claim.Labels)
		got = append(got, pool.Name+" "+claim.Labels[corev1.LabelInstanceTypeStable]+" "+claim.Labels[api.LabelCapacityType])
	}
	require.ElementsMatch(r.T, want, got, manifests)
}

// requireSameRemovals compares a plan for a dump of the cluster with the moves that a daemon then starts first.
// It returns their causes.
func requireSameRemovals(r *rig.Rig) (causes []api.Cause) {
	var want, got []string
	for _, move := range planOf(r.T, dumpCluster(r)).Disruptions {
		causes = append(causes, move.Reason)
		for _, node := range move.Nodes {
			want = append(want, fmt.Sprint(node, " ", move.Reason))
		}
	}
	var mutex sync.Mutex
	var first time.Time
	r.Observe(func(change sandbox.Change) {
		node, isNode := change.New.(*corev1.Node)
		if !isNode {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		// Later moves follow from the first ones, and a plan does not show them.
		if move, moving := api.Stored[api.Move](node.Annotations, api.AnnotationMove); moving && (first.IsZero() || time.Since(first) < r.Options.SettleTime) {
			if got = append(got, fmt.Sprint(node.Name, " ", move.Cause)); first.IsZero() {
				first = time.Now()
			}
		}
	})
	r.Start()
	r.Pass(2 * time.Second)
	mutex.Lock()
	defer mutex.Unlock()
	slices.Sort(got)
	require.ElementsMatch(r.T, want, slices.Compact(got))
	return causes
}

// jobAsDeployment gives the same pods from a kind that the sandbox serves.
var jobAsDeployment = strings.NewReplacer("apiVersion: batch/v1\nkind: Job", "apiVersion: apps/v1\nkind: Deployment",
	"  parallelism:", "  selector: {matchLabels: {app: job}}\n  replicas:", "  completions:", "  # completions:",
	"  template:\n    spec:\n      restartPolicy: Never\n", "  template:\n    metadata: {labels: {app: job}}\n    spec:\n")

func TestTheExamplesBuyTheSame(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return "\n---\n" + jobAsDeployment.Replace(string(text))
	}
	paths, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pool := read("../../examples/nodepool.yaml") + read("../../examples/nodeclass.yaml")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			onBuiltinCatalog(t, func(r *rig.Rig) { requireSamePurchases(r, pool+read(path)) })
		})
	}
}

func TestRandomClustersBuyAndRemoveTheSame(t *testing.T) {
	seeds := 40
	if testing.Short() {
		seeds = 4
	}
	var mutex sync.Mutex
	seen, finished := map[api.Cause]bool{}, 0
	t.Run("seeds", func(t *testing.T) {
		for seed := range seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				onBuiltinCatalog(t, func(r *rig.Rig) {
					cluster := newRandomCluster(uint64(seed))
					requireSamePurchases(r, cluster.manifests())
					r.Pass(5 * time.Minute)
					r.Stop()
					cluster.change(r)
					r.Pass(time.Hour)
					causes := requireSameRemovals(r)
					mutex.Lock()
					defer mutex.Unlock()
					finished++
					for _, cause := range causes {
						seen[cause] = true
					}
				})
			})
		}
	})
	if !testing.Short() && finished == seeds {
		for _, cause := range []api.Cause{api.Empty, api.Underutilized, api.Drifted, api.Expired, api.Surplus} {
			require.True(t, seen[cause], "no seed removes a node as %s", cause)
		}
	}
}

func TestPodsWaitForAStaticPoolHoweverSlowlyItLaunches(t *testing.T) {
	onBuiltinCatalog(t, func(r *rig.Rig) {
		r.Options.LaunchBurst = 2
		requireSamePurchases(r, nodeClass("")+pool("static", "", "m5", "", "replicas: 6")+pool("main", "", "c5", "", "weight: 1")+
			workload("Deployment", "web", "replicas: 6,", "cpu: 1", ""))
	})
}

func TestAMinimumThatALimitOnlyDelaysGivesNoWarning(t *testing.T) {
	onBuiltinCatalog(t, func(r *rig.Rig) {
		requireSamePurchases(r, nodeClass("")+pool("main", `joiner.dev/min-nodes: "4"`, "m5, c5", "", "limits: {cpu: 12}")+
			workload("Deployment", "web", "", "cpu: 3", ""))
		require.Len(t, r.Claims(), 4)
		require.Empty(t, r.Events("TooFewNodes"))
	})
}
