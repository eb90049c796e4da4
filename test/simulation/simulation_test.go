package simulation

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

const (
	// storm is how long faults come, and tick how often the clock's checks are made.
	storm = 8 * time.Minute
	tick  = 10 * time.Second
)

func TestSeeds(t *testing.T) {
	var total tally
	t.Cleanup(func() { t.Log(total.String()) })
	eachSeed(t, "1-200", func(t *testing.T, seed uint64) { simulate(t, seed, &total) })
}

// eachSeed runs the seeds in SEEDS, which is one number or a range such as 1-10000, or else the usual ones.
func eachSeed(t *testing.T, usual string, run func(*testing.T, uint64)) {
	from, to, isRange := strings.Cut(cmp.Or(os.Getenv("SEEDS"), usual), "-")
	if !isRange {
		to = from
	}
	first, err := strconv.ParseUint(from, 10, 64)
	require.NoError(t, err, "SEEDS")
	last, err := strconv.ParseUint(to, 10, 64)
	require.NoError(t, err, "SEEDS")
	// The runs make much garbage and keep little.
	previous := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(previous) })
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			// Parallel tests have all begun before the first fails, so -failfast would stop none.
			if flag.Lookup("test.failfast").Value.String() != "true" {
				t.Parallel()
			}
			run(t, seed)
		})
	}
}

// world is one run.
type world struct {
	*rig.Rig
	*scenario
	*judge
	replicas []*replica
	weather  weather
	// resume ends the pause that interrupted a surge, at resumeAt.
	resume   func()
	resumeAt time.Time
}

func simulate(t *testing.T, seed uint64, total *tally) {
	s := newScenario(rand.New(rand.NewPCG(seed, 0)))
	setup := rig.Setup{
		Stopped: true,
		Sandbox: sandbox.Options{NodeGrace: 70 * time.Second, PodGCDelay: 2 * time.Minute},
		Cloud:   sim.Options{Catalog: smallCatalog(t), Heartbeat: time.Minute, ReadLag: s.readLag},
	}
	rig.Run(t, setup, func(r *rig.Rig) {
		w := &world{Rig: r, scenario: s, judge: newJudge(r.Cloud.Fleet, s.options, total)}
		w.weather.dice = rand.New(rand.NewPCG(seed, 1))
		r.Observe(w.observe)
		w.populate()

		ctx, stop := context.WithCancel(r.T.Context())
		var group sync.WaitGroup
		defer group.Wait()
		defer stop()
		for _, name := range []string{"joiner-a", "joiner-b"} {
			replica := newReplica(w, name, slog.New(slog.NewTextHandler(&w.events, &slog.HandlerOptions{ReplaceAttr: withoutTime})))
			w.replicas = append(w.replicas, replica)
			group.Go(func() { replica.run(ctx) })
		}

		if w.weatherStorm() && w.comeToRest() {
			w.tearDown()
		}
		if violation := w.firstViolation(); violation != "" {
			r.T.Errorf("seed %d fails the check %s\n\n%s\nlast events:\n%s", seed, violation, s, w.events.last(shownEvents()))
		}
	})
}

func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

// pass lets time go by, and reports whether all checks still hold.
func (w *world) pass(duration time.Duration) bool {
	for until := time.Now().Add(duration); time.Now().Before(until) && w.firstViolation() == ""; {
		w.Pass(min(tick, time.Until(until)))
		w.checkDeadlines()
		w.interruptSurge()
	}
	return w.firstViolation() == ""
}

// weatherStorm plays the schedule.
func (w *world) weatherStorm() bool {
	for _, step := range w.schedule {
		if !w.pass(time.Until(w.began.Add(step.at))) {
			return false
		}
		w.events.add("-- " + step.name)
		w.total.count("fault: " + step.kind)
		step.play(w)
	}
	return w.pass(max(tick, time.Until(w.began.Add(storm))))
}

// tally counts, over all seeds, what happened and what was excused.
type tally struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (t *tally) count(what string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

func (t *tally) String() string {
	var text strings.Builder
	for _, what := range sortedKeys(t.counts) {
		fmt.Fprintf(&text, "\n%8d %s", t.counts[what], what)
	}
	return text.String()
}

// shownEvents is how many events a failure prints: 60, or the number in EVENTS.
func shownEvents() int {
	if n, err := strconv.Atoi(os.Getenv("EVENTS")); err == nil {
		return n
	}
	return 60
}
