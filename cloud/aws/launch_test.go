package aws_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/aws/fleet"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

var (
	lagging   = fakeec2.Options{Sim: sim.Options{ReadLag: time.Minute}}
	lostReply = fakeec2.Fault{Action: "CreateFleet", Times: 1, LoseReply: true}
)

func withoutMessages(failures []cloud.Failure) []cloud.Failure {
	failures = slices.Clone(failures)
	for i := range failures {
		failures[i].Message = ""
	}
	return failures
}

func TestLaunchAndListingAgree(t *testing.T) {
	a := usualAccount(t)
	for i, capacityType := range []string{api.OnDemand, api.Spot} {
		outcome := a.launch(capacityType, 3, specOf(pool(t, ""), choose(capacityType, "c6a.large", "m7g.large")...))
		require.Empty(t, outcome.Failures)
		listed, err := a.Machines(t.Context())
		require.NoError(t, err)
		require.Len(t, listed, 3*(i+1))
		require.Equal(t, outcome.Machines, slices.DeleteFunc(listed, func(m cloud.Machine) bool { return m.LaunchID != capacityType }))
	}
}

func TestTagsAndStoredRequestKeepTheirForm(t *testing.T) {
	a := usualAccount(t)
	launch := a.prepare("launch-1", 1, specOf(pool(t, "tags: {team: a}\ncontext: ours"), choose(api.OnDemand, "c6a.large", "c6a.xlarge", "m6a.large")...))
	a.send(launch)
	stored, err := json.MarshalIndent(launch.Request, "", "  ")
	require.NoError(t, err)
	released, err := os.ReadFile("testdata/request.json")
	require.NoError(t, err)
	// A template's name is the hash of its content, which releases may change.
	changing := regexp.MustCompile(`"author": "\w+"|joiner\.dev/[0-9a-f]{24}`)
	require.Equal(t, changing.ReplaceAllString(string(released), ""), changing.ReplaceAllString(string(stored), "")+"\n")
	launched := a.fake.Machines()[0]
	tags, err := yaml.Marshal(map[string]map[string]string{
		"instance": launched.Tags, "launch-template": launched.Template.Tags, "network-interface": launched.Template.Data.Tags("network-interface"),
	})
	require.NoError(t, err)
	golden(t, "tags.yaml", tags)
}

// A request stored by one release is repeated by the next, and EC2 demands the same call.
func TestStoredRequestGivesTheSameCall(t *testing.T) {
	stored, err := os.ReadFile("testdata/request.json")
	require.NoError(t, err)
	var request fleet.Request
	require.NoError(t, json.Unmarshal(stored, &request))
	golden(t, "call.txt", []byte(request.Input("launch-1", 2).String()+"\n"))
}

func TestRepeatedLaunchStartsNothingMore(t *testing.T) {
	for name, between := range map[string]func(*account){
		"at once":                 func(*account) {},
		"after a restart":         (*account).restart,
		"after the token expired": func(a *account) { a.clock.Step(time.Hour); a.fake.ExpireTokens(); a.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, lagging)
			launch := a.prepare("launch-1", 5, specOf(pool(t, "")))
			a.fake.SetFaults(lostReply)
			_, err := a.Launch(t.Context(), launch)
			require.Error(t, err)
			between(a)
			outcome := a.send(launch)
			require.Len(t, outcome.Machines, 5)
			require.Equal(t, outcome, a.send(launch))
			require.Len(t, a.fake.Machines(), 5)
		})
	}
}

func TestAnEmptyReplyToARepeatIsNoAnswer(t *testing.T) {
	for name, first := range map[string]func(*account, api.Launch){
		"after a reply":   func(a *account, launch api.Launch) { a.send(launch) },
		"after a restart": func(a *account, launch api.Launch) { a.send(launch); a.restart() },
		"within a call":   func(a *account, _ api.Launch) { a.fake.SetFaults(lostReply) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, fakeec2.Options{Sim: lagging.Sim, EmptyRepeats: true}, func(c *aws.Config) { c.Retries = 1 })
			launch := a.prepare("launch-1", 2, specOf(pool(t, "")))
			first(a, launch)
			_, err := a.Launch(t.Context(), launch)
			require.ErrorContains(t, err, "does not show yet")
			a.clock.Step(time.Minute)
			require.Len(t, a.send(launch).Machines, 2)
		})
	}
}

