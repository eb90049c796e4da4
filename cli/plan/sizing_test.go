package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

const sizedPool = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {operator: In, %s}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
  %s
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: app, image: app, resources: {limits: {%s}}}]}
`

func TestAPlanHasRealTypesSizedByTheirClass(t *testing.T) {
	const family, name = "key: karpenter.k8s.aws/instance-family, values: ", "key: node.kubernetes.io/instance-type, values: "
	for _, c := range []struct {
		requirement, class string
		replicas           int
		resources          string
		want               []string
	}{
		{family + "[m6id]", "instanceStorePolicy: RAID0", 1, "cpu: 1, ephemeral-storage: 150Gi", []string{"m6id.xlarge"}},
		{family + "[m6i]", "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 200Gi}}]", 1, "ephemeral-storage: 150Gi", []string{"m6i.large"}},
		{name + "[c5.12xlarge]", "", 100, "cpu: 10m, vpc.amazonaws.com/pod-eni: 1", []string{"c5.12xlarge", "c5.12xlarge"}},
		{family + "[c5n, c6in, m5n, m6in]", "", 1, "cpu: 1", []string{"c5n.large"}},
	} {
		out, _, err := runPlan(t, fmt.Sprintf(sizedPool, c.requirement, c.class, c.replicas, c.resources), "-f", "-", "-o", "json")
		require.NoError(t, err, c)
		var plan report.Document
		require.NoError(t, json.Unmarshal([]byte(out), &plan))
		var types []string
		for _, node := range plan.Nodes {
			types = append(types, node.InstanceType)
		}
		require.Equal(t, c.want, types)
	}
}

func TestOverheadCountsWithoutAnAccount(t *testing.T) {
	manifests := fmt.Sprintf(sizedPool, "key: node.kubernetes.io/instance-type, values: [c6a.large]", "", 25, "cpu: 10m")
	for flag, want := range map[string]string{"--reserved-enis=0": "1 new node ", "--reserved-enis=1": "2 new nodes "} {
		out, _, err := runPlan(t, manifests, "-f", "-", flag)
		require.NoError(t, err)
		require.Contains(t, out, want)
	}
	_, _, err := runPlan(t, manifests, "-f", "-", "--vm-memory-overhead-percent=7.5")
	require.ErrorContains(t, err, "write 0.075")
}

func TestEveryOutputSaysWhenSpotPricesAreAssumed(t *testing.T) {
	useFakeCredentials(t)
	saved := func(faults ...fakeec2.Fault) (path, warnings string) {
		out, warnings, err := runCatalog(t, faults)
		require.NoError(t, err)
		path = filepath.Join(t.TempDir(), "catalog.json")
		require.NoError(t, os.WriteFile(path, []byte(out), 0o600))
		return path, warnings
	}
	known, _ := saved()
	assumed, warnings := saved(fakeec2.Fault{Action: "DescribeSpotPriceHistory", Code: "UnauthorizedOperation"})
	require.Contains(t, warnings, "warning: the spot prices are assumed")
	for _, format := range []string{"table", "json", "html"} {
		output := func(args ...string) string {
			out, _, err := runPlan(t, example(t, "gpu-spot.yaml"), append(args, "-f", "-", "-o", format)...)
			require.NoError(t, err)
			return out
		}
		require.Regexp(t, `assumed\s+spot\s+prices`, output())
		require.Regexp(t, `assumed\s+spot\s+prices`, output("--catalog", assumed))
		require.NotContains(t, output("--catalog", known), "assumed")
	}
}
