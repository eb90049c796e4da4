package live

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

func TestNodesFollowTheirCapacityReservations(t *testing.T) {
	t.Parallel()
	c := startCluster(t, controlplane.Options{})
	fake, account := startAccount(t, c)
	fake.Edit(func(account *fakeec2.Account) {
		account.Reservations = []fakeec2.Reservation{{ID: "cr-1", InstanceType: "c6a.xlarge", Zone: "us-east-1a", Count: 1}}
	})
	startDaemon(t, append(account, "--kubeconfig", c.Kubeconfig, "--disable-leader-election", "--status-page=false", "--collect-interval", "1s")...)
	selecting := func(id string) string {
		return strings.Replace(nodeClass, "  role:", "  capacityReservationSelectorTerms: [{id: "+id+"}]\n  role:", 1)
	}
	c.Apply(selecting("cr-1") + strings.Replace(nodePool("main", "1"), "[on-demand]", "[reserved, on-demand]", 1) + deployment("web", 1, "1", ""))
	labels := func() string {
		return c.Kubectl("get", "nodes,nodeclaims", "-o",
			`jsonpath={range .items[*]}{.metadata.labels.karpenter\.sh/capacity-type}:{.metadata.labels.karpenter\.k8s\.aws/capacity-reservation-id},{end}`)
	}
	eventually(t, labels, "^reserved:cr-1,reserved:cr-1,$")
	c.awaitRunning(t, 1)

	fake.Edit(func(account *fakeec2.Account) {
		account.Reservations = append(account.Reservations, fakeec2.Reservation{ID: "cr-2", InstanceType: "c6a.xlarge", Zone: "us-east-1a", Count: 1})
	})
	c.Apply(selecting("cr-2"))
	eventually(t, labels, "^reserved:cr-2,reserved:cr-2,$")
	node := c.nameOf("nodes", "team=main")

	fake.Edit(func(account *fakeec2.Account) { account.Reservations = nil })
	eventually(t, labels, "^on-demand:,on-demand:,$")
	require.Equal(t, node, c.nameOf("nodes", "team=main"))
}

func TestAWindowsNodeInACapacityBlockGoesBeforeTheBlockEnds(t *testing.T) {
	t.Parallel()
	c := startCluster(t, controlplane.Options{})
	fake, account := startAccount(t, c)
	endIn := func(left time.Duration) {
		fake.Edit(func(account *fakeec2.Account) {
			account.Reservations = []fakeec2.Reservation{{ID: "cr-1", InstanceType: "c6a.xlarge", Zone: "us-east-1a", Count: 1, Block: true, Ends: time.Now().Add(left)}}
		})
	}
	endIn(time.Hour)
	startDaemon(t, append(account, "--kubeconfig", c.Kubeconfig, "--disable-leader-election", "--status-page=false")...)
	class := strings.NewReplacer("  role:", "  capacityReservationSelectorTerms: [{id: cr-1}]\n  role:", "al2023@", "windows2022@").Replace(nodeClass)
	c.Apply(class + strings.Replace(nodePool("main", "1"), "[on-demand]", "[reserved, on-demand]", 1) + deployment("web", 1, "1", "") + `
---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: licence}, spec: {requirements: [], priceAdjustment: "+0.01"}}`)
	labels := func() string {
		return c.Kubectl("get", "nodes", "-o",
			`jsonpath={range .items[*]}{.metadata.labels.kubernetes\.io/os}:{.metadata.labels.karpenter\.k8s\.aws/capacity-reservation-type},{end}`)
	}
	eventually(t, labels, "^windows:capacity-block,$")
	c.awaitRunning(t, 1)
	eventually(t, func() string { return c.Kubectl("get", "overlays") }, `licence +True`)

	// An edit that selects nothing more makes the class be looked up at once.
	endIn(39 * time.Minute)
	c.Apply(strings.Replace(class, "[{id: cr-1}]", "[{id: cr-1}, {id: cr-2}]", 1))
	eventually(t, labels, "^windows:,$")
	eventually(t, func() string { return c.Kubectl("get", "events") }, "CapacityBlockEnds")
}
