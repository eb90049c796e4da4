package aws_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	// moto fails on a profile that its configuration lacks.
	if err := os.Unsetenv("AWS_PROFILE"); err != nil {
		panic(err)
	}
	m.Run()
}

const zoneA, zoneB, zoneC = "us-east-1a", "us-east-1b", "us-east-1c"

// account is a provider that talks to a fake account through the real SDK.
type account struct {
	*aws.Provider
	t      *testing.T
	fake   *fakeec2.Server
	clock  *clocktesting.FakeClock
	config aws.Config
}

func newAccount(t *testing.T, options fakeec2.Options, edits ...func(*aws.Config)) *account {
	t.Helper()
	a := &account{t: t, clock: clocktesting.NewFakeClock(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)), config: aws.DefaultConfig()}
	options.Sim.Clock = a.clock
	var err error
	a.fake, err = fakeec2.New(options)
	require.NoError(t, err)
	server := httptest.NewServer(a.fake)
	t.Cleanup(server.Close)
	// The SDK pauses in real time before a retry, so only the tests of retries have any.
	a.config.ClusterName, a.config.Endpoint, a.config.Retries = "test", server.URL, 0
	for _, edit := range edits {
		edit(&a.config)
	}
	a.restart()
	return a
}

func usualAccount(t *testing.T, edits ...func(*aws.Config)) *account {
	t.Helper()
	return newAccount(t, fakeec2.Options{}, edits...)
}

// restart replaces the provider with one that remembers nothing.
func (a *account) restart() {
	var err error
	a.Provider, err = aws.New(a.config, a.clock, slog.New(slog.DiscardHandler))
	require.NoError(a.t, err)
}

const usualClass = `
role: node-role
amiSelectorTerms: [{alias: al2023@latest}]
subnetSelectorTerms: [{tags: {karpenter.sh/discovery: test}}]
securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: "*"}}]
`

// pool returns a NodePool whose class is the usual one, with the given top-level fields replaced.
func pool(t *testing.T, fields string) *api.Pool {
	t.Helper()
	merged := map[string]json.RawMessage{}
	require.NoError(t, yaml.Unmarshal([]byte(usualClass), &merged))
	require.NoError(t, yaml.Unmarshal([]byte(cmp.Or(fields, "{}")), &merged))
	text, err := json.Marshal(merged)
	require.NoError(t, err)
	var class awsv1.EC2NodeClass
	class.Name, class.UID = "general", "class-uid"
	require.NoError(t, yaml.UnmarshalStrict(text, &class.Spec))
	pool := &api.Pool{Ref: api.Ref{Kind: api.KindNodePool, Name: "default"}, Labels: map[string]string{api.LabelNodePool: "default"}}
	return pool.WithClass(api.FromEC2NodeClass(&class))
}

func choose(capacityType string, instanceTypes ...string) (choices []api.Choice) {
	for _, name := range instanceTypes {
		choices = append(choices, api.Choice{InstanceType: name, CapacityType: capacityType, Zones: []string{zoneA, zoneB, zoneC}})
	}
	return choices
}

var notReady = corev1.Taint{Key: api.TaintNotReady, Effect: corev1.TaintEffectNoSchedule}

func specOf(pool *api.Pool, choices ...api.Choice) cloud.LaunchSpec {
	if len(choices) == 0 {
		choices = choose(api.OnDemand, "c6a.large")
	}
	return cloud.LaunchSpec{Pool: pool, Choices: choices, Labels: pool.Labels, Taints: []corev1.Taint{notReady}}
}

func (a *account) prepare(id string, count int, spec cloud.LaunchSpec) api.Launch {
	a.t.Helper()
	request, err := a.Prepare(a.t.Context(), spec)
	require.NoError(a.t, err)
	// What is launched has been through an annotation.
	launch, err := api.Decode[api.Launch](api.Encode(api.Launch{ID: id, Started: a.clock.Now(), Claims: make([]string, count), Request: request}))
	require.NoError(a.t, err)
	return launch
}

func (a *account) send(launch api.Launch) cloud.Outcome {
	a.t.Helper()
	outcome, err := a.Launch(a.t.Context(), launch)
	require.NoError(a.t, err)
	return outcome
}

func (a *account) launch(id string, count int, spec cloud.LaunchSpec) cloud.Outcome {
	a.t.Helper()
	return a.send(a.prepare(id, count, spec))
}

// launchOne returns a machine that was able to join.
func (a *account) launchOne(spec cloud.LaunchSpec) fakeec2.Machine {
	a.t.Helper()
	before := len(a.fake.Machines())
	outcome := a.launch("one-"+strconv.Itoa(before), 1, spec)
	require.Len(a.t, outcome.Machines, 1, outcome.Failures)
	launched := a.fake.Machines()[before]
	require.Empty(a.t, launched.JoinError)
	return launched
}

func (a *account) types(pool *api.Pool) []cloud.InstanceType {
	a.t.Helper()
	types, err := a.InstanceTypes(a.t.Context(), pool)
	require.NoError(a.t, err)
	return types
}

func (a *account) status(pool *api.Pool) awsv1.EC2NodeClassStatus {
	a.t.Helper()
	status, err := a.ResolveClass(a.t.Context(), pool.Class)
	require.NoError(a.t, err)
	return status
}

func (a *account) refusal(class *api.NodeClass) *cloud.ConfigError {
	a.t.Helper()
	_, err := a.ResolveClass(a.t.Context(), class)
	refusal, ok := errors.AsType[*cloud.ConfigError](err)
	require.True(a.t, ok, "got %v", err)
	require.NotContains(a.t, refusal.Message, "\n")
	return refusal
}

func named(t *testing.T, types []cloud.InstanceType, name string) *cloud.InstanceType {
	t.Helper()
	at := slices.IndexFunc(types, func(t cloud.InstanceType) bool { return t.Name == name })
	require.GreaterOrEqual(t, at, 0, name)
	return &types[at]
}

func sizes(list corev1.ResourceList) []string {
	return []string{list.Cpu().String(), list.Memory().String(), list.Pods().String(), list.StorageEphemeral().String()}
}

func providerIDs(machines []cloud.Machine) (ids []string) {
	for _, machine := range machines {
		ids = append(ids, machine.ProviderID)
	}
	return ids
}

func golden(t *testing.T, name string, got []byte) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		require.NoError(t, os.WriteFile(path, got, 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), string(got))
}
