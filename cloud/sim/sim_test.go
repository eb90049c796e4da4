package sim_test

import (
	"context"
	"errors"
	"fmt"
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

var spec = cloud.LaunchSpec{
	Pool: &api.Pool{Ref: api.Ref{Kind: api.KindNodePool, Name: "default"}},
	Choices: []api.Choice{
		{InstanceType: "c6a.large", CapacityType: api.OnDemand, Zones: []string{"us-east-1a"}},
		{InstanceType: "m6a.large", CapacityType: api.OnDemand, Zones: []string{"us-east-1a"}},
	},
	Labels: map[string]string{api.LabelNodePool: "default", "node-role.kubernetes.io/worker": ""},
	Taints: []corev1.Taint{{Key: api.TaintNotReady, Effect: corev1.TaintEffectNoSchedule}},
}

func launch(ctx context.Context, provider *sim.Provider, spec cloud.LaunchSpec, id string, count int) (cloud.Outcome, error) {
	request, err := provider.Prepare(ctx, spec)
	if err != nil {
		return cloud.Outcome{}, err
	}
	return provider.Launch(ctx, api.Launch{ID: id, Claims: make([]string, count), Request: request})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestShortagesFallBackAndAreReported(t *testing.T) {
	provider := sim.New(sim.Options{})
	provider.SetShortages(
		sim.Shortage{Failure: cloud.Failure{InstanceType: "c6a.large"}, Limit: 1},
		sim.Shortage{Failure: cloud.Failure{Kind: cloud.Quota, CapacityType: api.OnDemand}, Limit: 3})
	outcome, err := launch(t.Context(), provider, spec, "a", 5)
	require.NoError(t, err)
	var types []string
	for _, machine := range outcome.Machines {
		types = append(types, machine.InstanceType)
	}
	require.ElementsMatch(t, []string{"c6a.large", "m6a.large", "m6a.large"}, types)
	require.Len(t, outcome.Failures, 2)
	require.Equal(t, []cloud.FailureKind{cloud.OutOfStock, cloud.Quota}, []cloud.FailureKind{outcome.Failures[0].Kind, outcome.Failures[1].Kind})

	provider.SetShortages()
	again, err := launch(t.Context(), provider, spec, "a", 5)
	require.NoError(t, err)
	require.Equal(t, outcome, again)
}

func TestLostRepliesAndLaggingReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := sim.New(sim.Options{ReadLag: time.Minute})
		provider.Intercept(func(call sim.Call) sim.Fault { return sim.Fault{LoseReply: call == sim.CallLaunch} })
		_, err := launch(t.Context(), provider, spec, "a", 1)
		require.Error(t, err)
		id := provider.Instances()[0].ProviderID
		require.Regexp(t, `^sim:///us-east-1a/i-[0-9a-f]{17}$`, id)
		machines, err := provider.Machines(t.Context())
		require.NoError(t, err)
		require.Empty(t, machines)
		require.ErrorIs(t, provider.Terminate(t.Context(), id), cloud.ErrNotFound)

		pass(time.Minute)
		require.NoError(t, provider.Terminate(t.Context(), id))
		_, err = provider.Machine(t.Context(), id)
		require.ErrorIs(t, err, cloud.ErrTerminated)
	})
}

func TestReclaimIsAnnouncedUntilHandled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := sim.New(sim.Options{})
		outcome, err := launch(t.Context(), provider, spec, "a", 1)
		require.NoError(t, err)
		notices := make(chan cloud.Notice, 10)
		go func() {
			_ = provider.Run(t.Context(), func(_ context.Context, notice cloud.Notice) error {
				if notices <- notice; len(notices) == 1 {
					return errors.New("not now")
				}
				return nil
			})
		}()
		provider.Reclaim(outcome.Machines[0].ProviderID, 2*time.Minute)
		pass(time.Minute)
		require.Len(t, notices, 2)
		require.Equal(t, provider.Instances()[0].ID, (<-notices).MachineID)
		pass(time.Minute)
		require.Empty(t, provider.Instances())
	})
}

func TestMachinesOutliveARestart(t *testing.T) {
	client := sandbox.New(sandbox.Options{}).Client("cloud")
	options := sim.Options{Client: client.Clientset(), Namespace: "kube-system"}
	first, second := sim.New(options), sim.New(options)
	outcome, err := launch(t.Context(), first, spec, "a", 2)
	require.NoError(t, err)
	again, err := launch(t.Context(), second, spec, "a", 9)
	require.NoError(t, err)
	require.Len(t, again.Machines, 2)

	// The two write in turn, each behind the other.
	require.NoError(t, second.Terminate(t.Context(), outcome.Machines[0].ProviderID))
	_, err = launch(t.Context(), first, spec, "b", 1)
	require.NoError(t, err)
	third := sim.New(options)
	client.Cut()
	_, err = third.Machines(t.Context())
	require.Error(t, err, "a failed listing is not an empty one")
	client.Restore()
	machines, err := third.Machines(t.Context())
	require.NoError(t, err)
	require.Len(t, machines, 2)
	_, err = third.Machine(t.Context(), outcome.Machines[0].ProviderID)
	require.ErrorIs(t, err, cloud.ErrTerminated)
}

func TestTenThousandMachinesFitTheConfigMap(t *testing.T) {
	cluster := sandbox.New(sandbox.Options{})
	provider := sim.New(sim.Options{Client: cluster.Client("cloud").Clientset(), Namespace: "kube-system"})
	for i := range 2000 {
		provider.Start(fmt.Sprint(i), 5, sim.Request{Choices: spec.Choices, Labels: spec.Labels, Taints: spec.Taints})
	}
	_, err := launch(t.Context(), provider, spec, "last", 1)
	require.NoError(t, err)
	require.Equal(t, "10001", sandbox.Get[*corev1.ConfigMap](cluster, "kube-system", sim.ConfigMapName).Data["count"])
}
