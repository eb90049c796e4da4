// Package launch turns claims into machines, exactly once, whatever is lost on the way.
//
// A launch is stored on all of its claims before the cloud is called, and its machines are recorded
// before any claim gives it up. So a launch that one of its claims does not carry has no machine left
// to find, and any other is repeated under its ID.
package launch

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/remove"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 30 * time.Second
)

// Config is what a Launcher depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Cloud   cloud.Provider
	Write   *write.Writer
	Remove  remove.Func
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.Clock
	Log     *slog.Logger

	// Loop is its own.
	Loop        queue.Loop
	RequestPlan func()
}

// Launcher runs each launch in a goroutine of its own, so that a stuck one delays no other.
type Launcher struct {
	Config
	limiter *rate.Limiter
	running sync.WaitGroup

	mutex sync.Mutex
	// tries has the claims that a goroutine works on, or that wait to be tried again.
	tries map[string]*try
}

type try struct {
	busy     bool
	failures int
	next     time.Time
	// answered is the ID of a launch whose definite answer had no machine for the claim.
	answered string
}

// New returns a launcher.
func New(config Config) *Launcher {
	return &Launcher{Config: config, limiter: rate.NewLimiter(rate.Limit(config.Options.LaunchRate), config.Options.LaunchBurst), tries: map[string]*try{}}
}

// Room returns how many more claims the launch rate can serve well before they would time out.
func (l *Launcher) Room() int {
	room := l.limiter.TokensAt(l.Clock.Now()) + l.Options.LaunchRate*l.Options.LivenessTimeout.Seconds()/2
	for _, claim := range l.Cluster.Unlaunched() {
		if claim.Annotations[api.AnnotationLaunch] == "" && l.State.Ours(scheduler.NodeInput{Claim: claim}) {
			room--
		}
	}
	return int(min(max(room, 0), math.MaxInt32))
}

// Run launches until ctx ends.
func (l *Launcher) Run(ctx context.Context) {
	defer l.running.Wait()
	l.Loop.Run(ctx, l.Metrics.CountPasses("launch", l.dispatch))
}

func stored(claim *v1.NodeClaim) (api.Launch, bool) {
	return api.Stored[api.Launch](claim.Annotations, api.AnnotationLaunch)
}

// OutcomeUnknown reports whether a claim without a provider ID may yet turn out to have a machine.
func OutcomeUnknown(claim *v1.NodeClaim) bool {
	_, launching := stored(claim)
	return claim.Status.ProviderID == "" && (launching || claim.Annotations[api.AnnotationAdopted] != "")
}

// InFlight returns the IDs of the launches whose outcome is not recorded yet.
func InFlight(cluster *informers.Cluster) map[string]bool {
	ids := map[string]bool{}
	for _, claim := range cluster.Unlaunched() {
		if launch, ok := stored(claim); ok {
			ids[launch.ID] = true
		}
	}
	return ids
}

// dispatch starts a goroutine for each launch that is to be made or resumed.
func (l *Launcher) dispatch(ctx context.Context) (next time.Time, _ error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	claims := slices.DeleteFunc(l.Cluster.Unlaunched(), func(claim *v1.NodeClaim) bool {
		return informers.IsDraft(claim) || !l.State.Ours(scheduler.NodeInput{Claim: claim})
	})
	l.prune(claims)
	now, fresh := l.Clock.Now(), map[string][]*v1.NodeClaim{}
	for _, claim := range claims {
		if try := l.try(claim.Name); try.busy {
			continue
		} else if now.Before(try.next) {
			next = lifecycle.Sooner(next, try.next)
			continue
		}
		launch, launching := stored(claim)
		switch {
		case claim.Annotations[api.AnnotationAdopted] != "":
			l.start(ctx, []string{claim.Name}, func(ctx context.Context) error { return l.adopt(ctx, claim) })
		case launching && l.tries[claim.Name].answered != launch.ID:
			l.start(ctx, launch.Claims, func(ctx context.Context) error { return l.resume(ctx, launch) })
		case claim.DeletionTimestamp != nil && launching:
			l.start(ctx, []string{claim.Name}, func(ctx context.Context) error { return l.unstamp(ctx, claim) })
		case claim.DeletionTimestamp == nil:
			fresh[callKey(claim)] = append(fresh[callKey(claim)], claim)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fresh)) {
		// A resumed launch may have taken some of them meanwhile.
		idle := slices.DeleteFunc(fresh[key], func(claim *v1.NodeClaim) bool { return l.tries[claim.Name].busy })
		for group := range slices.Chunk(idle, min(l.Options.LaunchSize, l.Options.LaunchBurst)) {
			l.start(ctx, namesOf(group), func(ctx context.Context) error { return l.launch(ctx, group) })
		}
	}
	return next, nil
}

func (l *Launcher) try(name string) *try {
	if l.tries[name] == nil {
		l.tries[name] = &try{}
	}
	return l.tries[name]
}

func (l *Launcher) prune(claims []*v1.NodeClaim) {
	unlaunched := make(map[string]bool, len(claims))
	for _, claim := range claims {
		unlaunched[claim.Name] = true
	}
	maps.DeleteFunc(l.tries, func(name string, try *try) bool { return !try.busy && !unlaunched[name] })
}

// start runs a job for some claims, unless another has one of them. The caller holds the lock.
func (l *Launcher) start(ctx context.Context, names []string, job func(context.Context) error) {
	if slices.ContainsFunc(names, func(name string) bool { return l.try(name).busy }) {
		return
	}
	for _, name := range names {
		l.try(name).busy = true
	}
	l.running.Go(func() {
		err := job(ctx)
		if err != nil && ctx.Err() == nil {
			l.Log.Warn("a launch will be tried again", "claims", names, "error", err)
		}
		l.mutex.Lock()
		defer l.mutex.Unlock()
		for _, name := range names {
			try := l.tries[name]
			try.busy, try.next = false, l.Clock.Now().Add(min(longestRetry, firstRetry<<min(try.failures, 10)))
			try.failures++
		}
		l.Loop.Kick()
	})
}

func (l *Launcher) markAnswered(claims []*v1.NodeClaim, launchID string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, claim := range claims {
		l.try(claim.Name).answered = launchID
	}
}

// callKey is the same for claims that one call can serve.
func callKey(claim *v1.NodeClaim) string {
	order, _ := api.Stored[api.Order](claim.Annotations, api.AnnotationOrder)
	devices := map[string]string{}
	for name, quantity := range claim.Spec.Resources.Requests {
		if strings.Contains(string(name), "/") {
			devices[string(name)] = quantity.String()
		}
	}
	return fmt.Sprint(order.Choices, claim.Labels, claim.Spec.Taints, claim.Spec.StartupTaints, devices)
}

func namesOf(claims []*v1.NodeClaim) []string {
	names := make([]string, len(claims))
	for i, claim := range claims {
		names[i] = claim.Name
	}
	return names
}
