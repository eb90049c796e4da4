package aws_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func (a *account) plant(m fakeec2.Machine) string {
	planted, err := a.fake.Plant(m, nil)
	require.NoError(a.t, err)
	return planted.ProviderID
}

var ours = map[string]string{"kubernetes.io/cluster/test": "owned", api.LabelNodePool: "default"}

func TestOnlyThisClustersMachinesAreTouched(t *testing.T) {
	a := usualAccount(t)
	adopted := a.plant(fakeec2.Machine{Tags: map[string]string{"kubernetes.io/cluster/test": "owned", api.LabelProvisioner: ""}})
	foreign := []string{"gce://project/zone/name", "aws:///us-east-1a/fargate-ip-10-0-0-1", "aws:///us-east-1a/i-*"}
	for _, tags := range []map[string]string{
		nil,
		{"kubernetes.io/cluster/test": "owned"},
		{"kubernetes.io/cluster/other": "owned", api.LabelNodePool: "default"},
		{"kubernetes.io/cluster/test": "shared", api.LabelNodePool: "default"},
		{"kubernetes.io/cluster/test": "owned", api.LabelNodePool: "default", "eks:kubernetes-node-pool-name": "default"},
	} {
		foreign = append(foreign, a.plant(fakeec2.Machine{Tags: tags}))
	}
	listed, err := a.Machines(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{adopted}, providerIDs(listed))
	for _, id := range foreign {
		require.ErrorIs(t, a.Terminate(t.Context(), id), cloud.ErrForeign, id)
	}
	require.Len(t, a.fake.Machines(), 6)
}

func TestMachineIsAbsentThenLiveThenEnded(t *testing.T) {
	a := newAccount(t, fakeec2.Options{Sim: lagging.Sim, ShutdownTime: time.Minute})
	id := a.launchOne(specOf(pool(t, ""))).ProviderID
	look := func() error { _, err := a.Machine(t.Context(), id); return err }
	require.ErrorIs(t, look(), cloud.ErrNotFound)
	require.ErrorIs(t, a.Terminate(t.Context(), id), cloud.ErrNotFound)
	a.clock.Step(time.Minute)
	for range 2 {
		require.NoError(t, a.Terminate(t.Context(), id))
		require.NoError(t, look(), "a machine that is shutting down has not ended")
	}
	a.clock.Step(time.Minute)
	require.ErrorIs(t, look(), cloud.ErrTerminated)
	require.NoError(t, a.Terminate(t.Context(), id))
	require.Equal(t, 1, a.fake.Calls()["TerminateInstances"])
}

func TestFailedListingIsNotAnEmptyOne(t *testing.T) {
	a := newAccount(t, fakeec2.Options{PageSize: 1})
	id := a.plant(fakeec2.Machine{Tags: ours})
	a.plant(fakeec2.Machine{Tags: ours})
	a.fake.SetFaults(fakeec2.Fault{Times: 1}, fakeec2.Fault{Code: "Unavailable", Status: 503})
	listed, err := a.Machines(t.Context())
	require.Error(t, err)
	require.Empty(t, listed)
	_, err = a.Machine(t.Context(), id)
	require.ErrorContains(t, err, "Unavailable")
}

func TestOneZonesOutageStopsNoTerminationElsewhere(t *testing.T) {
	a := usualAccount(t)
	cutOff := a.plant(fakeec2.Machine{Tags: ours, Zone: zoneB})
	a.fake.Edit(func(account *fakeec2.Account) { account.DownZones = []string{zoneB} })
	var calls sync.WaitGroup
	for i := range 20 {
		id := a.plant(fakeec2.Machine{Tags: ours, Zone: zoneA})
		calls.Go(func() { assert.NoError(t, a.Terminate(t.Context(), id)) })
		calls.Go(func() {
			assert.ErrorIs(t, a.Terminate(t.Context(), fmt.Sprintf("aws:///%s/i-%x", zoneA, i)), cloud.ErrNotFound)
		})
	}
	calls.Wait()
	require.ErrorContains(t, a.Terminate(t.Context(), cutOff), "Unavailable")
	require.Len(t, a.fake.Machines(), 1)
}