func TestAStockOutAfterALostReplyIsAnAnswerAtOnce(t *testing.T) {
	a := newAccount(t, lagging, func(c *aws.Config) { c.Retries = 1 })
	launch := a.prepare("launch-1", 1, specOf(pool(t, "")))
	a.fake.Fleet.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.OutOfStock}})
	a.fake.SetFaults(lostReply)
	require.Equal(t, cloud.OutOfStock, a.send(launch).Failures[0].Kind)
}

func TestRetriesWithinACallLaunchOnce(t *testing.T) {
	a := usualAccount(t, func(c *aws.Config) { c.Retries = 3 })
	launch := a.prepare("launch-1", 2, specOf(pool(t, "")))
	a.fake.SetFaults(lostReply, fakeec2.Fault{Action: "CreateFleet", Times: 1, Code: "InternalError", Status: 500})
	require.Len(t, a.send(launch).Machines, 2)
	require.Len(t, a.fake.Machines(), 2)
	require.Equal(t, 3, a.fake.Calls()["CreateFleet"])
}

func TestRefusalAfterALostReplyIsNoAnswer(t *testing.T) {
	for name, between := range map[string]func(*account, *api.Launch){
		"template deleted": func(a *account, _ *api.Launch) { a.fake.DeleteTemplates() },
		"permission lost in a restart": func(a *account, _ *api.Launch) {
			a.fake.SetFaults(fakeec2.Fault{Action: "CreateFleet", Code: "UnauthorizedOperation", Status: 403})
			a.restart()
		},
		"parameters differ": func(a *account, launch *api.Launch) {
			launch.Request = a.prepare("", 0, specOf(pool(t, "tags: {a: b}"))).Request
		},
		"request from a later release": func(_ *account, launch *api.Launch) { launch.Request = []byte(`{"version":99}`) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, lagging)
			launch := a.prepare("launch-1", 2, specOf(pool(t, "")))
			a.fake.SetFaults(lostReply)
			_, err := a.Launch(t.Context(), launch)
			require.Error(t, err)
			between(a, &launch)
			_, err = a.Launch(t.Context(), launch)
			require.ErrorContains(t, err, "does not show yet")
			a.clock.Step(time.Minute)
			require.Len(t, a.send(launch).Machines, 2)
			require.Len(t, a.fake.Machines(), 2)
		})
	}
}

func TestDoubtEndsWithTheReadLag(t *testing.T) {
	a := usualAccount(t)
	launch := a.prepare("launch-1", 1, specOf(pool(t, "")))
	a.restart()
	a.fake.DeleteTemplates()
	_, err := a.Launch(t.Context(), launch)
	require.Error(t, err)
	a.clock.Step(a.Traits().ReadLag)
	require.Equal(t, []cloud.Failure{{Kind: cloud.Transient}}, withoutMessages(a.send(launch).Failures))
}

func TestFirstRefusalIsDefinite(t *testing.T) {
	a := usualAccount(t)
	launch := a.prepare("launch-1", 1, specOf(pool(t, "")))
	a.fake.SetFaults(fakeec2.Fault{Action: "CreateFleet", Times: 1, Code: "RequestLimitExceeded"},
		fakeec2.Fault{Action: "CreateFleet", Code: "UnauthorizedOperation", Status: 403})
	_, err := a.Launch(t.Context(), launch)
	require.ErrorContains(t, err, "RequestLimitExceeded", "throttling says nothing of capacity")
	require.Equal(t, cloud.Outcome{Failures: []cloud.Failure{{Kind: cloud.Refused, Message: "UnauthorizedOperation: injected fault"}}}, a.send(launch))
}

