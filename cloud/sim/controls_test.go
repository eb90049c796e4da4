package sim_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
)

// controlled is a cloud whose user edits the cluster.
type controlled struct {
	*sim.Provider
	cluster *sandbox.Cluster
	client  *sandbox.Client
	log     strings.Builder
}

func newControlled() *controlled {
	c := &controlled{cluster: sandbox.New(sandbox.Options{})}
	c.client = c.cluster.Client("cloud")
	c.Provider = sim.New(sim.Options{Client: c.client.Clientset(), Namespace: "kube-system", Log: slog.New(slog.NewTextHandler(&c.log, nil))})
	return c
}

func (c *controlled) set(t *testing.T, key, value string) {
	require.NoError(t, c.cluster.Apply(fmt.Sprintf(
		`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "joiner-sim", "namespace": "kube-system"}, "data": {%q: %q}}`, key, value)))
}

func TestAUserCausesAStockOut(t *testing.T) {
	c := newControlled()
	for i, test := range []struct{ key, value, launched, warning string }{
		{"out-of-stock", "c6a.large", "m6a.large", ""},
		{"out-of-stock", "spot, us-east-1b\nus-east-1a/c6a.large/on-demand", "m6a.large", ""},
		{"out-of-stock", "c6a.large/us-east-1b", "c6a.large", ""},
		{"out-of-stock", "us-east-1a", "", ""},
		{"out-of-stock", "", "c6a.large", ""},
		{"out-of-stock", "c6a.lrage c6a.large", "m6a.large", "is not an instance type"},
		{"out-of-stock", "m6a.large/c6a.large", "c6a.large", "need an entry each"},
		{"outofstock", "c6a.large", "c6a.large", "key=outofstock"},
	} {
		c.log.Reset()
		c.set(t, test.key, test.value)
		outcome, err := launch(t.Context(), c.Provider, spec, fmt.Sprint(i), 1)
		require.NoError(t, err)
		if test.launched == "" {
			require.Empty(t, outcome.Machines)
			require.Equal(t, cloud.OutOfStock, outcome.Failures[0].Kind)
		} else {
			require.Equal(t, test.launched, outcome.Machines[0].InstanceType, test.value)
		}
		require.Contains(t, c.log.String(), test.warning)
		require.Equal(t, test.warning == "", c.log.Len() == 0, test.value)
	}
}

func TestAUserPublishesAnImage(t *testing.T) {
	c := newControlled()
	status, err := c.ResolveClass(t.Context(), &api.NodeClass{})
	require.NoError(t, err)
	require.Empty(t, status.AMIs)
	for _, image := range []string{"ami-1", "ami-2"} {
		c.set(t, "image", image)
		status, err := c.ResolveClass(t.Context(), &api.NodeClass{})
		require.NoError(t, err)
		require.Equal(t, image, status.AMIs[0].ID)
		_, err = launch(t.Context(), c.Provider, spec, image, 1)
		require.NoError(t, err)
	}
	machines, err := sim.New(sim.Options{Client: c.client.Clientset(), Namespace: "kube-system"}).Machines(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"ami-1", "ami-2"}, []string{machines[0].ImageID, machines[1].ImageID}, "a machine keeps its image over a restart")

	c.client.Cut()
	_, err = c.ResolveClass(t.Context(), &api.NodeClass{})
	require.Error(t, err, "an unread image is not a missing one")
}

func TestAUserInterruptsASpotNode(t *testing.T) {
	for _, test := range []struct{ capacityType, value, warning string }{
		{api.Spot, "2m", ""},
		{api.Spot, "true", "must be a duration"},
		{api.OnDemand, "2m", "only on a spot node"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, notices := newControlled(), make(chan cloud.Notice, 100)
			go func() { _ = c.RunKubelets(t.Context()) }()
			go func() {
				_ = c.Run(t.Context(), func(_ context.Context, notice cloud.Notice) error { notices <- notice; return nil })
			}()
			machines, _ := c.Start("a", 1, sim.Request{Choices: []api.Choice{{InstanceType: "c6a.large", CapacityType: test.capacityType, Zones: []string{"us-east-1a"}}}})
			pass(time.Second)
			require.NoError(t, sandbox.Edit(c.cluster, "", machines[0].NodeName(), func(node *corev1.Node) {
				node.Annotations = map[string]string{"sim.joiner.dev/interrupt": test.value}
			}))
			deadline := time.Now().Add(2 * time.Minute)
			pass(2*time.Minute - time.Second)
			require.Len(t, c.Instances(), 1)
			pass(time.Second)
			if test.warning != "" {
				require.Empty(t, notices)
				require.Len(t, c.Instances(), 1)
				require.Equal(t, 1, strings.Count(c.log.String(), test.warning))
				return
			}
			require.Empty(t, c.Instances())
			require.Len(t, notices, 1)
			require.Equal(t, cloud.Notice{Kind: cloud.SpotInterruption, MachineID: machines[0].ID, Deadline: deadline}, <-notices)
		})
	}
}