func TestProtectedMachineSavesNoOther(t *testing.T) {
	a := usualAccount(t)
	var calls sync.WaitGroup
	for i := range 30 {
		id := a.plant(fakeec2.Machine{Tags: ours, Protected: i == 17})
		calls.Go(func() { assert.Equal(t, i == 17, a.Terminate(t.Context(), id) != nil) })
	}
	calls.Wait()
	require.Len(t, a.fake.Machines(), 1)
}

// run runs the provider until the test ends.
func (a *account) run(handle func(cloud.Notice) error) {
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(a.t, a.Run(a.t.Context(), func(_ context.Context, notice cloud.Notice) error { return handle(notice) }))
	})
	a.t.Cleanup(running.Wait)
}

func withQueue(c *aws.Config) { c.InterruptionQueue = fakeec2.Queue }

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond)
}

func TestInterruptionsBecomeNotices(t *testing.T) {
	for _, rebalance := range []bool{false, true} {
		a := usualAccount(t, withQueue, func(c *aws.Config) { c.DrainOnRebalance = rebalance })
		id, soon := a.launchOne(specOf(pool(t, ""))).ID, a.clock.Now().Add(2*time.Minute)
		want := []cloud.Notice{
			{Kind: cloud.SpotInterruption, MachineID: id, Deadline: soon}, {Kind: cloud.SpotInterruption, MachineID: id, Deadline: soon},
			{Kind: cloud.ReservationEnds, MachineID: id, Deadline: soon}, {Kind: cloud.Maintenance, MachineID: id, Deadline: soon},
			{Kind: cloud.Stopping, MachineID: id}, {Kind: cloud.Rebalance, MachineID: id},
		}
		for _, notice := range want {
			require.NoError(t, a.fake.Interrupt(id, notice.Kind, 2*time.Minute))
			a.fake.Send("not JSON")
			a.fake.Send(`{"source":"aws.s3","detail-type":"Object Created"}`)
		}
		notices := make(chan cloud.Notice, 20)
		a.run(func(notice cloud.Notice) error { notices <- notice; return nil })
		eventually(t, func() bool { return a.fake.Queued() == 0 })
		if !rebalance {
			want = want[:len(want)-1]
		}
		var got []cloud.Notice
		for len(notices) > 0 {
			got = append(got, <-notices)
		}
		require.ElementsMatch(t, want, got)
	}
}

func TestNoticeOutlastsFaultsOfQueueAndHandler(t *testing.T) {
	a := usualAccount(t, withQueue)
	require.NoError(t, a.fake.Interrupt(a.plant(fakeec2.Machine{}), cloud.SpotInterruption, time.Minute))
	a.fake.SetFaults(fakeec2.Fault{Action: "ReceiveMessage", Times: 2, Code: "InternalError", Status: 500})
	answers := make(chan error, 1)
	answers <- errors.New("the API server is away")
	close(answers)
	a.run(func(cloud.Notice) error { return <-answers })
	eventually(t, func() bool { a.clock.Step(time.Second); return a.fake.Queued() == 0 })
	require.GreaterOrEqual(t, a.fake.Calls()["ReceiveMessage"], 4)
}

func TestReadOnlyWritesNothing(t *testing.T) {
	a, spec := usualAccount(t, withQueue), pool(t, "")
	launch := a.prepare("launch-1", 1, specOf(spec))
	id := a.send(launch).Machines[0].ProviderID
	before := a.fake.Calls()
	a.config.ReadOnly = true
	a.restart()

	a.status(pool(t, "role: another"))
	a.types(spec)
	_, err := a.Prepare(t.Context(), specOf(spec))
	require.ErrorIs(t, err, aws.ErrReadOnly)
	_, err = a.Launch(t.Context(), launch)
	require.ErrorIs(t, err, aws.ErrReadOnly)
	require.ErrorIs(t, a.Terminate(t.Context(), id), aws.ErrReadOnly)
	require.NoError(t, a.ReleaseClass(t.Context(), spec.Class))
	a.run(func(cloud.Notice) error { return nil })
	for range 2 {
		eventually(t, a.clock.HasWaiters)
		a.clock.Step(2 * time.Hour)
	}
	eventually(t, a.clock.HasWaiters)
	for action, count := range a.fake.Calls() {
		if !strings.HasPrefix(action, "Describe") && !strings.HasPrefix(action, "Get") {
			require.Equal(t, before[action], count, action)
		}
	}
}

