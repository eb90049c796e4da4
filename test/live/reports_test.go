package live

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// checkDump makes a dump with the manual's own command, and requires the same reports of it as of the cluster.
func checkDump(t *testing.T, c *auditedCluster, moreKinds, manifests string) {
	manual, err := os.ReadFile("../../docs/costs.md")
	require.NoError(t, err)
	args := strings.Fields(regexp.MustCompile(`(?m)^kubectl get (.*) > cluster.yaml$`).FindStringSubmatch(string(manual))[1])
	args[0] += moreKinds
	dump := c.Kubectl(append([]string{"get"}, args...)...) + "\n---\n" + manifests

	for command, field := range map[string]string{"plan": "cluster", "cost": "rows"} {
		var ofDump, ofCluster map[string]json.RawMessage
		out, _ := joiner(t, dump, command, "-f", "-", "-o", "json")
		require.NoError(t, json.Unmarshal([]byte(out), &ofDump))
		live := []string{command, "--kubeconfig", c.reader, "-o", "json"}
		if manifests != "" {
			live = append(live, "-f", "-")
		}
		out, _ = joiner(t, manifests, live...)
		require.NoError(t, json.Unmarshal([]byte(out), &ofCluster))
		require.JSONEq(t, string(ofCluster[field]), string(ofDump[field]), command)
	}
}

// checkDaemonsRecords needs a running daemon that was started with --max-nodes 40, and three running pods.
func checkDaemonsRecords(t *testing.T, c *auditedCluster) {
	explain := func(args ...string) string {
		out, _ := joiner(t, "", append([]string{"explain", "--kubeconfig", c.reader}, args...)...)
		return out
	}
	c.Apply(nodePool("brief", "1") + deployment("brief", 1, "1", "team: brief"))
	c.awaitRunning(t, 4)
	node := c.nameOf("nodes", "team=brief")
	requireAll(t, explain("pool", "brief"), "NodePool/brief", "Taken from the daemon: --max-nodes")
	requireAll(t, explain("nodes"), node+": c6a.xlarge")

	evicted := c.nameOf("pods", "app=brief")
	c.Kubectl("delete", "node", node, "--wait=false")
	eventually(t, func() string { return explain("pod", evicted) }, evicted+" is gone", "Evicted: its node "+node)
	c.awaitRunning(t, 4)
	node = c.nameOf("nodes", "team=brief,kubernetes.io/hostname!="+node)

	c.Kubectl("delete", "deployment", "brief")
	eventually(t, func() string { return explain("node", node) }, node+" is gone", "is empty", "It is the NodeClaim brief-.*, bought at .* for 1 pod of default/brief")
	c.Kubectl("delete", "nodepool", "brief")
}