func TestARefusedLaunchTemplateIsAFaultOfTheSettings(t *testing.T) {
	a := usualAccount(t)
	var fault *cloud.ConfigError
	a.fake.SetFaults(fakeec2.Fault{Action: "CreateLaunchTemplate", Code: "InternalError", Status: 500})
	_, err := a.Prepare(t.Context(), specOf(pool(t, "")))
	require.Error(t, err)
	require.NotErrorAs(t, err, &fault)

	a.fake.SetFaults(fakeec2.Fault{Action: "CreateLaunchTemplate", Code: "InvalidBlockDeviceMapping"})
	_, err = a.Prepare(t.Context(), specOf(pool(t, "")))
	require.ErrorAs(t, err, &fault)
	require.Contains(t, fault.Message, "InvalidBlockDeviceMapping")
}

func TestSlowReplyTimesOutAsUnknown(t *testing.T) {
	a := usualAccount(t)
	launch := a.prepare("launch-1", 1, specOf(pool(t, "")))
	a.config.RequestTimeout = 50 * time.Millisecond
	a.restart()
	a.fake.SetFaults(fakeec2.Fault{Action: "CreateFleet", Delay: time.Hour})
	_, err := a.Launch(t.Context(), launch)
	require.ErrorContains(t, err, "Timeout")
}

func TestShortagesNameWhatToAvoid(t *testing.T) {
	inZoneA := func(capacityType string, names ...string) []api.Choice {
		choices := choose(capacityType, names...)
		for i := range choices {
			choices[i].Zones = []string{zoneA}
		}
		return choices
	}
	stockOut := cloud.Failure{Kind: cloud.OutOfStock, InstanceType: "c6a.large", Zone: zoneA, CapacityType: api.OnDemand}
	for name, c := range map[string]struct {
		shortage sim.Shortage
		choices  []api.Choice
		machines int
		want     cloud.Failure
	}{
		"partial fleet": {sim.Shortage{Failure: stockOut, Limit: 2}, inZoneA(api.OnDemand, "c6a.large"), 2, stockOut},
		"fallback":      {sim.Shortage{Failure: stockOut}, inZoneA(api.OnDemand, "c6a.large", "m6a.large"), 5, stockOut},
		"unknown code":  {sim.Shortage{Failure: cloud.Failure{Kind: cloud.Refused}}, nil, 0, cloud.Failure{Kind: cloud.Refused}},
	} {
		t.Run(name, func(t *testing.T) {
			a := usualAccount(t)
			a.fake.Fleet.SetShortages(c.shortage)
			outcome := a.launch("launch-1", 5, specOf(pool(t, ""), c.choices...))
			require.Len(t, outcome.Machines, c.machines)
			require.Equal(t, []cloud.Failure{c.want}, withoutMessages(outcome.Failures))
		})
	}
}

func TestQuotaRulesOutItsOwnGroupAlone(t *testing.T) {
	a := usualAccount(t)
	a.fake.Fleet.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.Quota}})
	for _, c := range []struct {
		capacityType, other, asked string
		barred, spared             []string
	}{
		{api.Spot, api.OnDemand, "c6a.xlarge", []string{"c6a.xlarge", "r7g.8xlarge", "t3.xlarge"}, []string{"c6a.large", "g5.xlarge", "inf2.xlarge"}},
		{api.OnDemand, api.Spot, "g5.xlarge", []string{"g5.xlarge", "g6.2xlarge"}, []string{"c6a.8xlarge", "p5.48xlarge"}},
	} {
		failures := a.launch(c.asked, 1, specOf(pool(t, ""), choose(c.capacityType, c.asked)...)).Failures
		barred := func(name, capacityType string) bool {
			return slices.ContainsFunc(failures, func(f cloud.Failure) bool {
				return f.Kind == cloud.Quota && f.Covers(name, cloud.Offering{Zone: zoneC, CapacityType: capacityType})
			})
		}
		for _, name := range slices.Concat(c.barred, c.spared) {
			require.Equal(t, slices.Contains(c.barred, name), barred(name, c.capacityType), name)
			require.False(t, barred(name, c.other), name)
		}
	}

	a.fake.SetFaults(fakeec2.Fault{Action: "CreateFleet", Code: "AuthFailure.ServiceLinkedRoleCreationNotPermitted"})
	require.Equal(t, []cloud.Failure{{Kind: cloud.Quota, CapacityType: api.Spot}},
		withoutMessages(a.launch("no role", 1, specOf(pool(t, ""), choose(api.Spot, "c6a.large")...)).Failures))
}

