package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/service/ec2"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/nodeclass"
	"joiner.dev/joiner/cloud/aws/profile"
	"joiner.dev/joiner/cloud/aws/template"
)

// Config is what a launcher works with.
type Config struct {
	EC2      *ec2.EC2
	Machines *machine.Inventory
	// The launcher makes these three forget what a launch has shown to be out of date.
	Templates *template.Store
	Profiles  *profile.Manager
	Classes   *nodeclass.Resolver

	Clock clock.PassiveClock
	// ReadLag is how long a new machine may be missing from a search.
	ReadLag time.Duration
}

// Launcher sends requests, and tells a definite answer from an unknown outcome.
type Launcher struct {
	Config
	author   string
	launched *rate.Limiter
	subnets  subnets

	mu sync.Mutex
	// maybeLaunched is when each launch was last sent in a way that may have started machines.
	maybeLaunched map[string]time.Time
}

// NewLauncher takes the share of EC2's bucket of launched instances that it may use.
func NewLauncher(config Config, rateShare float64) *Launcher {
	return &Launcher{
		Config: config, author: rand.Text()[:10], launched: client.Bucket(1000, 2, rateShare),
		subnets: subnets{clock: config.Clock}, maybeLaunched: map[string]time.Time{},
	}
}

// NewRequest returns a request that lacks only its templates.
func (l *Launcher) NewRequest(class *nodeclass.Resolved, capacityType string, tags map[string]string) *Request {
	return &Request{
		Version: requestVersion, Author: l.author, CapacityType: capacityType, Context: class.Class.Spec.Context,
		Tags: tags, SecurityGroups: class.GroupIDs(), Subnets: l.subnets.choose(class), InPlacementGroup: class.Placement != nil,
	}
}

// Launch does what cloud.Provider says of it.
func (l *Launcher) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	stored, err := decode(launch.Request)
	if err != nil {
		return l.search(ctx, launch, launch.Started, transient("the stored request cannot be repeated: "+err.Error()))
	}
	// EC2 forgets client tokens, so a repeat could launch again. An old launch is looked up by its tag first.
	if l.Clock.Since(launch.Started) > l.ReadLag {
		found, err := l.Machines.OfLaunch(ctx, launch.ID)
		if err != nil {
			return cloud.Outcome{}, err
		}
		if len(found) > 0 && (len(found) >= len(launch.Claims) || l.Clock.Since(l.lastMaybeLaunched(launch, stored)) > l.ReadLag) {
			return outcome(launch, found, nil), nil
		}
	}
	reply, err := l.send(ctx, launch, stored)
	switch {
	case err == nil:
		return l.read(ctx, launch, stored, reply)
	case !client.Rejected(err):
		return cloud.Outcome{}, client.Wrap("ec2:CreateFleet", err)
	}
	// A rejection says only that this call launched nothing. An earlier one with the same ID may have launched.
	maybeLaunched := l.lastMaybeLaunched(launch, stored)
	code := client.Code(err)
	if code == "IdempotentParameterMismatch" {
		return l.search(ctx, launch, latest(maybeLaunched, launch.Started), transient(client.Message(err)))
	}
	failures := l.failures(stored, []refusal{{code: code, message: client.Detail(err)}})
	if maybeLaunched.IsZero() {
		return cloud.Outcome{Failures: failures}, nil
	}
	return l.search(ctx, launch, maybeLaunched, failures)
}

func (l *Launcher) send(ctx context.Context, launch api.Launch, stored *Request) (*ec2.CreateFleetOutput, error) {
	tokens := min(len(launch.Claims), l.launched.Burst())
	if err := l.launched.WaitN(ctx, tokens); err != nil {
		return nil, err
	}
	reply, err := l.EC2.CreateFleetWithContext(ctx, stored.Input(launch.ID, len(launch.Claims)), func(r *request.Request) {
		r.Handlers.CompleteAttempt.PushBack(func(r *request.Request) {
			if r.Error != nil && !client.Rejected(r.Error) && !client.Throttled(r.Error) {
				l.noteMaybeLaunched(launch.ID)
			}
		})
	})
	if err == nil {
		for _, entry := range reply.Instances {
			if len(entry.InstanceIds) > 0 {
				tokens -= len(entry.InstanceIds)
				l.noteMaybeLaunched(launch.ID)
			}
		}
	}
	// EC2's bucket counts only machines that start, so a stock-out must not hold up the fallback.
	l.launched.ReserveN(time.Now(), -tokens)
	return reply, err
}

