package plan

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
)

const examplePool = "../../examples/nodepool.yaml"

func runPlan(t *testing.T, input string, args ...string) (out, warnings string, err error) {
	var stdout, stderr strings.Builder
	err = Run(t.Context(), args, cli.Streams{In: strings.NewReader(input), Out: &stdout, Err: &stderr})
	return stdout.String(), stderr.String(), err
}

// planned returns the JSON plan for the example pool and an input, and the exit status.
func planned(t *testing.T, input string, args ...string) (plan report.Document, status int) {
	out, warnings, err := runPlan(t, input, append(args, "-f", examplePool, "-f", "-", "-o", "json")...)
	require.NoError(t, json.Unmarshal([]byte(out), &plan), "the command gave: %v", err)
	require.Empty(t, warnings)
	plan.SolveSeconds, plan.Prices = 0, ""
	return plan, cli.ExitCode(err)
}

func example(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../examples", name))
	require.NoError(t, err)
	return string(text)
}

func TestAPoolOfAnotherRegionIsToldWhereToGetItsZones(t *testing.T) {
	pool := strings.Replace(example(t, "nodepool.yaml"), "kubernetes.io/arch, operator: In, values: [amd64]", "topology.kubernetes.io/zone, operator: In, values: [us-west-2a]", 1)
	_, warnings, err := runPlan(t, pool, "-f", "-")
	require.NoError(t, err)
	require.Regexp(t, "NodePool/default allows none of .*us-east-1a.*--aws-region", warnings)
}

func TestEachExampleIsPlaced(t *testing.T) {
	pods := map[string]int{"nodeclass.yaml": 0, "web.yaml": 12, "database.yaml": 3, "gpu-spot.yaml": 4, "gpu-job.yaml": 2, "provisioner.yaml": 5}
	for name, want := range pods {
		plan, status := planned(t, example(t, name))
		require.Zero(t, status, name)
		require.Empty(t, plan.Warnings, name)
		placed := 0
		for _, node := range plan.Nodes {
			placed += len(node.Pods)
		}
		require.Equal(t, want, placed, name)
	}
	out, warnings, err := runPlan(t, "", "-f", "../../examples")
	require.NoError(t, err)
	require.Empty(t, warnings)
	require.Contains(t, out, " 0 unschedulable")
}

func TestSavedFormsGiveTheCleanPlan(t *testing.T) {
	clean := example(t, "web.yaml")
	want, _ := planned(t, clean)
	require.NotEmpty(t, want.Nodes)
	var items strings.Builder
	for document := range strings.SplitSeq(clean, "---\n") {
		items.WriteString("- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n  status: {newerField: 1}\n")
	}
	for name, text := range map[string]string{
		"PowerShell":  "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(clean, "\n", "\r\n"), ""), "\x00") + "\x00",
		"helm":        "---\n# Source: a/empty.yaml\n---\napiVersion: v1\nkind: Secret\nstringData: {a: '${B}'}\n---\n" + clean,
		"kubectl get": "apiVersion: v1\nitems:\n" + items.String() + "kind: List\nmetadata:\n  resourceVersion: \"\"\n",
		"anchors":     strings.Replace(strings.Replace(clean, "matchLabels: {app: web}", "matchLabels: &web {app: web}", 1), "labels: {app: web}", "labels: *web", 1),
	} {
		got, _ := planned(t, text)
		require.Equal(t, want, got, name)
	}
}

func TestOddPodsDoNotStopTheRest(t *testing.T) {
	var text strings.Builder
	for name, requests := range map[string]string{"none": "cpu: 0", "cores": "cpu: 9223372036854775807", "bytes": "memory: 1e30", "disks": "ephemeral-storage: 8Ei"} {
		text.WriteString("---\n{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {containers: [&c {resources: {requests: {" + requests + "}}}, *c]}}\n")
	}
	plan, status := planned(t, text.String())
	require.Equal(t, 3, status)
	require.Len(t, plan.Unschedulable, 3)
	require.Equal(t, []string{"default/none"}, plan.Nodes[0].Pods)
}

func TestCatalogAndCapsDecideThePlan(t *testing.T) {
	catalog := filepath.Join(t.TempDir(), "catalog.yaml")
	require.NoError(t, os.WriteFile(catalog, []byte(`
zones: [z]
instanceTypes: [{name: one, onDemandPrice: 2, capacity: {cpu: 6, memory: 16Gi}, labels: {karpenter.k8s.aws/instance-category: c}}]`), 0o600))
	plan, status := planned(t, example(t, "web.yaml"), "--catalog", catalog)
	require.Zero(t, status)
	require.InDelta(t, 4, plan.PricePerHour, 1e-9)
	for _, limit := range []string{"--max-nodes=1", "--max-cpu=11", "--max-price=3.9"} {
		plan, status = planned(t, example(t, "web.yaml"), "--catalog", catalog, limit)
		require.Equal(t, 3, status, limit)
		require.Len(t, plan.Nodes, 1, limit)
	}
}

func TestBadUsageIsOneLineAndStatusTwo(t *testing.T) {
	for args, want := range map[string]string{
		"":                                  "-f is required",
		"web.yaml":                          `unexpected argument "web.yaml"`,
		"--colour":                          "unknown flag --colour",
		"-f absent.yaml":                    "absent.yaml: no such file",
		"-f - -o xml":                       `-o: "xml" is not one of`,
		"-f - --catalog absent.json":        "absent.json: no such file",
		"-f - --catalog " + examplePool:     "nodepool.yaml: line 3: apiVersion: unknown field",
		"-f - --near-tie NaN":               `"--near-tie" flag: must be a number from 0 to 1`,
		"-f - --max-nodes 1.5":              `"--max-nodes" flag: must be a whole number`,
		"-f - --preference-policy Sometime": "must be Respect or Ignore",
	} {
		out, _, err := runPlan(t, "", strings.Fields(args)...)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "\n")
		require.Equal(t, 2, cli.ExitCode(err), args)
		require.Empty(t, out)
	}
}

func TestInterruptEndsAWaitForInput(t *testing.T) {
	in, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, 1, cli.ExitCode(Run(ctx, []string{"-f", "-"}, cli.Streams{In: in})))
}