func TestFleetHasOneCapacityTypeAndFollowsThePlan(t *testing.T) {
	a := usualAccount(t)
	choices := slices.Concat(choose(api.Spot, "retired.large"), choose(api.OnDemand, "m6a.large", "c6a.large", "m6a.large"), choose(api.Spot, "c6a.large"))
	launched := a.launchOne(specOf(pool(t, ""), choices...))
	require.Equal(t, []string{"m6a.large", api.OnDemand}, []string{launched.InstanceType, launched.CapacityType})

	var all []api.Choice
	for _, instanceType := range a.types(pool(t, "")) {
		all = append(all, choose(api.Spot, instanceType.Name)...)
	}
	a.launchOne(specOf(pool(t, ""), all...))
	_, err := a.Prepare(t.Context(), specOf(pool(t, ""), choose(api.Spot, "retired.large")...))
	require.ErrorContains(t, err, "no longer offers")
}

func TestLaunchesMoveOnFromFullSubnets(t *testing.T) {
	a := usualAccount(t)
	resize := func(first, second int) {
		a.fake.Edit(func(account *fakeec2.Account) {
			account.Subnets = account.Subnets[:2]
			account.Subnets[0].Addresses, account.Subnets[1].Addresses, account.Subnets[1].Zone = first, second, zoneA
		})
	}
	resize(990, 1000)
	spec := specOf(pool(t, ""))
	require.Equal(t, "subnet-00000002", a.launchOne(spec).SubnetID, "the roomiest")
	require.Equal(t, "subnet-00000001", a.launchOne(spec).SubnetID, "what was launched is counted")

	resize(1, 1)
	require.Equal(t, []cloud.Failure{{Kind: cloud.Transient}}, withoutMessages(a.launch("full-1", 1, spec).Failures))
	require.Equal(t, []cloud.Failure{{Kind: cloud.OutOfStock, Zone: zoneA, Pool: spec.Pool.Ref}},
		withoutMessages(a.launch("full-2", 1, spec).Failures))
}

func TestReservationsAreUsedUp(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		tags := map[string]string{"team": "a"}
		account.Reservations = []fakeec2.Reservation{
			{ID: "cr-1", InstanceType: "c6a.large", Zone: zoneB, Count: 1, Tags: tags}, {ID: "cr-2", InstanceType: "c6a.large", Zone: zoneB, Count: 2, Tags: tags},
		}
	})
	spec := pool(t, "capacityReservationSelectorTerms: [{tags: {team: a}, ownerID: '111122223333', instanceMatchCriteria: targeted}, {id: cr-gone}]")
	require.Len(t, a.status(spec).CapacityReservations, 2)
	remaining := func() int {
		offering, ok := named(t, a.types(spec), "c6a.large").Offering(zoneB, api.Reserved)
		require.True(t, ok)
		return offering.Remaining
	}
	for _, id := range []string{"cr-2", "cr-1"} {
		outcome := a.launch(id, remaining(), specOf(spec, choose(api.Reserved, "c6a.large")...))
		require.Equal(t, id, outcome.Machines[0].Labels["karpenter.k8s.aws/capacity-reservation-id"])
		listed, err := a.Machine(t.Context(), outcome.Machines[0].ProviderID)
		require.NoError(t, err)
		require.Equal(t, outcome.Machines[0], listed)
	}
	require.Zero(t, remaining())
	require.Equal(t, []cloud.Failure{{Kind: cloud.OutOfStock, InstanceType: "c6a.large", Zone: zoneB, CapacityType: api.Reserved}},
		withoutMessages(a.launch("over", 1, specOf(spec, choose(api.Reserved, "c6a.large")...)).Failures))
	require.Equal(t, "none", a.launchOne(specOf(spec)).Template.Data.Get("CapacityReservationSpecification.CapacityReservationPreference"))
}