func (l *Launcher) noteMaybeLaunched(launchID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.Clock.Now()
	maps.DeleteFunc(l.maybeLaunched, func(_ string, at time.Time) bool { return now.Sub(at) > 2*l.ReadLag+time.Hour })
	l.maybeLaunched[launchID] = now
}

// lastMaybeLaunched is zero if no call with the launch's ID can have started a machine.
func (l *Launcher) lastMaybeLaunched(launch api.Launch, stored *Request) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if stored.Author != l.author {
		return latest(l.maybeLaunched[launch.ID], launch.Started)
	}
	return l.maybeLaunched[launch.ID]
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// search finds out what a launch started from its tag. Finding too few machines proves nothing until reads have caught up.
func (l *Launcher) search(ctx context.Context, launch api.Launch, maybeLaunched time.Time, failures []cloud.Failure) (cloud.Outcome, error) {
	caughtUp := l.Clock.Since(maybeLaunched) >= l.ReadLag
	found, err := l.Machines.OfLaunch(ctx, launch.ID)
	switch {
	case err != nil:
		return cloud.Outcome{}, err
	case len(found) >= len(launch.Claims):
		return cloud.Outcome{Machines: found}, nil
	case !caughtUp:
		return cloud.Outcome{}, fmt.Errorf("an earlier call may have launched machines that EC2 does not show yet (%s)", failures[0].Message)
	}
	return outcome(launch, found, failures), nil
}

func (l *Launcher) read(ctx context.Context, launch api.Launch, stored *Request, reply *ec2.CreateFleetOutput) (cloud.Outcome, error) {
	var machines []cloud.Machine
	owner, _ := api.Owner(stored.Tags)
	for _, entry := range reply.Instances {
		p := stored.poolOf(entry.LaunchTemplateAndOverrides)
		template, known := stored.templateOf(p)
		if !known && len(entry.InstanceIds) > 0 {
			return l.search(ctx, launch, launch.Started, transient("EC2's reply does not say where its machines are"))
		}
		l.subnets.note(subnetEvent{subnet: stored.Subnets[p.zone].ID, machines: len(entry.InstanceIds)})
		for _, id := range aws.StringValueSlice(entry.InstanceIds) {
			launched := cloud.Machine{
				ProviderID: machine.ProviderID(p.zone, id), Pool: owner, LaunchID: launch.ID, LaunchedAt: launch.Started,
				InstanceType: p.instanceType, Zone: p.zone, CapacityType: stored.CapacityType,
				ImageID: template.Image, SubnetID: stored.Subnets[p.zone].ID, SecurityGroupIDs: stored.SecurityGroups,
			}
			if template.Reservation != "" {
				launched.Labels = machine.ReservationLabels(template.Reservation, stored.CapacityBlock)
			}
			machines = append(machines, launched)
		}
	}
	if stored.CapacityType == api.Reserved {
		l.Classes.Forget()
	}
	var refusals []refusal
	for _, e := range reply.Errors {
		refusals = append(refusals, refusal{aws.StringValue(e.ErrorCode), aws.StringValue(e.ErrorMessage), stored.poolOf(e.LaunchTemplateAndOverrides)})
	}
	answer := outcome(launch, machines, l.failures(stored, refusals))
	// AWS does not promise that the reply to a repeat lists what the first call launched, or why it launched nothing.
	if maybeLaunched := l.lastMaybeLaunched(launch, stored); len(machines)+len(refusals) == 0 && len(launch.Claims) > 0 && !maybeLaunched.IsZero() {
		return l.search(ctx, launch, maybeLaunched, answer.Failures)
	}
	return answer, nil
}

// outcome gives every shortfall a reason. A launch that was served in full reports only the
// offerings to avoid.
func outcome(launch api.Launch, machines []cloud.Machine, failures []cloud.Failure) cloud.Outcome {
	machine.Sort(machines)
	switch {
	case len(machines) >= len(launch.Claims):
		failures = slices.DeleteFunc(failures, func(f cloud.Failure) bool { return f.Kind == cloud.Transient || f.Kind == cloud.Refused })
	case len(failures) == 0:
		failures = transient(fmt.Sprintf("EC2 launched %d of %d machines and gave no reason", len(machines), len(launch.Claims)))
	}
	return cloud.Outcome{Machines: machines, Failures: failures}
}

func transient(message string) []cloud.Failure {
	return []cloud.Failure{{Kind: cloud.Transient, Message: message}}
}
