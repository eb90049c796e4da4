package cost

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
)

func pod(namespace, name, meta, requests string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %q, name: %s, %s}, spec: {nodeName: one, containers: [{name: a, image: a, resources: {limits: {%s}}}]}}\n---\n",
		namespace, name, meta, requests)
}

var cluster = `{apiVersion: v1, kind: Node, metadata: {name: one, labels: {node.kubernetes.io/instance-type: big, karpenter.sh/nodepool: main}},
  status: {allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1, pods: 10}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: "007", labels: {team: spies}}}
---
` + pod("shop", "web", "labels: {team: '1e5'}", "cpu: 4, memory: 16Gi") + pod("007", "model", "", "nvidia.com/gpu: 1") + pod("mar-1", "small", "", "cpu: 1") +
	pod("shop", "logs", "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]", "cpu: 1")

func run(t *testing.T, input string, args ...string) string {
	t.Helper()
	catalog := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(catalog, []byte("{zones: [a], instanceTypes: [{name: big, onDemandPrice: 1.338472, capacity: {cpu: 8, memory: 32Gi}}]}"), 0o600))
	var out strings.Builder
	require.NoError(t, Run(t.Context(), append(args, "-f", "-", "--catalog", catalog), cli.Streams{In: strings.NewReader(input), Out: &out, Err: io.Discard}))
	return out.String()
}

func prices(t *testing.T, input, by string) map[string]float64 {
	var doc document
	require.NoError(t, json.Unmarshal([]byte(run(t, input, "-o", "json", "--by", by)), &doc))
	rows, sum := map[string]float64{}, 0.0
	for _, row := range doc.Rows {
		rows[row.Name], sum = row.PricePerHour, sum+row.PricePerHour
	}
	require.InDelta(t, doc.PricePerHour, sum, 1e-9, "the parts add up to the bill")
	return rows
}

// The machine costs just what its resources do at the default prices.
func TestEachPodPaysForWhatItRequests(t *testing.T) {
	const web, small, gpu, idle = 0.194236, 0.031611, 0.95, 0.131014
	assert.Equal(t, map[string]float64{"shop": web, "007": gpu, "mar-1": small, "(DaemonSets)": small, "(idle)": idle}, prices(t, cluster, "namespace"))
	assert.Equal(t, map[string]float64{"1e5": web, "spies": gpu, "(none)": small, "(DaemonSets)": small, "(idle)": idle}, prices(t, cluster, "label:team"))
	assert.InDeltaMapValues(t, map[string]float64{"NodePool/main": web + gpu + small, "(DaemonSets) NodePool/main": small, "(idle) NodePool/main": idle}, prices(t, cluster, "pool"), 1e-9)
	assert.InDelta(t, web, prices(t, cluster, "workload")["shop/Pod/web"], 1e-9)
	assert.Zero(t, prices(t, cluster+pod("shop", "greedy", "", "cpu: 9, memory: 40Gi"), "namespace")["(idle)"])
}

func TestManifestsAreCostedOnTheNodesThatTheyWouldGet(t *testing.T) {
	rows := prices(t, `{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: any}}
---
`+strings.Replace(pod("shop", "web", "", "cpu: 4"), "nodeName: one, ", "", 1), "namespace")
	assert.InDelta(t, 1.338472, rows["shop"]+rows["(idle)"], 1e-9)
	assert.Positive(t, rows["shop"])
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	records, err := csv.NewReader(strings.NewReader(run(t, cluster, "-o", "csv"))).ReadAll()
	require.NoError(t, err)
	var names []string
	var month float64
	for _, record := range records[1:] {
		price, err := strconv.ParseFloat(record[6], 64)
		require.NoError(t, err)
		names, month = append(names, record[0]), month+price
	}
	assert.Equal(t, []string{"'007", "shop", "'mar-1", "(DaemonSets)", "(idle)"}, names)
	assert.InDelta(t, 977.08, month, 1e-6)
	assert.Regexp(t, `\(total\) +4 +8.0 +32.0 +1 +977.08 +100.0%`, run(t, cluster))
}