func TestAMachineOutlivesItsReservationAsOnDemand(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.Reservations = []fakeec2.Reservation{{ID: "cr-1", InstanceType: "c6a.large", Zone: zoneB, Count: 1}}
	})
	launched := a.launchOne(specOf(pool(t, "capacityReservationSelectorTerms: [{id: cr-1}]"), choose(api.Reserved, "c6a.large")...))
	require.Equal(t, "capacity-reservations-only", launched.Template.Data.Get("CapacityReservationSpecification.CapacityReservationPreference"))
	a.fake.Edit(func(account *fakeec2.Account) { account.Reservations = nil })
	listed, err := a.Machine(t.Context(), launched.ProviderID)
	require.NoError(t, err)
	require.Equal(t, api.OnDemand, listed.CapacityType)
	require.Empty(t, listed.Labels)
}

func TestAnInterruptibleReservationIsListedAndNotOffered(t *testing.T) {
	a := newAccount(t, fakeec2.Options{})
	a.fake.Edit(func(account *fakeec2.Account) {
		account.Reservations = []fakeec2.Reservation{{ID: "cr-1", InstanceType: "c6a.large", Zone: zoneB, Count: 1, Interruptible: true}}
	})
	spec := pool(t, "capacityReservationSelectorTerms: [{id: cr-1}]")
	require.True(t, a.status(spec).CapacityReservations[0].Interruptible)
	_, offered := named(t, a.types(spec), "c6a.large").Offering(zoneB, api.Reserved)
	require.False(t, offered)
}

func TestAPlacementGroupsShortageIsItsPoolsAlone(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.PlacementGroups = []fakeec2.PlacementGroup{{ID: "pg-1", Name: "apart", Strategy: "spread"}, {ID: "pg-2", Name: "close", Strategy: "cluster"}}
	})
	choice := api.Choice{InstanceType: "c6a.large", CapacityType: api.OnDemand, Zones: []string{zoneA}}
	apart := specOf(pool(t, "placementGroupSelector: {name: apart}"), choice)
	outcome := a.launch("apart", 9, apart)
	require.Len(t, outcome.Machines, 7)
	require.Equal(t, []cloud.Failure{{Kind: cloud.OutOfStock, Zone: zoneA, Pool: apart.Pool.Ref}}, withoutMessages(outcome.Failures))

	a.fake.Fleet.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.OutOfStock}})
	require.Equal(t, []cloud.Failure{{Kind: cloud.OutOfStock, InstanceType: "c6a.large", Zone: zoneA, CapacityType: api.OnDemand, Pool: apart.Pool.Ref}},
		withoutMessages(a.launch("close", 1, specOf(pool(t, "placementGroupSelector: {name: close}"), choice)).Failures))
}

func TestSpotRequestsAreTaggedWhereTheRoleMay(t *testing.T) {
	for _, untaggable := range [][]string{nil, {"spot-instances-request"}} {
		a, spec := usualAccount(t), specOf(pool(t, ""), choose(api.Spot, "c6a.large")...)
		a.fake.Edit(func(account *fakeec2.Account) { account.Untaggable = untaggable })
		a.fake.SetFaults(fakeec2.Fault{Action: "RunInstances", Times: 1, Code: "RequestLimitExceeded"})
		_, err := a.Prepare(t.Context(), spec)
		require.ErrorContains(t, err, "RequestLimitExceeded", "it does not guess")
		require.Equal(t, untaggable == nil, a.launchOne(spec).Template.Data.Tags("spot-instances-request") != nil)
		asked := a.fake.Calls()["RunInstances"]
		a.launchOne(spec)
		require.Equal(t, asked, a.fake.Calls()["RunInstances"], "the answer is remembered")
		require.Empty(t, subjects(a.Check(t.Context(), []*api.Pool{spec.Pool}), aws.Failed))
	}
}

