package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/sandbox"
)

// account is a fake one, whose machines join an in-memory cluster.
type account struct {
	*fakeec2.Server
	settings
	// onFleet runs after each call of CreateFleet.
	onFleet func()
}

func newAccount(t *testing.T, options fakeec2.Options, args ...string) *account {
	t.Helper()
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	cluster := sandbox.New(sandbox.Options{})
	options.Sim = sim.Options{Client: cluster.Client("kubelet").Clientset(), BootTime: time.Millisecond}
	a := &account{onFleet: func() {}}
	var err error
	a.Server, err = fakeec2.New(options)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.ServeHTTP(w, r); r.PostForm.Get("Action") == "CreateFleet" {
			a.onFleet()
		}
	}))
	t.Cleanup(server.Close)
	var kubelets sync.WaitGroup
	kubelets.Go(func() { _ = a.Fleet.RunKubelets(t.Context()) })
	t.Cleanup(kubelets.Wait)
	a.settings, err = parse(append([]string{
		"--account", fakeec2.AccountID, "--node-role", fakeec2.Role, "--cluster-name", "test", "--aws-endpoint", server.URL,
		"--aws-retries=0", "--poll=50ms", "--aws-read-lag=1s", "--max-spend=10",
	}, args...), io.Discard)
	require.NoError(t, err)
	a.nodes = cluster.Client("check").Clientset()
	return a
}

func (a *account) assertClean(t *testing.T, planted int) {
	t.Helper()
	assert.Len(t, a.Machines(), planted)
	assert.Empty(t, a.Templates())
	a.Edit(func(account *fakeec2.Account) { assert.Len(t, account.Profiles, 1) })
}

func TestEverythingHoldsOnTheFakeAndOtherMachinesStay(t *testing.T) {
	a := newAccount(t, fakeec2.Options{EmptyRepeats: true})
	_, err := a.Plant(fakeec2.Machine{Tags: map[string]string{"kubernetes.io/cluster/test": "owned", api.LabelNodePool: "default"}}, nil)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, run(t.Context(), a.settings, &out), out.String())
	assert.Contains(t, out.String(), "held     its reply lists nothing, and the search by the tag finds the machine")
	for _, family := range []string{"al2023", "al2023 on spot", "al2", "bottlerocket", "windows2019", "windows2022", "windows2025"} {
		assert.Contains(t, out.String(), "held     "+family+": it joins and is Ready")
		assert.Contains(t, out.String(), "held     "+family+": it ends")
	}
	a.assertClean(t, 1)
}

func TestASecondLaunchIsReportedAndCleanedUp(t *testing.T) {
	a := newAccount(t, fakeec2.Options{}, "--max-spend=0.3")
	a.onFleet = a.ExpireTokens
	var out strings.Builder
	require.Error(t, run(t.Context(), a.settings, &out))
	assert.Contains(t, out.String(), "FAILED   a repeated CreateFleet launches nothing more: it launched")
	assert.Regexp(t, `skipped  windows2025: a machine launches: .*--max-spend leaves`, out.String())
	a.assertClean(t, 0)
}

func TestAnInterruptStillCleansUp(t *testing.T) {
	a := newAccount(t, fakeec2.Options{})
	ctx, interrupt := context.WithCancel(t.Context())
	a.onFleet = interrupt
	require.Error(t, run(ctx, a.settings, io.Discard))
	assert.Equal(t, 1, a.Calls()["TerminateInstances"])
	a.assertClean(t, 0)
}

func TestNothingHappensUnlessTheAccountIsNamed(t *testing.T) {
	_, err := parse([]string{"--cluster-name", "test", "--node-role", "role"}, io.Discard)
	require.ErrorContains(t, err, "--account")
	a := newAccount(t, fakeec2.Options{}, "--account=999999999999")
	require.ErrorContains(t, run(t.Context(), a.settings, io.Discard), "those of the account "+fakeec2.AccountID)
	assert.Equal(t, map[string]int{"GetCallerIdentity": 1}, a.Calls())
}