func subjects(findings []aws.Finding, verdict aws.Verdict) (subjects []string) {
	for _, finding := range findings {
		if finding.Verdict == verdict {
			subjects = append(subjects, finding.Subject)
		}
	}
	return subjects
}

func TestCheckFindsMissingPermissionsAndChangesNothing(t *testing.T) {
	a, pools := usualAccount(t, withQueue), []*api.Pool{pool(t, "")}
	findings := a.Check(t.Context(), pools)
	require.Empty(t, subjects(findings, aws.Failed))
	require.Contains(t, subjects(findings, aws.Unchecked), "ec2:CreateFleet for NodePool/default")
	require.Empty(t, a.fake.Templates())
	require.Len(t, a.profiles(), 1)

	a.launchOne(specOf(pools[0]))
	a.config.ReadOnly = true
	a.restart()
	require.Equal(t, []string{"sqs:ReceiveMessage, sqs:DeleteMessage"}, subjects(a.Check(t.Context(), pools), aws.Unchecked))
	a.fake.SetFaults(fakeec2.Fault{Action: "RunInstances", Code: "UnauthorizedOperation", Status: 403})
	require.Equal(t, []string{"ec2:RunInstances for NodePool/default", "ec2:RunInstances on spot for NodePool/default"},
		subjects(a.Check(t.Context(), pools), aws.Failed))
	for _, action := range []string{"CreateFleet", "CreateLaunchTemplate", "TerminateInstances", "DescribeSubnets", "GetProducts", "GetQueueUrl"} {
		a.fake.SetFaults(fakeec2.Fault{Action: action, Code: "AccessDeniedException", Status: 403})
		failed := slices.DeleteFunc(a.Check(t.Context(), pools), func(f aws.Finding) bool { return f.Verdict != aws.Failed })
		require.Len(t, failed, 1, action)
		require.Contains(t, failed[0].Subject, action)
		require.Contains(t, failed[0].Fix, "IAM policy")
	}
	require.Len(t, a.fake.Machines(), 1)
	a.fake.SetFaults()
	require.Equal(t, []string{"the node class for NodePool/default"},
		subjects(a.Check(t.Context(), []*api.Pool{pool(t, "subnetSelectorTerms: [{id: subnet-9}]")}), aws.Failed))
}

func TestObserverHearsOfEachCall(t *testing.T) {
	var heard []string
	a := usualAccount(t, func(c *aws.Config) {
		c.Observe = func(service, operation, code string, _ time.Duration) {
			heard = append(heard, service+" "+operation+" "+code)
		}
	})
	a.fake.SetFaults(fakeec2.Fault{Times: 1, Code: "RequestLimitExceeded"})
	_, err := a.Machines(t.Context())
	require.Error(t, err)
	_, err = a.Machines(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"ec2 DescribeInstances RequestLimitExceeded", "ec2 DescribeInstances "}, heard)
}

func TestBadFlagsAreNamed(t *testing.T) {
	parse := func(args ...string) aws.Config {
		var config aws.Config
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		config.AddFlags(flags)
		require.NoError(t, flags.Parse(args))
		return config
	}
	require.Equal(t, aws.DefaultConfig(), parse())
	require.NoError(t, new(parse("--cluster-name=a")).Validate())
	for _, bad := range []string{
		"cluster-name=", "cluster-name=a b", "cluster-endpoint=example", "cluster-ca-bundle=-----BEGIN", "cluster-cidr=10", "cluster-version=v1",
		"aws-endpoint=localhost:1", "aws-request-timeout=0", "aws-retries=-1", "aws-rate-share=NaN", "aws-read-lag=0",
		"vm-memory-overhead-percent=7.5", "reserved-enis=-1",
	} {
		name, _, _ := strings.Cut(bad, "=")
		require.ErrorContains(t, new(parse("--cluster-name=a", "--"+bad)).Validate(), "--"+name+": ")
	}
}