func TestWhatWasDeletedBehindOurBackIsMadeAgain(t *testing.T) {
	a, spec := usualAccount(t), specOf(pool(t, ""))
	a.launchOne(spec)
	for name, remove := range map[string]func(){
		"template": a.fake.DeleteTemplates,
		"profile":  func() { a.fake.Edit(func(account *fakeec2.Account) { account.Profiles = nil }) },
	} {
		remove()
		require.Equal(t, []cloud.Failure{{Kind: cloud.Transient}}, withoutMessages(a.launch(name, 1, spec).Failures))
		a.launchOne(spec)
	}
}

func TestTemplatesAreSharedAndSweptWhenIdle(t *testing.T) {
	a, busy := usualAccount(t), specOf(pool(t, ""), choose(api.OnDemand, "c6a.large", "m6a.large")...)
	kept := a.launchOne(busy).Template
	a.launchOne(busy)
	require.Equal(t, 1, a.fake.Calls()["CreateLaunchTemplate"])
	a.launchOne(specOf(pool(t, "detailedMonitoring: true")))

	a.restart()
	a.Upkeep(t.Context())
	a.clock.Step(59 * time.Minute)
	a.launchOne(busy)
	a.Upkeep(t.Context())
	require.Len(t, a.fake.Templates(), 2)
	a.clock.Step(time.Minute)
	a.Upkeep(t.Context())
	require.Equal(t, []*fakeec2.Template{kept}, a.fake.Templates())
}

func TestStockOutsDoNotUseUpTheLaunchBucket(t *testing.T) {
	a, spec := usualAccount(t), specOf(pool(t, ""))
	a.fake.Fleet.SetShortages(sim.Shortage{})
	// A limiter fails at once if its wait would pass the deadline.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for attempt := range 4 {
		_, err := a.Launch(ctx, a.prepare(fmt.Sprint(attempt), 700, spec))
		require.NoError(t, err)
	}
	a.fake.Fleet.SetShortages()
	require.Len(t, a.launch("first", 700, spec).Machines, 700)
	_, err := a.Launch(ctx, a.prepare("second", 700, spec))
	require.ErrorContains(t, err, "deadline")
	require.Zero(t, a.fake.Throttled())
}

func TestFiveHundredMachinesUnderDefaultBuckets(t *testing.T) {
	a := newAccount(t, fakeec2.Options{Sim: lagging.Sim, PageSize: 100}, func(c *aws.Config) { c.Retries = 3 })
	a.fake.Fleet.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "c6a.large"}, Limit: 120})
	a.fake.SetFaults(fakeec2.Fault{Action: "CreateFleet", Times: 6, LoseReply: true})
	// Fifty launches at once are more than the client's share of the bucket.
	outcomes := make([]cloud.Outcome, 50)
	var calls sync.WaitGroup
	for i := range outcomes {
		launch := a.prepare(fmt.Sprint("launch-", i), 10, specOf(pool(t, ""), choose(api.OnDemand, "c6a.large", "m6a.large")...))
		calls.Go(func() {
			var err error
			for range 3 {
				if outcomes[i], err = a.Launch(t.Context(), launch); err == nil {
					break
				}
			}
			assert.NoError(t, err)
		})
	}
	calls.Wait()
	var launched []string
	for _, outcome := range outcomes {
		launched = append(launched, providerIDs(outcome.Machines)...)
	}
	slices.Sort(launched)
	require.Len(t, a.fake.Machines(), 500)

	a.clock.Step(time.Minute)
	listed, err := a.Machines(t.Context())
	require.NoError(t, err)
	require.Equal(t, launched, providerIDs(listed))
	for _, id := range launched {
		calls.Go(func() { assert.NoError(t, a.Terminate(t.Context(), id)) })
	}
	calls.Wait()
	require.Empty(t, a.fake.Machines())
	require.Zero(t, a.fake.Throttled())
	require.Less(t, a.fake.Calls()["TerminateInstances"], 100)
	t.Log(a.fake.Calls())
}
